# Each direction waits out its window.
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
    scaleUp: {stabilizationWindowSeconds: 180}
    scaleDown: {stabilizationWindowSeconds: 180}
steps:
  - name: the window for scaling up
    cpu: 313m
    expect: {never_below: 1, never_above: 1, hold: 180s}
  - name: up to 3
    expect: {replicas: 3, within: 270s}
  - name: the window for scaling down
    cpu: 188m
    expect: {never_below: 3, never_above: 3, hold: 180s}
  - name: down to 2
    expect: {replicas: 2, within: 270s}
