# Two pods that request too much, under a week of daily traffic.
workload:
  replicas: 2
  requests: {cpu: 2, memory: 2Gi}
  limits: {memory: 4Gi}
vpa:
  updatePolicy: {updateMode: Recreate}
  resourcePolicy:
    containerPolicies:
      - {containerName: "*", minAllowed: {cpu: 200m}}
budget: {evictions: 20}
steps:
  - name: a week
    cpu: {wave: {low: 300m, high: 1500m, every: 24h}}
    memory: 1200Mi
    for: 168h
  - name: the requests fit
    cpu: 900m
    expect: {requests: {cpu: 700m..1000m, memory: 600Mi..800Mi}}
