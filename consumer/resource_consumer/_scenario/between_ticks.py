"""A shape is sampled at each tick, so what it does between two is never sent. A run could pass for that alone."""

import math
from collections.abc import Iterator
from itertools import pairwise

from .._core.load import label
from .._core.units import format_amount, format_duration
from .shapes import Samples, Wave
from .steps import Step

_TICKS_TO_A_WAVE = 4
_ENOUGH = 0.9


def lost_between_ticks(step: Step, period: float, *, is_last: bool) -> Iterator[str]:
    ticks = f"at a period of {format_duration(period)}"
    for resource, shape in step.shapes.items():
        if isinstance(shape, Wave) and shape.every < _TICKS_TO_A_WAVE * period:
            yield f"{ticks}, the wave of {label(resource)} has too few ticks: lengthen `every`, or shorten the period"
        elif isinstance(shape, Samples) and (peak := max(shape.values)) > 0:
            when = shape.times[shape.values.index(peak)]
            what = f"the peak of {label(resource)}, {format_amount(resource, peak)} after {format_duration(when)}"
            before, after = (shape.at(nearest(when / period) * period) for nearest in (math.floor, math.ceil))
            if is_last and not step.expect and when >= step.duration and shape.at(when - period) < _ENOUGH * peak:
                yield f"{what}, comes as the run ends and is not sent: lengthen `for`"
            elif max(before, after) < _ENOUGH * peak:
                yield f"{ticks}, {what}, falls between two ticks and is not sent: shorten the period"
            elif (share := _share_sent(shape, period)) < _ENOUGH:
                yield f"{ticks}, the ticks meet only {share:.0%} of the load of {label(resource)}: shorten the period"


def _share_sent(shape: Samples, period: float) -> float:
    ticks, times = math.ceil(shape.seconds / period), shape.times
    if shape.joined or not 0 < ticks < len(times) / 2:
        return 1
    whole = sum(value * (end - start) for value, (start, end) in zip(shape.values, pairwise(times), strict=False))
    return sum(shape.at(tick * period) for tick in range(ticks)) / ticks * shape.seconds / whole if whole > 0 else 1
