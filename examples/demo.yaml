# Two servers follow a changing load. Run it with: resource-consumer run examples/demo.yaml
period: 1s
workload: {replicas: 2}
steps:
  - name: warm up
    cpu: 250m
    memory: 200Mi
    metrics: {QPS: 30}
    for: 4s
  - name: ramp up
    cpu: {ramp_to: 700m}
    metrics: {QPS: {ramp_to: 90}}
    for: 5s
  - name: peak
    memory: 400Mi
    for: 4s
