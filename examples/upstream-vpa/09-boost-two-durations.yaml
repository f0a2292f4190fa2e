# Needs a cluster with the gate CPUStartupBoost. One container is boosted for 65 s, and the other for 185 s.
workload:
  requests: {cpu: 10m, memory: 10Mi}
  sidecar: {requests: {cpu: 20m, memory: 10Mi}}
vpa:
  updatePolicy: {updateMode: "Off"}
  resourcePolicy:
    containerPolicies:
      - {containerName: consumer, startupBoost: {cpu: {type: Factor, factor: 20, durationSeconds: 65}}}
      - {containerName: sidecar, startupBoost: {cpu: {type: Factor, factor: 20, durationSeconds: 185}}}
steps:
  - name: the VPA is there
    cpu: 1m
    expect: {recommendation: {cpu: 0..120m}, within: 15m}
  - name: boosted
    rollout: true
    expect: {requests: {cpu: 180m..220m}, within: 15m}
  - name: the first is back
    expect: {requests: {cpu: 0..120m}, within: 15m}
  - name: the second is not
    container: sidecar
    expect: {requests: {cpu: 350m..450m}, within: 10s}
  - name: the second is back
    container: sidecar
    expect: {requests: {cpu: 0..120m}, within: 15m}
