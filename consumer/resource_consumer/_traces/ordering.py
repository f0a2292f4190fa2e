"""Putting a series in order of time, without merging an hour that the clock repeats."""

from collections.abc import Callable
from itertools import islice, pairwise
from operator import gt, lt

from .._errors import ConfigError
from .options import TraceOptions
from .series import Floats, Series, floats, usual_step

_HOUR = 3600


def put_in_order(series: Series, options: TraceOptions, show: Callable[[float], str], *, zoneless: bool) -> None:
    times, values = series.times, series.values
    if (rises := _count(lt, times)) >= len(times) - 1:
        return
    if (falls := _count(gt, times)) > rises:
        times, values, rises, falls = times[::-1], values[::-1], falls, rises
    zone = f"name the zone that it was exported in, such as {options.line('timezone', 'Europe/Berlin')}"
    if zoneless and falls <= 1 + rises // 20:
        step = usual_step(times)
        for before, after in pairwise(times):
            if after <= before and step and abs(after + _HOUR - before - step) <= step / 2:
                raise ConfigError(f"the hour from {show(after)} comes twice, as when clocks go back: {zone}")
    series.times, series.values = floats(), floats()
    for index in sorted(range(len(times)), key=times.__getitem__) if falls else range(len(times)):
        time, value = times[index], values[index]
        if not series.times or time != series.times[-1]:
            series.add(time, value)
        elif value != series.values[-1]:
            raise ConfigError(
                f"{series.name} is both {series.values[-1]:g} and {value:g} at {show(time)}: "
                "keep one row for each time, or add a column `series` that tells them apart"
                + f". If clocks went back then, {zone}"
                * zoneless
            )


def _count(relation: Callable[[float, float], bool], times: Floats) -> int:
    return sum(map(relation, times, islice(times, 1, None)))
