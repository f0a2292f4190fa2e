"""From a monitoring export or a load plan to one series of samples. Pure, and never guesses."""
