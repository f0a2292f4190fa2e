"""Talking to one replica."""
