# CPU requests grow with usage, by eviction.
workload:
  replicas: 2
  requests: {cpu: 10m, memory: 10Mi}
vpa:
  updatePolicy: {updateMode: Recreate}
steps:
  - name: idle
    cpu: 1m
    memory: 10Mi
    expect: {requests: {cpu: 0..120m}, within: 15m}
  - name: busy
    cpu: 1200m
    expect: {requests: {cpu: 500m..1300m}, within: 15m}
