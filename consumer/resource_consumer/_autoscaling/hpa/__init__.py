"""The HorizontalPodAutoscaler: its spec and its rules. Pure."""
