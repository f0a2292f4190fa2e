# An external value takes a Deployment to zero and back. The HPA's condition ScaledToZero is not checked.
# On a cluster, pass --install-metrics-api. Before Kubernetes 1.37, it needs the feature gate HPAScaleToZero.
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
    expect: {replicas: 0, within: 210s}
  - name: up to 3
    external: {queue_messages_ready: 200}
    expect: {replicas: 3, within: 210s}
