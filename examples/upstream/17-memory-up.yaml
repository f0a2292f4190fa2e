# Memory utilization takes a Deployment from 1 to 3 to 5.
workload:
  replicas: 1
  requests: {cpu: 500m, memory: 500Mi}
  limits: {cpu: 500m, memory: 500Mi}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: memory, target: {type: Utilization, averageUtilization: 20}}
steps:
  - name: up to 3
    memory: 250Mi
    expect: {replicas: 3, within: 15m}
  - name: up to 5
    memory: 700Mi
    expect: {replicas: 5, within: 15m}
