"""The pods that take the load. Pure."""
