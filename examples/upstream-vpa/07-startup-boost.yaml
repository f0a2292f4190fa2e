# Needs a cluster with the gate CPUStartupBoost. A new pod gets 20 times its CPU for 65 s.
# The mode is Off, so that the boost is of the pod's own request and not of a recommendation.
workload:
  requests: {cpu: 10m, memory: 10Mi}
vpa:
  updatePolicy: {updateMode: "Off"}
  startupBoost:
    cpu: {type: Factor, factor: 20, durationSeconds: 65}
steps:
  - name: the VPA is there
    cpu: 1m
    expect: {recommendation: {cpu: 0..120m}, within: 15m}
  - name: boosted
    rollout: true
    expect: {requests: {cpu: 180m..220m}, within: 15m}
  - name: back
    expect: {requests: {cpu: 0..120m}, within: 15m}
