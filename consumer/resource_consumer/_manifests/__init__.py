"""From Kubernetes manifests, as their owners keep them, to a workload and its autoscaler. Pure."""
