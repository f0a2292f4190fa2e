# A container's utilization is a share of its own request, whatever the pod requests.
# The cluster needs the feature gate PodLevelResources.
workload:
  replicas: 1
  requests: {cpu: 250m, memory: 250Mi}
  limits: {cpu: 250m, memory: 250Mi}
  pod:
    requests: {cpu: 500m, memory: 500Mi}
    limits: {cpu: 500m, memory: 500Mi}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: ContainerResource
      containerResource: {name: cpu, container: consumer, target: {type: Utilization, averageUtilization: 20}}
steps:
  - name: up to 3
    cpu: 125m
    expect: {replicas: 3, within: 15m}
  - name: up to 5
    cpu: 350m
    expect: {replicas: 5, within: 15m}
