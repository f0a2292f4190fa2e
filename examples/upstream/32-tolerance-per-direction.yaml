# A narrow tolerance upwards follows small rises, and a wide one downwards ignores the fall.
# Before Kubernetes 1.35, the cluster needs the feature gate HPAConfigurableTolerance.
workload:
  replicas: 10
  requests: {cpu: 200m, memory: 200Mi}
  limits: {cpu: 200m, memory: 200Mi}
hpa:
  minReplicas: 10
  maxReplicas: 12
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
  behavior:
    scaleUp: {tolerance: 0.02}
    scaleDown: {tolerance: 0.3}
steps:
  - name: just under the target
    cpu: 1140m
    expect: {never_below: 10, never_above: 10, hold: 150s}
  - name: up to 11
    cpu: 1260m
    expect: {replicas: 11, within: 270s}
  - name: up to 12
    cpu: 1380m
    expect: {replicas: 12, within: 270s}
  - name: the first load again
    cpu: 1140m
    expect: {never_below: 12, never_above: 12, hold: 270s}
