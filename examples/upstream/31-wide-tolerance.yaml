# With a tolerance of 1000%, a load for eight pods leaves one, at its limit.
# Before Kubernetes 1.35, the cluster needs the feature gate HPAConfigurableTolerance.
workload:
  replicas: 1
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 25}}
  behavior:
    scaleUp: {tolerance: 10}
    scaleDown: {tolerance: 10}
steps:
  - name: nothing scales
    cpu: 938m
    allow: [saturation]
    expect: {never_below: 1, never_above: 1, hold: 270s}
