"""A trace: the sum of the chosen series over the chosen time, still in the file's own unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from itertools import chain
from pathlib import Path

from .._core.units import MAX_DURATION, format_duration
from .._errors import ConfigError
from .counters import counters_to_rates
from .formats import read_export
from .options import DAY, TraceOptions
from .ordering import put_in_order
from .selection import select
from .series import Export, Floats, usual_step
from .summing import add_held, add_joined, gaps
from .times import show_time
from .window import cut, moment

_YEAR_3000 = 3.25e10
_MUCH = 0.1  # of a trace


@dataclass(frozen=True, slots=True)
class Trace:
    """It lasts from its first time until `end`. `span` says when that is."""

    name: str
    series: Sequence[str]
    unit: str
    times: Floats
    values: Floats
    end: float
    step: float
    joined: bool
    span: str
    remarks: Sequence[str]
    warnings: Sequence[str]

    @property
    def seconds(self) -> float:
        return round(self.end - self.times[0], 6)


def read_trace(path: Path, options: TraceOptions) -> Trace:
    try:
        return trace_of(path.name, read_export(path, options), options)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def trace_of(name: str, export: Export, options: TraceOptions) -> Trace:
    show = partial(_show, dated=export.dated, zone=options.timezone)
    chosen = select(export, options)
    names, export.series = [series.name for series in chosen], []  # frees the others
    chosen = [series for series in chosen if series.values]
    for series in chosen:
        if not -DAY <= min(series.times) <= max(series.times) < _YEAR_3000:
            raise ConfigError(f"{series.name} has a time before 1970 or far in the future: mend it")
        put_in_order(series, options, show, zoneless=export.zoneless)
    only_step = usual_step(chosen[0].times) or options.step or 0  # for a sum of one sample
    if export.joined:
        (times, values), step = add_joined(chosen), 0.0
    else:
        counters_to_rates(chosen, export)
        chosen = [series for series in chosen if series.values] or chosen[:1]
        times, values = add_held(chosen, export)
        if not times or not (step := usual_step(times) or only_step):
            raise ConfigError("it has samples of only one moment: export a range of time")
    first, last = times[0], times[-1] + step
    start = moment(options.start, first, first, options, export) if options.start else first
    end = moment(options.end, first, start + 1, options, export) if options.end else last
    zone = f" {options.timezone or 'UTC'}" * (export.dated and not export.zoneless)
    if max(start, first) >= min(end, last):
        raise ConfigError(f"it runs from {show(first)} to {show(last)}{zone}: put `from` before `to`, within that")
    if start < first - step or end > last + step:
        export.remarks.append(f"the window is cut to the file, which runs from {show(first)} to {show(last)}")
    start, end = max(start, first), min(end, last)
    if end - start > MAX_DURATION:
        raise ConfigError(
            f"it runs from {show(start)} to {show(end)}, over the limit of {MAX_DURATION // DAY} days: "
            f"check its times, or add {options.line('to', '7d')}"
        )
    times, values = cut(times, values, start, end, joined=export.joined)
    if not export.joined and (missing := gaps(chain(times, [end]), step)):
        (longest, since), total = max(missing), sum(seconds for seconds, _ in missing)
        said = export.warnings if total > _MUCH * (end - start) else export.remarks
        which = f"{len(missing)} gaps by holding the value before each, the longest" if missing[1:] else ""
        said.append(
            f"bridged {which or 'a gap by holding the value before it,'} {format_duration(longest)} from {show(since)}"
            + ": if clocks went forward then, add `timezone`" * (export.zoneless and longest == 3600)
        )
    unit = max(series.unit for series in chosen)
    span = f"{show(start)} to {show(end)}{zone}"
    return Trace(name, names, unit, times, values, end, step, export.joined, span, export.remarks, export.warnings)


def _show(seconds: float, *, dated: bool, zone: tzinfo | None) -> str:
    return show_time(seconds, zone) if dated else format_duration(seconds)
