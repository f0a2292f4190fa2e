"""Folds over the event stream: everything a run shows or writes."""
