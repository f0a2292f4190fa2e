# Scaling down is limited to one pod a minute.
# The second change must come 60s to 210s after the first: `hold` is the lower bound, and the second step, which
# begins up to a tick after it, has the rest.
# The first step only passes through its count (`settled: false`).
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
    scaleDown:
      stabilizationWindowSeconds: 0
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
steps:
  - name: down to 2, for one period
    cpu: 63m
    expect: {replicas: 2, within: 210s, hold: 60s, settled: false}
  - name: down to 1
    expect: {replicas: 1, within: 145s}
