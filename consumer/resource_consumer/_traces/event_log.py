"""A log with a row for each event, such as a request."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from .._core.units import format_duration
from .series import Export, Series, check_size, floats, usual_step

_ENOUGH_TO_TELL = 10


def is_log(chosen: Sequence[Series]) -> bool:
    """Tell whether each row is one event: its value is 1, and rows come faster than samples do, or at no even pace."""
    if any(series.values.count(1) < len(series.values) for series in chosen):
        return False
    longest = max(chosen, key=lambda series: len(series.times))
    rows_at = Counter(longest.times)
    most_rows = max(rows_at.values())
    if most_rows > 2 and min(rows_at.values()) < most_rows:
        return True
    times = sorted(rows_at)
    step = usual_step(times)
    on_pace = sum(abs(after - before - step) <= step / 10 for before, after in pairwise(times))
    return len(times) >= _ENOUGH_TO_TELL and (step < 1 or on_pace < len(times) / 2)


def count_rows(chosen: Sequence[Series], export: Export) -> Series:
    """Return the number of rows in each second, or in each minute if the times are no finer than that."""
    rows_at = Counter(map(math.floor, chain.from_iterable(series.times for series in chosen)))
    first = min(rows_at)
    width = math.gcd(60, *(second - first for second in rows_at))
    seconds = range(first, max(rows_at) + 1, width)
    check_size(len(seconds))
    export.remarks.append(f"each row is read as one event, and they are counted for each {format_duration(width)}")
    return Series(chosen[0].name, times=floats(seconds), values=floats(rows_at[second] for second in seconds))
