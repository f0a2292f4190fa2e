"""Which score stands for cost."""

from .._core.scores import Scores

COST_NAMES = {"cost": "cost", "core_hours": "core-hours", "gib_hours": "GiB-hours", "replica_hours": "replica-hours"}


def cost_key(*scores: Scores) -> str:
    """Name the truest measure of cost that all of `scores` have."""
    return next(key for key in COST_NAMES if all(getattr(each, key) is not None for each in scores))


def cost_of(scores: Scores) -> float:
    return float(getattr(scores, cost_key(scores)))
