"""The load that a service had before the run, as far as the steps tell."""

import math
from collections.abc import Collection, Sequence

from .._scenario.shapes import Samples, Shape
from .._scenario.steps import Step

_LEAST_CHANGE = 1.1  # an HPA ignores less
_FIRST_MINUTES = 120  # of a trace, which show whether it opens in a burst
_LAG_MINUTES = 2  # by which pods follow a rise


def first_loads(step: Step) -> dict[str, float]:
    return {load: shape.at(0) for load, shape in step.shapes.items()}


def base_loads(steps: Sequence[Step], read: Collection[str]) -> dict[str, float] | None:
    """Give the loads before the run, or None if the steps do not tell. `read` are those that move the count."""
    first = steps[0]
    if first.expect or first.per_replica:
        return None
    if first.replays_trace:
        return {load: _before_trace(shape, first.duration) for load, shape in first.shapes.items()}

    opening = first_loads(first)
    totals = [step for step in steps if not step.per_replica]
    moving = [load for load in read if load not in first.from_queue]
    if any(step.enqueue for step in totals[1:]):
        return opening
    if any(_highest(totals, load) > _LEAST_CHANGE * opening.get(load, 0) for load in moving):
        return opening
    if any(_LEAST_CHANGE * _lowest(totals, load) < opening.get(load, 0) for load in moving):
        return {load: _lowest(totals, load) for load in opening}  # the first load is the spike
    return None


def _before_trace(trace: Shape, seconds: float) -> float:
    """Give the level that the pods had caught up with. A burst is taken to have come as suddenly as it goes."""
    minutes = min(math.ceil(seconds / 60), _FIRST_MINUTES)
    levels = [trace.at(60 * minute) for minute in range(max(minutes, 1))]
    falls = [level - later for level, later in zip(levels, levels[_LAG_MINUTES:], strict=False)]
    usual = sorted(levels)[len(levels) // 4]
    return min(levels[0], max(levels[0] - max(falls, default=0), usual))


def _highest(steps: Sequence[Step], load: str) -> float:
    return max((step.shapes[load].peak for step in steps if load in step.shapes), default=0)


def _lowest(steps: Sequence[Step], load: str) -> float:
    return min(_lowest_level(step.shapes[load]) if load in step.shapes else 0 for step in steps)


def _lowest_level(shape: Shape) -> float:
    if isinstance(shape, Samples):
        return min(shape.values) * shape.factor
    return min(shape.at(0), shape.at(shape.seconds))
