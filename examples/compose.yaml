# What `docker compose up` runs. Values are totals, and fit two or more replicas of 500m and 256Mi.
period: 2s
steps:
  - name: warm up
    cpu: 300m
    memory: 240Mi
    metrics: {QPS: 30}
    for: 6s
  - name: ramp up
    cpu: {ramp_to: 600m}
    memory: {ramp_to: 300Mi}
    metrics: {QPS: {ramp_to: 90}}
    for: 8s
  - name: hold
    for: 16s
  - name: cool down
    cpu: 300m
    metrics: {QPS: 30}
    for: 6s
