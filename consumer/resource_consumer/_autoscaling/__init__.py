"""Autoscalers: their specs and their rules. Pure."""
