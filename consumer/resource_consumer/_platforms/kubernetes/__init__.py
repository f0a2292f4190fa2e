"""The Kubernetes platform. Imported only when a target needs it."""
