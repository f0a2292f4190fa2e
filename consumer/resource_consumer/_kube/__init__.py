"""A client for the Kubernetes API."""
