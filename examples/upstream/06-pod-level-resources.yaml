# Utilization is a share of the pod's own request, where its container has none.
# The cluster needs the feature gate PodLevelResources.
workload:
  replicas: 1
  pod:
    requests: {cpu: 500m, memory: 500Mi}
    limits: {cpu: 500m, memory: 500Mi}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 20}}
steps:
  - name: up to 3
    cpu: 250m
    expect: {replicas: 3, within: 15m}
  - name: up to 5
    cpu: 700m
    expect: {replicas: 5, within: 15m}
