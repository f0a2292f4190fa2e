"""How long the ballast rests after a block, so that the CPU level pays for it. Pure: all times are in seconds."""

# What is left goes to the burner, which needs a little to correct errors with.
_SHARE_OF_LEVEL = 0.95
# With no level to pay from, memory still has to move. This is within the 5m that any CPU reading may be off.
LEAST_CORES = 0.003


def seconds_to_pay(block_cost: float, other_cost: float, cores: float) -> float:
    """Give the time in which a level of `cores` earns a block's CPU, and what else was used besides burning."""
    at_the_least = block_cost / LEAST_CORES
    if not cores:
        return at_the_least
    return min(at_the_least, (block_cost + other_cost) / (_SHARE_OF_LEVEL * cores))
