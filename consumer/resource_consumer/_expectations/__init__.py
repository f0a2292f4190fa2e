"""What the autoscaler should do, decided from the event stream. Pure."""
