"""Charts, through the user's own `helm`."""
