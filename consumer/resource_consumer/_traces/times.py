"""From a cell to a time."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache

from .._errors import ConfigError
from .options import DAY, TraceOptions, parse_span

_EPOCH = datetime(1970, 1, 1)
_YEARS_1990_TO_2100 = (6.3e8, 4.1e9)
_CLOCK = re.compile(
    r"(?<![0-9:+])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,:]([0-9]+))?)?(?:\s*([ap])\.?m\b\.?)?", re.IGNORECASE
)
_SWAPPABLE = re.compile(r"(?<![0-9])([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9])")
_DATE = re.compile(
    r"""["']?(?:[^\W\d]{2,9}[.,]?\ )?(?:
        [0-9]{4}([-/.])[0-9]{1,2}\1[0-9]{1,2}                                   # 2026-03-04
        | [0-9]{1,2}([-/.])\ ?[0-9]{1,2}\2\ ?(?:[0-9]{4}|[0-9]{2})              # 04/03/2026
        | [0-9]{8}T[0-9]+                                                       # 20260304T1000
        | [0-9]{1,2}(?:st|nd|rd|th|\.)?[-\ ][^\W\d]{3,9}[.,]?[-\ ][0-9]{2,4}    # 4 March 2026
        | [^\W\d]{3,9}\.?\ [0-9]{1,2}\w*,?\ [0-9]{4}                            # March 4, 2026
    )(?![0-9.])""",
    re.VERBOSE,
)


def is_time(cell: str) -> bool:
    """Whether it is written as a date or a time of day. A number may be a time too."""
    # Not an address with a port, or a series' name that holds one.
    return bool(_DATE.match(cell) or _CLOCK.fullmatch(cell) or re.match(r"[\w ,./-]{1,30} [0-9]{1,2}:[0-9]{2}\b", cell))


def has_date(cell: str) -> bool:
    return bool(_CLOCK.sub("", cell).strip())


def epoch_seconds(number: float) -> float | None:
    """Seconds, milliseconds and so on are a thousand times apart, so only one of them can give a likely year."""
    low, high = _YEARS_1990_TO_2100
    for per_second in (1, 1e3, 1e6, 1e9):
        if low <= number / per_second < high:
            return number / per_second
    return None


def seconds_of(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def show_time(seconds: float, zone: tzinfo | None = None) -> str:
    return f"{datetime.fromtimestamp(seconds, zone or UTC):%Y-%m-%d %H:%M:%S}"


class Dates:
    """Reads a column of dates. Those with no zone are read as UTC, and set `zoneless`."""

    def __init__(self, cells: Callable[[], Iterable[str]], options: TraceOptions) -> None:
        self.zoneless = self.zoned = False
        self._cells, self._options = cells, options
        self._midnights: dict[str, datetime] = {}
        self._day_first: bool | None = None

    def read(self, cell: str) -> float:
        try:
            moment, clock = datetime.fromisoformat(cell), 0.0
        except ValueError:
            moment, clock = self._by_its_day(cell)
        if moment.tzinfo:
            self.zoned = True
        else:
            self.zoneless = True
        if self.zoned and self.zoneless:
            raise ConfigError(f"only some times have a zone, from {cell!r} on: write them all alike")
        return seconds_of(moment) + clock

    def _by_its_day(self, cell: str) -> tuple[datetime, float]:
        """The library takes a hundred times as long as the rest of a row, so it reads each day only once."""
        day, clock = cell, 0.0
        if found := _CLOCK.search(cell):
            day, clock = f"{cell[: found.start()].rstrip('-_:T')} 00:00:00 {cell[found.end() :]}", time_of_day(found[0])
        if day not in self._midnights:
            self._midnights[day] = self._midnight(day, cell)
        return self._midnights[day], clock

    def _midnight(self, day: str, cell: str) -> datetime:
        from dateutil import parser

        # dateutil reads GMT-0400 as POSIX does, with the other sign than JavaScript means.
        day = re.sub(r"(GMT|UTC)(?=[-+])|\(.*\)|^'", "", day)
        swappable = _SWAPPABLE.search(day)
        day_first = bool(swappable) and self._is_day_first(cell)
        with suppress(ValueError, OverflowError):
            # What it lacks would come from the default.
            one, other = (
                parser.parse(day, default=default, dayfirst=day_first, tzinfos=_known_offset)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
            if one == other and not (swappable and one.day != int(swappable[1 if day_first else 3])):
                return one
        raise ConfigError(f"{cell[:60]!r} is not a whole date and time: write it as 2026-03-04 10:00:00")

    def _is_day_first(self, cell: str) -> bool:
        if self._day_first is None:
            self._day_first = self._find_order(cell)
        return self._day_first

    def _find_order(self, cell: str) -> bool:
        found = filter(None, map(_SWAPPABLE.search, self._cells()))
        days = [(int(a), int(b), int(year)) for a, _, b, year in dict.fromkeys(each.groups() for each in found)]
        if any(not (0 < a <= 12 and 0 < b <= 12) for a, b, _ in days) or all(a == b for a, b, _ in days):
            return any(a > 12 for a, _, _ in days)
        days = [(a, b, year if year > 99 else 2000 + year) for a, b, year in days]
        read = {
            True: [f"{year}-{b:02}-{a:02}" for a, b, year in days],
            False: [f"{year}-{a:02}-{b:02}" for a, b, year in days],
        }
        named = {text[:10] for text in (self._options.start, self._options.end) if text}
        if len(fitting := [order for order, dates in read.items() if named & {*dates}]) == 1:
            return fitting[0]
        # Whichever end of the file differs between the two readings, so that the line cuts nothing off.
        key, pick, clock = ("from", min, "") if min(read[True]) != min(read[False]) else ("to", max, "T23:59:59")
        choices = " or ".join(
            f"{self._options.line(key, day + clock)} for {date.fromisoformat(day):%-d %B}"
            for day in map(pick, read.values())
        )
        raise ConfigError(f"the day and month of {cell!r} could be swapped: add {choices}")


def _known_offset(name: str | None, offset: int | None) -> int | None:
    """A name such as IST or CST stands for several zones, so it counts as none."""
    return offset


@lru_cache(maxsize=2048)  # a day of minutes
def time_of_day(cell: str) -> float:
    if not (found := _CLOCK.fullmatch(cell)) or int(found[1]) > 24 or int(found[2]) > 59 or int(found[3] or 0) > 60:
        raise ConfigError(f"{cell[:60]!r} is not a time of day: write it as 10:00:00")
    hour = int(found[1]) % 12 + 12 * (found[5] in "pP") if found[5] else int(found[1])
    return hour * 3600 + int(found[2]) * 60 + int(found[3] or 0) + float(f"0.{found[4] or 0}")


class TimesOfDay:
    """Reads a column of times with no date, which run on over midnight."""

    def __init__(self) -> None:
        self._last = self._midnight = 0.0

    def read(self, cell: str) -> float:
        clock = time_of_day(cell)
        if self._last - clock > DAY / 2:
            self._midnight += DAY
        self._last = clock
        return self._midnight + clock


def read_epoch(cell: str) -> float:
    with suppress(ValueError):
        if seconds := epoch_seconds(float(cell.replace(",", "."))):
            return seconds
    raise ConfigError(f"{cell[:60]!r} is not a time since 1970, as those before it are: mend it")


def read_offset(cell: str, unit: float) -> float:
    """A bare number is in `unit`."""
    cell = cell.replace(",", ".")
    return float(cell) * unit if re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]*)?", cell) else parse_span(cell)
