"""When load is sent, and how much of it to whom."""
