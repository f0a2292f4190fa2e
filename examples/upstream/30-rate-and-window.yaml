# Scaling up is limited by a rate, and scaling down by a window.
workload:
  replicas: 2
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 25}}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
    scaleDown: {stabilizationWindowSeconds: 180}
steps:
  - name: one more pod at most
    cpu: 438m
    expect: {never_below: 2, never_above: 3, hold: 120s, settled: false}
  - name: up to 4
    expect: {replicas: 4, within: 390s}
  - name: the window for scaling down
    cpu: 188m
    expect: {never_below: 4, never_above: 4, hold: 180s}
  - name: down to 2
    expect: {replicas: 2, within: 270s}
