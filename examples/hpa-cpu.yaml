# An HPA on CPU goes 1, 3, 5 and back to 1. See docs/cluster.md for how to run it on a cluster.
period: 2s
workload:
  requests: {cpu: 200m}
  limits: {cpu: 600m}
hpa:
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 40}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 10}}
steps:
  - name: a light load changes nothing
    cpu: 40m
    expect: {replicas: 1, hold: 30s}
  - name: up to 3
    cpu: 210m
    expect: {replicas: 3, within: 3m}
  - name: up to 5
    cpu: 400m
    expect: {replicas: 5, within: 3m}
  - name: back to 1
    cpu: 40m
    expect: {replicas: 1, not_before: 10s, within: 3m}
