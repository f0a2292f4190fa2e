"""Load that changes between two ticks. A shape is sampled only at ticks, so a run could pass for what it never sent."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from .._core.events import TraceStated
from .._core.load import ARRIVALS, CPU, EXTERNAL, label
from .._core.units import TIME_ROUNDING, format_amount, format_duration
from .shapes import Samples, Wave
from .steps import Step

_TICKS_TO_A_WAVE = 4
_ENOUGH = 0.9
_SAMPLES_TO_AN_EVENT = 50_000


def with_fine_traces(step: Step, period: float) -> Step:
    """Keep, for the scores, each trace whose samples are closer than the ticks.

    A tick then sends the mean of CPU, which is all that an autoscaler sees. A gauge is sampled, as by a scrape.
    """
    if step.fine_traces:
        return step
    traces = {
        resource: shape
        for resource, shape in step.shapes.items()
        if isinstance(shape, Samples)
        and not shape.joined
        and any(end - start < period - TIME_ROUNDING for start, end in pairwise(shape.times))
    }
    if not traces:
        return step
    if arrivals := traces.get(ARRIVALS):  # the queue goes by the samples, and its CPU by their mean
        step = replace(step, shapes={**step.shapes, ARRIVALS: _means(arrivals, period, step.duration)})
    step = replace(step, fine_traces=traces)
    if CPU not in traces:
        return step
    remark = "the samples of cpu are closer than the ticks, so each tick sends their mean. The scores go by the samples"
    shapes = {**step.shapes, CPU: _means(traces[CPU], period, step.duration)}
    return replace(step, shapes=shapes, remarks=[*step.remarks, remark])


def _means(trace: Samples, period: float, duration: float) -> Samples:
    """Return the trace's mean over each tick."""
    times, values = trace.times, trace.values
    slices = (value * (end - start) for value, (start, end) in zip(values, pairwise(times), strict=False))
    areas = [0.0, *accumulate(slices)]

    def area_until(time: float) -> float:
        index = bisect_right(times, time) - 1
        return areas[index] + values[index] * (time - times[index])

    def mean_from(start: float) -> float:
        end = min(start + period, duration)
        return (area_until(end) - area_until(start)) / (end - start) if end > start + TIME_ROUNDING else values[-1]

    # The mean changes only at the tick before a sample, and at the one after it.
    ticks = sorted({math.floor(time / period) + later for time in times for later in (0, 1)})
    starts = [tick * period for tick in ticks if tick * period <= duration]
    return replace(trace, times=starts, values=[*map(mean_from, starts)])


def state_traces(step: Step, start: float) -> Iterator[TraceStated]:
    """Yield the events that put the step's fine traces on record, for the scores."""
    for resource, trace in step.fine_traces.items():
        if resource == ARRIVALS:
            continue
        for first in range(0, len(trace.times), _SAMPLES_TO_AN_EVENT):
            part = slice(first, first + _SAMPLES_TO_AN_EVENT)
            yield TraceStated(
                t=start,
                resource=resource,
                times=[*trace.times[part]],
                values=[value * trace.factor for value in trace.values[part]],
                per_replica=step.per_replica and not resource.startswith(EXTERNAL),
            )


def lost_between_ticks(step: Step, period: float, *, is_last: bool) -> Iterator[str]:
    """Yield a message for each of the step's loads that the ticks would miss."""
    ticks = f"at a period of {format_duration(period)}"
    for resource, shape in step.shapes.items():
        if isinstance(shape, Wave) and shape.every < _TICKS_TO_A_WAVE * period:
            yield f"{ticks}, the wave of {label(resource)} has too few ticks: lengthen `every`, or shorten the period"
        if not isinstance(shape, Samples):
            continue
        peak = max(shape.values)
        if peak <= 0:
            continue
        when = shape.times[shape.values.index(peak)]
        what = f"the peak of {label(resource)}, {format_amount(resource, peak)} after {format_duration(when)}"
        before = shape.at(math.floor(when / period) * period)
        after = shape.at(math.ceil(when / period) * period)
        if is_last and not step.expect and when >= step.duration and shape.at(when - period) < _ENOUGH * peak:
            yield f"{what}, comes as the run ends and is not sent: lengthen `for`"
        elif max(before, after) < _ENOUGH * peak:
            yield f"{ticks}, {what}, falls between two ticks and is not sent: shorten the period"
        else:
            share = _share_sent(shape, period)
            if share < _ENOUGH:
                yield f"{ticks}, the ticks meet only {share:.0%} of the load of {label(resource)}: shorten the period"


def _share_sent(shape: Samples, period: float) -> float:
    ticks = math.ceil(shape.seconds / period)
    times = shape.times
    if shape.joined or not 0 < ticks < len(times) / 2:
        return 1
    whole = sum(value * (end - start) for value, (start, end) in zip(shape.values, pairwise(times), strict=False))
    if whole <= 0:
        return 1
    mean_sent = sum(shape.at(tick * period) for tick in range(ticks)) / ticks
    return mean_sent * shape.seconds / whole
