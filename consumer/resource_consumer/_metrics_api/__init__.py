"""An aggregated API server for custom and external metrics. It runs in the cluster, from the same image."""
