"""From events to verdicts: did the load arrive, and did the autoscaler do what was expected? Pure."""
