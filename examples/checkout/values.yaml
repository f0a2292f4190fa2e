resources:
  requests: {cpu: 500m}
  limits: {cpu: 600m}
autoscaling:
  minReplicas: 3
  maxReplicas: 30
  targetCPU: 90
