"""A summary of a trace as it was read, so that a misreading by 2 or by 1000 shows."""

from bisect import bisect_left, bisect_right
from math import fsum

from .._core.load import ARRIVALS, CPU, MEMORY
from .._core.units import format_amount, format_duration, format_load
from .conversion import may_be_cpu, seconds_in_unit
from .numbers import BYTES
from .options import TraceOptions
from .series import listed
from .summing import interpolate
from .trace import Trace

_BARS = "▁▂▃▄▅▆▇█"
_PLOT_WIDTH = 60
_UNLIKELY_MILLICORES = 1_000_000


def figures(trace: Trace) -> dict[str, float]:
    return {"min": min(trace.values), "mean": fsum(trace.values) / len(trace.values), "max": max(trace.values)}


def remarks(trace: Trace, options: TraceOptions, resource: str, factor: float | None) -> list[str]:
    """Describe the trace, line by line. The file's numbers times `factor` are amounts of `resource`."""
    own = figures(trace)
    sum_of = f"the sum of {len(trace.series)} series: " if len(trace.series) > 1 else ""
    spacing = "joined by straight lines" if trace.joined else f"{format_duration(trace.step)} apart"
    unit = trace.unit or (f"unit {options.unit}" if options.unit else "no unit named")
    lines = [
        f"{trace.name}: {sum_of}{listed(trace.series)}",
        f"{len(trace.values):,} samples {spacing}, over {format_duration(trace.seconds)}: {trace.span}",
        f"in the file ({unit}): {', '.join(f'{key} {_number(value, trace.unit)}' for key, value in own.items())}",
    ]
    if factor is not None:
        amounts = ", ".join(f"{key} {format_load(resource, value * factor)}" for key, value in own.items())
        name = {CPU: CPU, MEMORY: MEMORY, ARRIVALS: "arrivals a second"}.get(resource, "a metric")
        lines.append(f"as {name}: {amounts}")
    lines += [plot(trace), *trace.remarks]
    if resource == CPU and may_be_cpu(trace):
        lines.append("recorded CPU hides whatever was throttled: where pods were at their limit, demand was higher")
    return lines


def warnings(trace: Trace, options: TraceOptions, resource: str, factor: float | None) -> list[str]:
    found = [*trace.warnings]
    if options.speed and options.speed != 1:
        found.append(
            f"it plays at {options.speed:g} times its speed, in {format_duration(trace.seconds / options.speed)}, "
            "but the autoscaler's windows and the pods' start do not: the result does not hold for the real traffic"
        )
    if seconds_in_unit(trace) > 1 and not options.peak and resource != ARRIVALS:
        span = "a minute" if seconds_in_unit(trace) == 60 else "an hour"
        found.append(f"its cells are in {trace.unit}, and stay so: `unit` and `scale` apply to each 1 {span}")
    peak = max(trace.values) * factor if resource == CPU and factor else 0
    if peak > _UNLIKELY_MILLICORES:
        found.append(f"it reaches {peak / 1000:,.0f} cores: check `unit`")
    return [f"{trace.name}: {warning}" for warning in found]


def plot(trace: Trace) -> str:
    """Draw the trace as a line of bars, from 0 up. Each is the highest value of its time, so that no spike is lost."""
    times, values = trace.times, trace.values
    width = trace.seconds / _PLOT_WIDTH
    bars = []
    for column in range(_PLOT_WIDTH):
        start = times[0] + column * width
        first = bisect_right(times, start + 1e-6) - 1
        within = values[first : max(bisect_left(times, start + width - 1e-6), first + 1)]
        if trace.joined:
            within[0] = interpolate(times, values, start)
        bars.append(max(within))
    floor = min(0.0, min(values))
    height = (max(values) - floor) or 1
    return "".join(_BARS[round((bar - floor) / height * (len(_BARS) - 1))] for bar in bars)


def _number(value: float, unit: str) -> str:
    if unit == BYTES:
        return format_amount(MEMORY, value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
