# The HPA and the pods' requests come from a chart's output. Try: resource-consumer plan examples/from-manifest.yaml
manifests: manifests/helm.yaml
steps:
  - name: up to 3
    cpu: 300m
    expect: {replicas: 3, within: 2m, hold: 2m}
  - name: back to 1
    cpu: 60m
    expect: {replicas: 1, not_before: 45s, within: 3m}
