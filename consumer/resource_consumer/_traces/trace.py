"""A trace: the sum of the chosen series over the chosen time, still in the file's own unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from .._core.calendar import TraceDate
from .._core.units import MAX_DURATION, counted, format_duration
from .._errors import ConfigError
from .counters import counters_to_rates
from .event_log import count_rows, is_log
from .formats import read_export
from .metric_type import are_counters
from .options import DAY, TraceOptions
from .ordering import put_in_order
from .overlap import without_overlap
from .selection import select
from .series import Export, Floats, Series, floats, usual_step
from .summing import GAP, add_held, add_joined, gaps
from .times import show_time
from .window import cut, moment

_Span: TypeAlias = tuple[float, float]
_Show: TypeAlias = Callable[[float], str]

_YEAR_3000 = 3.25e10
_MUCH = 0.1  # of a trace


@dataclass(frozen=True, slots=True)
class Trace:
    """A trace lasts from its first time until `end`. `span` says in words when that is."""

    name: str
    series: Sequence[str]
    unit: str
    times: Floats
    values: Floats
    end: float
    step: float
    joined: bool
    span: str
    date: TraceDate | None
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
    for series in export.series:
        if series.times:
            export.cover(min(series.times), max(series.times))
        series.drop_blanks()
    picked = select(export, options)
    export.series = []  # frees the others
    chosen = [series for series in picked if series.values]
    for series in chosen:
        if not -DAY <= min(series.times) <= max(series.times) < _YEAR_3000:
            raise ConfigError(f"{series.name} has a time before 1970 or far in the future: mend it")
    if export.joined:
        times, values = add_joined(chosen)
        step = 0.0
    else:
        times, values, step, left_out = _sum_of_samples(chosen, export, options, show)
        picked = [series for series in picked if series not in left_out]
    zone_name = str(options.timezone or "UTC") if export.dated and not export.zoneless else ""
    zone = f" {zone_name}" if zone_name else ""
    start, end = _window((times[0], times[-1] + step), step, export, options, show, zone)
    times, values = cut(times, values, start, end, joined=export.joined)
    if not export.joined:
        asked = (start if options.start else export.extent[0], end if options.end else export.extent[1] + step)
        _tell_of_missing_ends(export, asked, (start, end), step, show)
        _tell_of_gaps(export, gaps(chain(times, [end]), step), end - start, show)
    return Trace(
        name=name,
        series=[series.name for series in picked],
        unit=max(series.unit for series in chosen),
        times=times,
        values=values,
        end=end,
        step=step,
        joined=export.joined,
        span=f"{show(start)} to {show(end)}{zone}",
        date=TraceDate(times[0], zone_name) if export.dated else None,
        remarks=export.remarks,
        warnings=list(dict.fromkeys(export.warnings)),
    )


def _sum_of_samples(
    chosen: list[Series], export: Export, options: TraceOptions, show: _Show
) -> tuple[Floats, Floats, float, set[Series]]:
    """Return the sum's times, values and step, and the series that were left out of it."""
    parts = [count_rows(chosen, export)] if not options.type and is_log(chosen) else chosen
    repeats = sum(put_in_order(series, export, options, show) for series in parts)
    if repeats:
        export.remarks.append(f"left out {counted(repeats, 'sample')} with the time and the value of another")
    only_step = usual_step(parts[0].times) or options.step or 0  # for a sum of one sample
    if are_counters(parts, export, options):
        counters_to_rates(parts, export, options, show)
    parts = [series for series in parts if series.values]
    added = without_overlap(parts, export, options) if parts else []
    times, values = add_held(added, export) if added else (floats(), floats())
    step = usual_step(times) or only_step
    if not (times and step):
        raise ConfigError("it has samples of only one moment: export a range of time")
    return times, values, step, set(parts) - set(added)


def _window(whole: _Span, step: float, export: Export, options: TraceOptions, show: _Show, zone: str) -> _Span:
    """Return the part of `whole` that lies between `from` and `to`."""
    first, last = whole
    start = moment(options.start, first, first, options, export) if options.start else first
    end = moment(options.end, first, start + 1, options, export) if options.end else last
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
    return start, end


def _tell_of_missing_ends(export: Export, asked: _Span, found: _Span, step: float, show: _Show) -> None:
    ends = []
    if found[0] - asked[0] > step / 2:
        ends.append(f"before {show(found[0])}")
    if asked[1] - found[1] > GAP * step:  # a counter's last sample only ends an interval
        ends.append(f"from {show(found[1])} on")
    if ends:
        whole = asked[1] - asked[0]
        part = found[1] - found[0]
        said = export.warnings if part < (1 - _MUCH) * whole else export.remarks
        said.append(
            f"the samples cover only {_days(part)} of the {_days(whole)} that were asked for or exported: "
            f"there are none {', or '.join(ends)}"
        )


def _tell_of_gaps(export: Export, missing: Sequence[tuple[float, float]], seconds: float, show: _Show) -> None:
    if not missing:
        return
    longest, since = max(missing)
    text = "bridged a gap by holding the value before it,"
    if len(missing) > 1:
        text = f"bridged {len(missing)} gaps by holding the value before each, the longest"
    text += f" {format_duration(longest)} from {show(since)}"
    if export.zoneless and longest == 3600:
        text += ": if clocks went forward then, add `timezone`"
    said = export.warnings if sum(length for length, _ in missing) > _MUCH * seconds else export.remarks
    said.append(text)


def _days(seconds: float) -> str:
    return f"{seconds / DAY:.3g}d" if seconds >= 1.995 * DAY else format_duration(seconds)


def _show(seconds: float, *, dated: bool, zone: tzinfo | None) -> str:
    return show_time(seconds, zone) if dated else format_duration(seconds)
