"""Load described as steps, and running those steps."""
