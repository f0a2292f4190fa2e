"""Work that waits for the pods. The engine and a live run keep it with the same rules."""
