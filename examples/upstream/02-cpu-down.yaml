# CPU utilization takes a Deployment from 5 to 3 to 1.
workload:
  replicas: 5
  requests: {cpu: 500m, memory: 500Mi}
  limits: {cpu: 500m, memory: 500Mi}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}
steps:
  - name: down to 3
    cpu: 325m
    expect: {replicas: 3, within: 15m}
  - name: down to 1
    cpu: 10m
    expect: {replicas: 1, within: 15m}
