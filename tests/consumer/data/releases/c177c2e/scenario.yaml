%YAML 1.2
---
version: 1
name: "up and down \ud83d\udd25"
period: 1s
x-brief: &brief.step {for: 2s}
model: {sync_period: 1s, metrics_resolution: 1s, pod_start: 1s}
workload:
  kind: StatefulSet
  replicas: 1
  requests: {cpu: 200m,memory: 64Mi}
  limits: {cpu: 1, memory: 256Mi}
  sidecar: {requests: {cpu: 50m}}
hpa:
  maxReplicas: 2
  metrics:
    - {type: Pods, pods: {metric: {name: QPS}, target: {type: AverageValue, averageValue: 20}}}
    - {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}
  behavior:
    scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 1}
steps:
  - name: does it go up?
    cpu: 60m
    metrics: {QPS: {replicas: 2}}
    external: {queue: 5}
    expect: {replicas: 2, within: 30s, hold: 1s, path: [1, 2], never_above: 2, conditions: {ScaledToZero: false}}
  - repeat: 1
    name: ramp
    steps:
      - {<<: *brief.step, name: at 1:30, cpu: {ramp_from: 60m, ramp_to: 100m}, allow: [saturation]}
  - name: down
    metrics: {QPS: 10}
    expect: {replicas: [1, 1], not_before: 500ms, within: 30s, never_below: 1, ready: false}
