# A model of the HPA takes real server processes from 1 to 3 and back, by the usage that they measure.
#   resource-consumer run examples/demo.yaml    does it
#   resource-consumer plan examples/demo.yaml   predicts it
period: 1s
# A stock cluster's timings are 15s, 15s and about 5s, and its window for scaling down is 5m.
model: {sync_period: 1s, metrics_resolution: 2s, pod_start: 1s}
workload:
  requests: {cpu: 200m}
hpa:
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior:
    # Just after a scale-up, old and new samples mix. Without a window, the HPA would now and then overshoot.
    scaleUp: {stabilizationWindowSeconds: 4}
    scaleDown: {stabilizationWindowSeconds: 3}
steps:
  - name: a light load needs one replica
    cpu: 60m
    memory: 48Mi
    metrics: {QPS: 30}
    expect: {replicas: 1, hold: 6s}
  - name: up to 3
    cpu: 250m
    memory: 150Mi
    metrics: {QPS: 90}
    expect: {replicas: 3, within: 30s, hold: 3s}
  - name: back to 1
    cpu: 60m
    memory: 150Mi
    metrics: {QPS: 30}
    expect: {replicas: 1, not_before: 2s, within: 30s, hold: 3s}
