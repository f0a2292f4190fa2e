"""Traffic that the user has not recorded, and could well have: more of it, with its bursts elsewhere and higher."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from .._core.units import format_duration
from .._scenario.between_ticks import with_fine_traces
from .._scenario.shapes import Samples
from .._scenario.steps import Step
from .._traces.series import floats

MOST_LOAD = 1.2
# With much more load, a high minimum no longer hides a high target.
HARSH_LOAD = 2.0
_ENOUGH_TO_TELL = 4 * 86400.0
_SURGE_RISE = 120.0
_SURGE_SECONDS = 1200.0
_SURGE_EVERY = 8 * 3600.0
_BLOCK = 3600.0  # what lasts under half of this is a burst
_LEAST_TO_VARY = 2 * _BLOCK
_FADE_IN = 1800.0  # a run begins with the pods that the recorded load needs
_MOST_GROWTH = 2.0  # of a burst that moves from a quiet hour to a busy one


class Conditions(NamedTuple):
    """`load`, `bursts` and `surge` are factors. Bursts move by `shift`, a share of the trace's length."""

    seed: int = 0
    resolution: float | None = None  # of the metrics, in place of the scenario's
    load: float = 1.0
    bursts: float = 1.0
    shift: float = 0.0
    surge: float = 1.0  # of the bursts that are added

    @property
    def is_recorded(self) -> bool:
        return self.load == 1 and not self.shift

    @property
    def is_harsh(self) -> bool:
        return self.bursts > 1 or self.load > MOST_LOAD

    def describe(self) -> str:
        parts = []
        if self.load > 1.005:
            parts.append(f"{self.load - 1:.0%} more load")
        if self.shift:
            parts.append("higher bursts" if self.bursts > 1 else "bursts at other times")
        if self.resolution:
            parts.append(f"metrics every {format_duration(self.resolution)}")
        return f"with {', '.join(parts)}" if parts else "in one seeded run"


class Bursts(NamedTuple):
    """The most that `Conditions.bursts` and `Conditions.surge` may be."""

    height: float
    surge: float


def worst_bursts(steps: Sequence[Step]) -> Bursts | None:
    """Return the worst bursts to test with, or None if no trace is long enough to vary.

    The shorter a trace, the more it may have missed. Many a day has no burst, in a service that has them.
    """
    seconds = sum(step.duration for step in steps if _traces_to_vary(step))
    if not seconds:
        return None
    return Bursts(1.5, 1.0) if seconds >= _ENOUGH_TO_TELL else Bursts(2.0, 1.4)


def variations(count: int, first: int, resolutions: Sequence[float | None], worst: Bursts | None) -> list[Conditions]:
    """Return `count` conditions of one endless series, from the `first` on. Two of three may be harsh."""
    made = []
    for number in range(first, first + count):
        # Multiples of irrational numbers never bunch.
        load, bursts, shift, surge = (number * math.sqrt(prime) % 1 for prime in (2, 3, 5, 7))
        most_load = HARSH_LOAD if number % 3 == 2 else MOST_LOAD
        conditions = Conditions(number, resolutions[number % len(resolutions)], 1 + (most_load - 1) * load)
        if worst:
            conditions = conditions._replace(shift=shift)
        if worst and number % 3:
            conditions = conditions._replace(
                bursts=1 + (worst.height - 1) * bursts, surge=1 + (worst.surge - 1) * surge
            )
        made.append(conditions)
    return made


def _traces_to_vary(step: Step) -> dict[str, Samples]:
    shapes = {**step.shapes, **step.fine_traces} if step.replays_trace else {}
    return {key: each for key, each in shapes.items() if isinstance(each, Samples) and each.seconds >= _LEAST_TO_VARY}


class VariedStep:
    """A step whose traces are split into a slow baseline, which stays, and bursts, which move."""

    def __init__(self, step: Step, period: float) -> None:
        self._step = step
        self._period = period
        self._traces = {key: (trace, floats(_baseline(trace))) for key, trace in _traces_to_vary(step).items()}

    def under(self, conditions: Conditions) -> Step:
        """Return the step with its bursts changed. The factor for the load is left to the caller."""
        step = self._step
        if not (self._traces and conditions.shift):
            return step
        varied = {key: _with_other_bursts(*each, conditions) for key, each in self._traces.items()}
        shapes = {**step.shapes, **step.fine_traces, **varied}
        return with_fine_traces(replace(step, shapes=shapes, fine_traces={}), self._period)


def _baseline(trace: Samples) -> Iterator[float]:
    """Give, for each sample, a point on the line through each hour's median."""
    blocks: dict[int, list[int]] = {}
    for index, time in enumerate(trace.times):
        blocks.setdefault(int(time // _BLOCK), []).append(index)
    middles = [trace.times[each[len(each) // 2]] for each in blocks.values()]
    medians = [median(trace.values[each[0] : each[-1] + 1]) for each in blocks.values()]
    line = Samples(middles, medians, joined=True)
    return (line.at(max(time, middles[0])) for time in trace.times)


def _with_other_bursts(trace: Samples, baseline: Sequence[float], conditions: Conditions) -> Samples:
    recorded = trace.values
    count = len(recorded)
    offset = round(conditions.shift * count)
    surge_at = trace.times[-offset]
    values = floats()
    for index, (time, level) in enumerate(zip(trace.times, baseline, strict=True)):
        origin = (index + offset) % count
        growth = min(level / baseline[origin], _MOST_GROWTH) if baseline[origin] > 0 else 1.0
        value = max(level + (recorded[origin] - baseline[origin]) * growth * conditions.bursts, 0.0)
        into_surge = (time - surge_at) % _SURGE_EVERY
        if into_surge < _SURGE_SECONDS:
            value += level * (conditions.surge - 1) * min(into_surge / _SURGE_RISE, 1)
        if time < _FADE_IN:
            value = recorded[index] + (value - recorded[index]) * time / _FADE_IN
        values.append(value)
    return replace(trace, values=values)


def first_part(steps: Sequence[Step], seconds: float) -> list[Step]:
    """Return the steps of the first `seconds`. No sample from later stays in them."""
    kept = []
    for step in steps:
        if seconds <= 0:
            break
        if step.duration > seconds:
            shapes = {
                key: each.until(seconds) if isinstance(each, Samples) else each for key, each in step.shapes.items()
            }
            traces = {key: each.until(seconds) for key, each in step.fine_traces.items()}
            step = replace(step, duration=seconds, shapes=shapes, fine_traces=traces)
        kept.append(step)
        seconds -= step.duration
    return kept
