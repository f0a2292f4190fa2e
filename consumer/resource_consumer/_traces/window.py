"""The part of a trace between `from` and `to`."""

import re
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta

from .._core.units import TIME_ROUNDING
from .._errors import ConfigError
from .options import DAY, TraceOptions, parse_span
from .series import Export, Floats
from .summing import interpolate
from .times import time_of_day


def moment(text: str, first: float, after: float, options: TraceOptions, export: Export) -> float:
    """Parse `from` or `to`. An offset counts from `first`. A time of day is the next one from `after` on."""
    zone = options.timezone or UTC
    dated = export.dated
    if re.fullmatch(r"[0-9]{1,2}:[0-9:]+", text):
        if not dated:
            return after + (time_of_day(text) - after) % DAY
        midnight = datetime.fromtimestamp(after, zone).replace(hour=0, minute=0, second=0, microsecond=0)
        today, tomorrow = ((midnight + timedelta(days, time_of_day(text))).timestamp() for days in (0, 1))
        return today if today >= after else tomorrow
    try:
        if not re.match("[0-9]{4}-", text):
            return first + parse_span(text)
        written = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(f"{text!r} is not a time or an offset: write 2026-03-04T14:00, 14:00 or 36h") from None
    if not dated:
        raise ConfigError(f"it has no dates, so it has no {text}: give an offset such as 36h")
    if written.utcoffset() and export.zoneless:
        raise ConfigError(f"{text} has a zone, and the file's times have none: add `timezone`, or drop the zone")
    return written.replace(tzinfo=written.tzinfo or zone).timestamp()


def cut(times: Floats, values: Floats, start: float, end: float, *, joined: bool) -> tuple[Floats, Floats]:
    """Keep the samples from `start` to `end`. The one in force at `start` moves there. A line ends at `end`."""
    first = bisect_right(times, start + TIME_ROUNDING) - 1
    last = max(bisect_left(times, end - TIME_ROUNDING), first + 1)
    if not joined and (times[0], last) == (start, len(times)):
        return times, values
    kept_times, kept_values = times[first:last], values[first:last]
    kept_times[0] = start
    if joined:
        kept_values[0] = interpolate(times, values, start)
        kept_times.append(end)
        kept_values.append(interpolate(times, values, end))
    return kept_times, kept_values
