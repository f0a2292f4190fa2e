# A busy sidecar does not move a metric of the idle container.
workload:
  kind: ReplicaSet
  replicas: 1
  requests: {cpu: 500m}
  limits: {cpu: 500m}
  sidecar:
    requests: {cpu: 500m}
    limits: {cpu: 500m}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: ContainerResource
      containerResource: {name: cpu, container: consumer, target: {type: Utilization, averageUtilization: 20}}
steps:
  - name: nothing scales
    cpu: 250m
    container: sidecar
    expect: {never_below: 1, never_above: 1, hold: 1m}
