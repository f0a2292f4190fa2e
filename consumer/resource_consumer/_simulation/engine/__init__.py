"""The modelled cluster as plain records, and the one loop that moves its time. All of it can be compiled."""
