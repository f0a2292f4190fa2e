# Needs a cluster. No recommender takes this VPA, so the run ends with exit status 3, and says why.
workload:
  replicas: 2
  requests: {cpu: 10m, memory: 10Mi}
vpa:
  updatePolicy: {updateMode: Recreate}
  recommenders: [{name: nobody}]
steps:
  - name: busy
    cpu: 1200m
    expect: {requests: {cpu: 0..499m}, hold: 5m, within: 5m}
