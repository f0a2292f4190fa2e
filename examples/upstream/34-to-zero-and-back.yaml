# An external value takes a Deployment to zero and back.
# On a cluster, pass --install-metrics-api. Before Kubernetes 1.37, it needs the feature gate HPAScaleToZero,
# and a controller that does not set the condition (1.34 does not) needs that check taken out.
workload:
  replicas: 1
  requests: {cpu: 500m, memory: 200Mi}
  limits: {cpu: 500m, memory: 200Mi}
hpa:
  minReplicas: 0
  maxReplicas: 3
  metrics:
    - type: External
      external: {metric: {name: queue_messages_ready}, target: {type: Value, value: 50}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 0}
steps:
  - name: down to 0
    external: {queue_messages_ready: 0}
    expect: {replicas: 0, within: 210s, conditions: {ScaledToZero: true}}
  - name: up to 3
    external: {queue_messages_ready: 200}
    expect: {replicas: 3, within: 210s}
