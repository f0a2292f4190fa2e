name: a shop's morning
period: 1s
started_at: 2026-12-28T08:00:00Z
manifests: shop.yaml
model: {sync_period: 1s, metrics_resolution: 1s, pod_start: 1s, kubernetes: "1.35"}
workload:
  baseline: {cpu: 10m}
  capacity: {cpu: 400m}
budget: {overloaded: 1m, peak_replicas: 2, reversals: 1, cpu_slack: 99%}
steps:
  - name: up
    cpu: 60m
    metrics: {QPS: 35}
    expect: {replicas: 2, within: 30s, settled: true}
  - name: replay
    cpu: {trace: morning.csv, unit: cores, speed: 60}
    allow: [other_load]
  - name: shapes
    cpu: {wave: {low: 60m, high: 100m, every: 4s}}
    metrics: {QPS: {points: {0s: 35, 2s: 38, 4s: 35}}}
  - name: lose a pod
    cpu: 60m
    kill: 1
    for: 2s
