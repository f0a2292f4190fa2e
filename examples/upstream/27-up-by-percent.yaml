# Scaling up is limited to 50% a minute, rounded up.
# The second change must come 60s to 210s after the first: `hold` is the lower bound, and the second step, which
# begins up to a tick after it, has the rest.
# A policy's period starts at the decision, so `hold` does too (`ready: false`).
# The load calls for a count that lies further on, so the steps only pass through theirs (`settled: false`).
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
    scaleUp:
      stabilizationWindowSeconds: 0
      policies: [{type: Percent, value: 50, periodSeconds: 60}]
steps:
  - name: up to 3, for one period
    cpu: 938m
    expect: {replicas: 3, within: 210s, hold: 60s, ready: false, settled: false}
  - name: up to 5
    expect: {replicas: 5, within: 145s, settled: false}
