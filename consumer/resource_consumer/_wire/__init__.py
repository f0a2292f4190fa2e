"""HTTP to one replica, and to a Prometheus server."""
