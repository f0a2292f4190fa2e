# An HPA raises the scale of a custom resource from 1 to 2. No second pod need start.
# `workload` cannot deploy a custom resource, so the target `k8s` runs this on a Deployment. For the case itself, create
# the resource, its pod and its HPA, and give --target k8s://NAMESPACE/KIND/NAME.
workload:
  replicas: 1
  requests: {cpu: 200m}
  limits: {cpu: 200m}
hpa:
  minReplicas: 1
  maxReplicas: 2
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
steps:
  - name: the scale goes to 2
    cpu: 150m
    expect: {replicas: 2, within: 15m, ready: false}
