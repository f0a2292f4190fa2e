# Scaling down is limited to 25% a minute, with the count rounded down.
# The second change must come 60s to 210s after the first: `hold` is the lower bound, and the second step, which
# begins up to a tick after it, has the rest.
# The load calls for a count that lies further on, so the steps only pass through theirs (`settled: false`).
workload:
  replicas: 7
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
      policies: [{type: Percent, value: 25, periodSeconds: 60}]
steps:
  - name: down to 5, for one period
    cpu: 63m
    expect: {replicas: 5, within: 210s, hold: 60s, settled: false}
  - name: down to 3
    expect: {replicas: 3, within: 145s, settled: false}
