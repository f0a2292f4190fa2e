# Memory requests grow with usage, in place.
workload:
  replicas: 2
  requests: {cpu: 10m, memory: 10Mi}
vpa:
  updatePolicy: {updateMode: InPlaceOrRecreate}
steps:
  - name: idle
    cpu: 1m
    memory: 10Mi
    expect: {requests: {memory: 0..300Mi}, within: 15m}
  - name: full
    memory: 2048Mi
    expect: {requests: {memory: 900Mi..4000Mi}, within: 30m}
