"""Scenarios on a modelled cluster. Pure."""
