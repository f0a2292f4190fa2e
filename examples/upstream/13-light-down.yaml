# The smallest case of scaling down: from 2 to 1.
workload:
  kind: ReplicaSet
  replicas: 2
  requests: {cpu: 200m}
  limits: {cpu: 200m}
hpa:
  minReplicas: 1
  maxReplicas: 2
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
steps:
  - name: down to 1
    cpu: 50m
    expect: {replicas: 1, within: 15m}
