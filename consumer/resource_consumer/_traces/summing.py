"""Adding series by time, and not by position."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, islice, pairwise
from operator import add
from statistics import median_low

from .series import Export, Floats, Series, floats, listed, usual_step

GAP = 1.5  # usual steps between two samples, beyond which some are missing
_JITTER = 0.05  # of a step
_JUMP = 0.001  # seconds


def add_held(chosen: Sequence[Series], export: Export) -> tuple[Floats, Floats]:
    """Add the series, holding each sample until the next. Before an end or a gap, a sample counts for one step."""
    if len(chosen) == 1:
        return chosen[0].times, chosen[0].values
    own_steps = [usual_step(series.times) if len(series.times) > 4 else 0 for series in chosen]
    # A few samples do not show a step of their own.
    common = min(filter(None, own_steps), default=0)
    if not common:
        common = median_low([usual_step(series.times) for series in chosen if len(series.times) > 1] or [0])
    every = _all_times(chosen)
    common = common or usual_step(every) or 1
    times, read_at = (every, every) if usual_step(every) > 0.75 * common else _in_rounds(every, common)
    totals = floats([0]) * len(times)
    with_gaps = []
    for series, own in zip(chosen, own_steps, strict=True):
        first = bisect_left(read_at, series.times[0])
        within = slice(first, first + len(series.times))
        if read_at[within] == series.times:
            totals[within] = floats(map(add, totals[within], series.values))
        elif _add_one(series, own or common, read_at, totals) and not series.has_stand_in:
            with_gaps.append(series.name)
    if with_gaps:
        names = listed(with_gaps, 3)
        export.warnings.append(f"no samples of {names} for a while, as the others go on: that counts as 0")
    return times, totals


def _all_times(chosen: Sequence[Series]) -> Floats:
    different = [times for times, _ in groupby(series.times for series in chosen)]
    return different[0] if len(different) == 1 else floats(time for time, _ in groupby(heapq.merge(*different)))


def _in_rounds(every: Floats, step: float) -> tuple[Floats, Floats]:
    """Return the first and the last time of each round of scrapes, in which pods are scraped one after another.

    A round is stamped with its first time, and added up at its last.
    """
    firsts, lasts = floats(), floats()
    index = 0
    while index < len(every):
        firsts.append(every[index])
        index = max(bisect_left(every, every[index] + step * (1 - _JITTER), index), index + 1)
        lasts.append(every[index - 1])
    return firsts, lasts


def _add_one(series: Series, step: float, read_at: Floats, totals: Floats) -> bool:
    """Add the series to `totals`, and tell whether others have samples in one of its gaps."""
    has_gap = False
    following = chain(islice(series.times, 1, None), [math.inf])
    index = bisect_left(read_at, series.times[0])
    for time, later, value in zip(series.times, following, series.values, strict=True):
        if index < len(read_at) and read_at[index] < time:
            has_gap = True
            index = bisect_left(read_at, time, index)
        has_next = later - time <= GAP * step or (series.spans_gaps and later < math.inf)
        until = later if has_next else time + step * (1 - _JITTER)
        while index < len(read_at) and read_at[index] < until:
            totals[index] += value
            index += 1
    return has_gap


def add_joined(chosen: Sequence[Series]) -> tuple[Floats, Floats]:
    """Add series whose samples are joined by straight lines. Each is 0 before its start and after its end."""
    corners = {time for series in chosen for time in series.times}
    edges = {time for series in chosen for time in (series.times[0] - _JUMP, series.times[-1] + _JUMP)}
    last = max(corners)
    times = floats(sorted({0.0} | corners | {time for time in edges if 0 < time < last}))
    return times, floats(sum(interpolate(series.times, series.values, time) for series in chosen) for time in times)


def interpolate(times: Sequence[float], values: Sequence[float], time: float) -> float:
    if not times[0] <= time < times[-1]:
        return values[-1] if time == times[-1] else 0.0
    index = bisect_right(times, time) - 1
    rise = values[index + 1] - values[index]
    return values[index] + rise * (time - times[index]) / (times[index + 1] - times[index])


def gaps(times: Iterable[float], step: float) -> list[tuple[float, float]]:
    """Return the length and the start of each gap between samples."""
    longest = GAP * step
    return [(after - before - step, before + step) for before, after in pairwise(times) if after - before > longest]
