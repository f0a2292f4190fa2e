# An idle sidecar does not dilute a metric of the busy container.
workload:
  kind: ReplicaSet
  replicas: 1
  requests: {cpu: 250m}
  limits: {cpu: 250m}
  sidecar:
    requests: {cpu: 250m}
    limits: {cpu: 250m}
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
    cpu: 500m
    expect: {replicas: 5, within: 15m}
