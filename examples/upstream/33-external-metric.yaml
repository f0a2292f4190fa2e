# An external value above its target raises the count to the maximum, and zero brings it back.
# On a cluster, pass --install-metrics-api.
workload:
  replicas: 1
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 1
  maxReplicas: 3
  metrics:
    - type: External
      external: {metric: {name: queue_messages_ready}, target: {type: Value, value: 50}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 0}
steps:
  - name: up to 3
    external: {queue_messages_ready: 100}
    expect: {replicas: 3, within: 110s}
  - name: down to 1
    external: {queue_messages_ready: 0}
    expect: {replicas: 1, within: 110s}
