"""Units, loads, readings, events and settings: the words that every other package uses. Pure."""
