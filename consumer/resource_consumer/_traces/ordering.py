"""Putting a series in order of time, without merging an hour that the clock repeats."""

from collections.abc import Callable
from itertools import pairwise
from operator import gt, lt

from .._errors import ConfigError
from .options import TraceOptions
from .series import Export, Series, count_pairs, floats, usual_step

_HOUR = 3600


def put_in_order(series: Series, export: Export, options: TraceOptions, show: Callable[[float], str]) -> int:
    """Sort the samples, and drop those that repeat another. Return how many did."""
    times, values = series.times, series.values
    rises = count_pairs(lt, times)
    if rises >= len(times) - 1:
        return 0
    falls = count_pairs(gt, times)
    if falls > rises:
        times, values = times[::-1], values[::-1]
        rises, falls = falls, rises
    zone = f"name the zone that it was exported in, such as {options.line('timezone', 'Europe/Berlin')}"
    if export.zoneless and falls <= 1 + rises // 20:
        step = usual_step(times)
        for before, after in pairwise(times):
            if after <= before and step and abs(after + _HOUR - before - step) <= step / 2:
                raise ConfigError(f"the hour from {show(after)} comes twice, as when clocks go back: {zone}")
    fix = "keep one row for each time, or add a column `series` that tells them apart"
    if export.zoneless:
        fix += f". If clocks went back then, {zone}"
    elif not export.dated:
        fix += f". If the rows are finer than their times, add {options.line('step', '30m')} or the like"
    series.times, series.values = floats(), floats()
    order = sorted(range(len(times)), key=times.__getitem__) if falls else range(len(times))
    for index in order:
        time, value = times[index], values[index]
        if not series.times or time != series.times[-1]:
            series.add(time, value)
        elif value != series.values[-1]:
            raise ConfigError(f"{series.name} is both {series.values[-1]:g} and {value:g} at {show(time)}: {fix}")
    repeated_times = len(times) - 1 - rises - falls
    if repeated_times > 1 + len(times) / 10 and min(values) == max(values) != 0:
        raise ConfigError(f"{series.name} has equal rows, which may be copies or may add up: {fix}")
    return len(times) - len(series.times)
