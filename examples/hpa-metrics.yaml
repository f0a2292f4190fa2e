# An HPA on a per-pod gauge goes 1, 3, 1, with no Prometheus. Run it with --install-metrics-api.
period: 2s
hpa:
  maxReplicas: 3
  metrics: [{type: Pods, pods: {metric: {name: QPS}, target: {type: AverageValue, averageValue: 10}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 5}}
steps:
  - metrics: {QPS: 27}
    expect: {path: [1, 3], within: 3m}
  - metrics: {QPS: 5}
    expect: {replicas: 1, within: 3m}
