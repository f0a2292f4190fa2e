# With scaling down disabled, a load for one pod leaves three, for longer than the default window.
workload:
  replicas: 3
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 25}}
  behavior:
    scaleDown: {selectPolicy: Disabled}
steps:
  - name: nothing scales
    cpu: 63m
    expect: {never_below: 3, never_above: 3, hold: 450s}
