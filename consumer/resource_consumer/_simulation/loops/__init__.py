"""The autoscalers' control loops on the modelled cluster. Each is a `Loop`, and that is all the cluster knows."""
