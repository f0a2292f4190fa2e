"""Assembling and pacing a live run."""
