"""Which score stands for cost."""

from .._core.scores import Scores

COST_NAMES = {"cost": "cost", "core_hours": "core-hours", "gib_hours": "GiB-hours", "replica_hours": "replica-hours"}


def cost_key(*scores: Scores) -> str:
    """Give the truest that all of them have."""
    return next(key for key in COST_NAMES if all(getattr(each, key) is not None for each in scores))


def cost_of(scores: Scores) -> float:
    return float(getattr(scores, cost_key(scores)))
