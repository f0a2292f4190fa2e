# A web service whose traffic goes up fivefold in two minutes, on a cluster with little room.
workload:
  replicas: 4
  requests: {cpu: 500m}
  limits: {cpu: 1}
  startup: {ready_after: 20s}
  queue: {cpu: 5ms, timeout: 10s}
hpa: {minReplicas: 4, maxReplicas: 40}
model: {node_start: 3m, spare_pods: 2, pods_per_node: 8}
budget: {dropped: 0.1%}
steps:
  - arrivals: {points: {0s: 300, 5m: 300, 7m: 1500, 20m: 1500}}
