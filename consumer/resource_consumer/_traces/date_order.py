"""Which of the numbers in a date such as 04/03/26 is the day, the month and the year."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from .._errors import ConfigError
from .options import TraceOptions

SWAPPABLE = re.compile(r"(?<![0-9])([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9])")


def in_order(written: re.Match[str], order: str) -> date:
    """Read the date in an order such as "dmy". Raises ValueError if there is no such day."""
    parts = dict(zip(order, written.group(1, 3, 4), strict=True))
    if len(parts["y"]) < 2:
        raise ValueError
    year = int(parts["y"])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    return date(year, int(parts["m"]), int(parts["d"]))


def find_order(cell: str, cells: Iterable[str], options: TraceOptions) -> str:
    """Return the one order that fits all `cells`. `cell` is the one to quote if several do."""
    matches = {found[0]: found for found in map(SWAPPABLE.search, cells) if found}
    written = list(matches.values())
    readings: dict[str, list[date]] = {}
    for order in ("dmy", "mdy", "ymd"):
        with suppress(ValueError):
            days = [in_order(each, order) for each in written]
            if days and days not in readings.values():
                readings[order] = days
    named = {text[:10] for text in (options.start, options.end) if text}
    fitting = [order for order, days in readings.items() if named & {*map(str, days)}]
    if len(fitting) == 1:
        return fitting[0]
    if "ymd" in readings and len(readings) > 1:
        # Days that are read as years lie far apart. On a tie, only dashes are usual after a leading year.
        spans = {order: max(days) - min(days) for order, days in readings.items()}
        own = spans.pop("ymd")
        if own < min(spans.values()):
            return "ymd"
        if own > min(spans.values()) or written[0][2] != "-":
            del readings["ymd"]
    if not readings:
        raise ConfigError(f"no order of day, month and year fits all dates such as {cell!r}: write them as 2026-03-04")
    if len(readings) == 1:
        return next(iter(readings))
    # Whichever end of the file differs between the readings, so that the line cuts nothing off.
    if len({*map(min, readings.values())}) == len(readings):
        choices = [(options.line("from", str(day)), day) for day in map(min, readings.values())]
    else:
        choices = [(options.line("to", f"{day}T23:59:59"), day) for day in map(max, readings.values())]
    lines = " or ".join(f"{line} for {day.day} {day:%B}" for line, day in choices)
    other = "year" if "ymd" in readings else "month"
    raise ConfigError(f"the day and {other} of {cell!r} could be swapped: add {lines}")
