# Pods that are ready while they still burn: the HPA takes their start-up for load, and this fails.
# With `ready_after: 45s` it passes.
workload:
  replicas: 2
  requests: {cpu: 100m}
  startup: {cpu: 250m, for: 45s, ready_after: 5s}
hpa:
  minReplicas: 2
  maxReplicas: 6
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
steps:
  - cpu: 60m
    expect: {replicas: 2, hold: 10s}
  - rollout: true
    expect: {replicas: 2, hold: 3m}
