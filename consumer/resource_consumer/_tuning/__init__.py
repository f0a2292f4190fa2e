"""Comparing autoscaler settings on one load, and searching for the cheapest that keep a budget."""
