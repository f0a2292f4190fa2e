# Scaling up is limited to one pod a minute.
# The second change must come 60s to 210s after the first: `hold` is the lower bound, and the second step, which
# begins up to a tick after it, has the rest.
# A policy's period starts at the decision, so `hold` does too (`ready: false`).
# The first step only passes through its count (`settled: false`).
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
    scaleUp:
      stabilizationWindowSeconds: 0
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
steps:
  - name: up to 2, for one period
    cpu: 313m
    expect: {replicas: 2, within: 210s, hold: 60s, ready: false, settled: false}
  - name: up to 3
    expect: {replicas: 3, within: 145s}
