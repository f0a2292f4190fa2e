"""`--inject`: a server in each of the user's own pods, as an ephemeral container."""
