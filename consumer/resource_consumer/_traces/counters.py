"""From counters to rates."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from .._errors import ConfigError
from .series import NAME_LABEL, Export, Series, floats, listed

_ENOUGH_TO_TELL = 10


def counters_to_rates(chosen: Sequence[Series], export: Export) -> None:
    counters, resets, stale, unnamed, falling = 0, 0, 0, [], []
    for series in chosen:
        metric = series.labels.get(NAME_LABEL, "")
        named = any(re.fullmatch(r"[\w:]+_total", name) for name in (series.name, *series.labels.values()))
        if named and _dips(series):
            falling.append(series.name)
        elif named or (metric.endswith(("_count", "_sum")) and _keeps_rising(series)):
            stale += _drop_repeated_scrapes(series)
            counters, resets = counters + 1, resets + _to_rate(series)
        elif _keeps_rising(series):
            unnamed.append(series.name)
    if counters and counters < len(chosen):
        raise ConfigError("only some of these series are counters, so they cannot be added: narrow `series`")
    if counters:
        across = f", across {resets} reset{'s' * (resets > 1)}" * bool(resets)
        doubt = "; if it is no counter, take _total out of its name" * (not any(each.labels for each in chosen))
        export.remarks.append(
            f"{'these counters are' if counters > 1 else 'this counter is'} read as a rate a second{across}{doubt}"
        )
    if stale:
        export.warnings.append(
            "a counter rises only at regular intervals, as if it was queried more often than it is scraped, so each "
            "rise is spread over its interval: if those bursts are real, export the rate"
        )
    if falling:
        export.warnings.append(
            f"{listed(falling, 3)} is named as a counter but often falls, so it is read as it stands"
        )
    if 2 * len(unnamed) > len(chosen):
        export.warnings.append(
            f"{listed(unnamed, 3)} keeps rising, and is read as it stands: "
            "if it is a counter, export its rate, or end its name in _total"
        )


def _dips(series: Series) -> bool:
    """A reset goes back to about zero, and is rare."""
    return sum(before / 2 < after < before for before, after in pairwise(series.values)) > 1 + len(series.values) / 20


def _keeps_rising(series: Series) -> bool:
    values = series.values[:2000]
    rises = sum(after > before for before, after in pairwise(values))
    falls = sum(after < before for before, after in pairwise(values))
    return (
        len(values) >= _ENOUGH_TO_TELL
        and rises > len(values) / 2
        and falls <= 1 + len(values) // 100
        and not any(before / 2 < after < before for before, after in pairwise(values))
    )


def _drop_repeated_scrapes(series: Series) -> bool:
    """Or a steady load would be read as nothing, nothing, nothing and four times as much."""
    times, values = series.times, series.values
    changes = floats(index for index in range(1, len(values)) if values[index] != values[index - 1])
    gaps = Counter(after - before for before, after in pairwise(changes))
    usual = max(gaps, key=lambda gap: gaps[gap] + gaps[gap + 1], default=0)
    is_regular = gaps[usual] + gaps[usual + 1] >= max(0.9 * gaps.total(), 3)
    if not is_regular or changes[-1] - changes[0] < 1.2 * gaps.total():
        return False
    kept = floats([0])
    for change in [*changes, len(values)]:
        # A longer standstill is idleness, and stays so.
        kept.extend(range(int(kept[-1]) + 1, int(change - usual) + 1) if change - kept[-1] > usual + 1 else ())
        kept.extend([change] * (change < len(values)))
    del kept[: int(kept[1] < usual)]  # the first scrape was before the file begins
    series.times, series.values = (floats(each[int(index)] for index in kept) for each in (times, values))
    return True


def _to_rate(series: Series) -> int:
    """Each rate goes at the start of its interval, since samples are held. Returns the number of resets."""
    intervals = zip(pairwise(series.times), pairwise(series.values), strict=True)
    resets = sum(after < before for before, after in pairwise(series.values))
    series.values = floats(
        (after - before if after >= before else after) / (end - start) for (start, end), (before, after) in intervals
    )
    series.times = series.times[:-1]
    series.unit = f"{series.unit}/s" if series.unit else ""
    return resets
