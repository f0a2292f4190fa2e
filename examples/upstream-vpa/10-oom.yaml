# Each pod wants 1025Mi under a limit of 1024Mi. After the kills, it requests much more.
workload:
  replicas: 3
  requests: {cpu: 10m, memory: 1024Mi}
  limits: {memory: 1024Mi}
vpa:
  updatePolicy: {updateMode: Recreate}
steps:
  - memory: 1025Mi
    per_replica: true
    allow: [oom]
    expect: {requests: {memory: 1400Mi..10000Mi}, within: 8m}
