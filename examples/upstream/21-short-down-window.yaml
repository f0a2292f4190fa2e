# A short window for scaling down is waited out, and no more.
workload:
  replicas: 1
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 25}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 0}
    scaleDown: {stabilizationWindowSeconds: 60}
steps:
  - name: up to 3
    cpu: 313m
    expect: {replicas: 3, within: 210s}
  - name: down to 2, after the window
    cpu: 188m
    expect: {replicas: 2, within: 210s, not_before: 60s}
