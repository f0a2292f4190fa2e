# Needs a cluster with the gate CPUStartupBoost. Only the container that the policy names is boosted.
workload:
  requests: {cpu: 10m, memory: 10Mi}
  sidecar: {requests: {cpu: 20m, memory: 10Mi}}
vpa:
  updatePolicy: {updateMode: "Off"}
  resourcePolicy:
    containerPolicies:
      - {containerName: consumer, startupBoost: {cpu: {type: Factor, factor: 20, durationSeconds: 65}}}
steps:
  - name: the VPA is there
    cpu: 1m
    expect: {recommendation: {cpu: 0..120m}, within: 15m}
  - name: boosted
    rollout: true
    expect: {requests: {cpu: 180m..220m}, within: 15m}
  - name: the sidecar is not
    container: sidecar
    expect: {requests: {cpu: 0..120m}, within: 10s}
  - name: back
    container: consumer
    expect: {requests: {cpu: 0..120m}, within: 15m}
