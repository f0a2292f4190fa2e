"""From counters to rates."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from .._core.units import counted
from .._errors import ConfigError
from .options import COUNTER, GAUGE, TraceOptions
from .series import Export, Series, floats, listed, sampling_stride, usual_rise

_LONGEST_DIP = 10  # samples
_JUMP = 100  # times the rate on either side


def counters_to_rates(
    chosen: Sequence[Series], export: Export, options: TraceOptions, show: Callable[[float], str]
) -> None:
    dips = sum(map(_bridge_dips, chosen))
    stale = sum(map(_drop_repeated_scrapes, chosen))
    outcomes = [_to_rate(series) for series in chosen]
    resets = sum(resets for resets, _ in outcomes)
    losses = sum(losses for _, losses in outcomes)
    remark = f"{'these counters are' if len(chosen) > 1 else 'this counter is'} read as a rate a second"
    if resets:
        remark += f", across {counted(resets, 'reset')}"
    if dips:
        remark += f", over {counted(dips, 'dip')} where samples were missing"
    if not options.type:
        remark += f"; if it is no counter, add {options.line('type', GAUGE)}"
        _refuse_jumps(chosen, options, show)
    export.remarks.append(remark)
    if losses:
        export.warnings.append(
            f"a counter has {counted(losses, 'fall')} to well above 0, as when a sum loses a pod, and the rate next to "
            "each stands in: a small loss cannot be seen, so export sum(rate(...))"
        )
    if stale:
        export.warnings.append(
            "a counter rises only at regular intervals, as if it was queried more often than it is scraped, so each "
            "rise is spread over its interval: if those bursts are real, export the rate"
        )


def _bridge_dips(series: Series) -> int:
    """Drop the samples between a fall and a leap back. A scrape was missed, and nothing restarted."""
    values = series.values
    usual = usual_rise(values)
    dips = 0
    for fall in range(1, len(values)):
        before = values[fall - 1]
        if not values[fall] < before:
            continue
        back = fall + 1
        while back < len(values) and values[back] < before and (back - fall < _LONGEST_DIP or not values[back]):
            back += 1
        if back < len(values) and values[back] - values[back - 1] >= max(before - values[fall], 2 * usual):
            values[fall:back] = floats([math.nan]) * (back - fall)
            dips += 1
    series.drop_blanks()
    return dips


def _drop_repeated_scrapes(series: Series) -> bool:
    """Drop the samples that only repeat a scrape, and tell whether there were any.

    With them, a steady load would be read as nothing, nothing, nothing and four times as much.
    """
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
        if change - kept[-1] > usual + 1:
            kept.extend(range(int(kept[-1]) + 1, int(change - usual) + 1))
        if change < len(values):
            kept.append(change)
    if kept[1] < usual:  # the first scrape was before the file begins
        del kept[0]
    series.times = floats(times[int(index)] for index in kept)
    series.values = floats(values[int(index)] for index in kept)
    return True


def _to_rate(series: Series) -> tuple[int, int]:
    """Put each rate at the start of its interval, since samples are held. Return the counts of resets and losses."""
    rates = floats()
    falls = []
    for (start, end), (before, after) in zip(pairwise(series.times), pairwise(series.values), strict=True):
        if after < before:
            falls.append((len(rates), after / (end - start)))
        rates.append((after - before) / (end - start) if after >= before else math.nan)
    is_one_process = bool({"instance", "id"} & series.labels.keys())
    losses = 0
    for index, since_zero in falls:
        # What a restarted counter has is all new. What a sum has left is not.
        nearby = [rate for rate in rates[max(index - 3, 0) : index + 4] if not math.isnan(rate)]
        if is_one_process or since_zero <= 2 * max(nearby, default=math.inf):
            rates[index] = since_zero
        else:
            losses += 1
            rates[index] = rates[index - 1] if index else nearby[0]
    series.times = series.times[:-1]
    series.values = rates
    series.unit = f"{series.unit}/s" if series.unit else ""
    series.spans_gaps = True
    return len(falls) - losses, losses


def _refuse_jumps(chosen: Sequence[Series], options: TraceOptions, show: Callable[[float], str]) -> None:
    """Refuse a lone leap, as when a sum gains an old pod and takes on that pod's whole past in one step."""
    rates = sorted(rate for series in chosen for rate in series.values[:: sampling_stride(series.values)] if rate)
    if len(rates) < 5:
        return
    high = _JUMP * rates[(len(rates) - 1) * 9 // 10]
    for series in chosen:
        values = series.values
        for index, rate in enumerate(values):
            if rate <= high:
                continue
            beside = [*values[max(index - 1, 0) : index], *values[index + 1 : index + 2]]
            if rate > _JUMP * max(beside, default=0):
                raise ConfigError(
                    f"{listed([series.name])} leaps by {rate:g} a second at {show(series.times[index])} alone, as when "
                    f"a sum gains a series: export sum(rate(...)), or add {options.line('type', COUNTER)} if it is real"
                )
