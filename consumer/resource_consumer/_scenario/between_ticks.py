"""A shape is sampled at each tick, so what it does between two is never sent. A run could pass for that alone."""

import math
from collections.abc import Iterator, Mapping

from .._core.load import label
from .._core.units import format_amount, format_duration
from .shapes import Samples, Shape, Wave

_TICKS_TO_A_WAVE = 4
_ENOUGH_OF_A_PEAK = 0.9


def lost_between_ticks(shapes: Mapping[str, Shape], period: float) -> Iterator[str]:
    ticks = f"at a period of {format_duration(period)}"
    for resource, shape in shapes.items():
        if isinstance(shape, Wave) and shape.every < _TICKS_TO_A_WAVE * period:
            yield f"{ticks}, the wave of {label(resource)} has too few ticks: lengthen `every`, or shorten the period"
        elif isinstance(shape, Samples) and (peak := max(shape.values)) > 0:
            when = shape.times[shape.values.index(peak)]
            sent = max(shape.at(nearest(when / period) * period) for nearest in (math.floor, math.ceil))
            if sent < _ENOUGH_OF_A_PEAK * peak:
                yield (
                    f"{ticks}, the peak of {label(resource)}, {format_amount(resource, peak)} after "
                    f"{format_duration(when)}, falls between two ticks and is not sent: shorten the period"
                )
