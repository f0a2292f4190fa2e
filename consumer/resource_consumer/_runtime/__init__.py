"""The clock, the event stream and task groups: what a live run needs of the event loop."""
