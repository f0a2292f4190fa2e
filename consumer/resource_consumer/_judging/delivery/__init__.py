"""Deciding, from what replicas measured, whether the load arrived."""
