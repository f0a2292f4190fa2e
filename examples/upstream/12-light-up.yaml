# The smallest case of scaling up: from 1 to 2.
workload:
  kind: ReplicaSet
  replicas: 1
  requests: {cpu: 200m}
  limits: {cpu: 200m}
hpa:
  minReplicas: 1
  maxReplicas: 2
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
steps:
  - name: up to 2
    cpu: 150m
    expect: {replicas: 2, within: 15m}
