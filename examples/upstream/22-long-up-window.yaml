# A long window for scaling up is waited out.
workload:
  replicas: 2
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 25}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 180}
    scaleDown: {stabilizationWindowSeconds: 0}
steps:
  - name: down to 1
    cpu: 63m
    expect: {replicas: 1, within: 210s}
  - name: up to 3, after the window
    cpu: 313m
    expect: {replicas: 3, within: 330s, not_before: 180s, settled: false}
