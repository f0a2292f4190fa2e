"""From a cell to a time."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import chain, pairwise

from .._errors import ConfigError
from .date_order import SWAPPABLE, find_order, in_order
from .options import DAY, TraceOptions, parse_span
from .series import Floats, floats

_EPOCH = datetime(1970, 1, 1)
_YEARS_1990_TO_2100 = (6.3e8, 4.1e9)
_CLOCK = re.compile(
    r"(?<![0-9:+])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,:]([0-9]+))?)?(?:\s*([ap])\.?m\b\.?)?", re.IGNORECASE
)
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
    """Tell whether the cell is written as a date or a time of day. A number may be a time too."""
    # Not an address with a port, or a series' name that holds one.
    return bool(_DATE.match(cell) or _CLOCK.fullmatch(cell) or re.match(r"[\w ,./-]{1,30} [0-9]{1,2}:[0-9]{2}\b", cell))


def has_date(cell: str) -> bool:
    return bool(_CLOCK.sub("", cell).strip())


def epoch_seconds(number: float) -> float | None:
    """Read a time since 1970 in seconds, milliseconds or finer units. Only one of them can give a likely year."""
    low, high = _YEARS_1990_TO_2100
    for per_second in (1, 1e3, 1e6, 1e9):
        if low <= number / per_second < high:
            return number / per_second
    return None


def from_milliseconds(times: Iterable[float]) -> Floats:
    seconds = floats(epoch_seconds(time) or time / 1000 for time in times)
    if any(map(math.isnan, seconds)):
        raise ConfigError("a sample has no time: give the file as it was saved")
    return seconds


def seconds_of(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def show_time(seconds: float, zone: tzinfo | None = None) -> str:
    return f"{datetime.fromtimestamp(seconds, zone or UTC):%Y-%m-%d %H:%M:%S}"


class Dates:
    """Reads a column of dates. Those with no zone are read as UTC, and set `zoneless`."""

    def __init__(self, cells: Callable[[], Iterable[str]], options: TraceOptions) -> None:
        self.zoneless = False
        self.zoned = False
        self._cells = cells
        self._options = options
        self._midnights: dict[str, datetime] = {}
        self._order = ""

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
        """Return the cell's midnight, and the seconds since then.

        dateutil takes a hundred times as long as the rest of a row, so it reads each day only once.
        """
        day = cell
        clock = 0.0
        if found := _CLOCK.search(cell):
            day = f"{cell[: found.start()].rstrip('-_:T')} 00:00:00 {cell[found.end() :]}"
            clock = time_of_day(found[0])
        if day not in self._midnights:
            self._midnights[day] = self._midnight(day, cell)
        return self._midnights[day], clock

    def _midnight(self, day: str, cell: str) -> datetime:
        from dateutil import parser

        # dateutil reads GMT-0400 as POSIX does, with the other sign than JavaScript means.
        day = re.sub(r"(GMT|UTC)(?=[-+])|\(.*\)|^'|@", "", day)
        swappable = SWAPPABLE.search(day)
        if swappable and not self._order:
            self._order = find_order(cell, chain([cell], self._cells()), self._options)
        with suppress(ValueError, OverflowError):
            if swappable:
                day = day.replace(swappable[0], str(in_order(swappable, self._order)), 1)
            # What it lacks would come from the default.
            one, other = (
                parser.parse(day, default=default, tzinfos=_known_offset)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
            if one == other:
                return one
        raise ConfigError(f"{cell[:60]!r} is not a whole date and time: write it as 2026-03-04 10:00:00")


def _known_offset(name: str | None, offset: int | None) -> int | None:
    """Go by a zone's offset alone. A name such as IST or CST stands for several zones, so it counts as none."""
    return offset


@lru_cache(maxsize=2048)  # a day of minutes
def time_of_day(cell: str) -> float:
    found = _CLOCK.fullmatch(cell)
    if not found or int(found[1]) > 24 or int(found[2]) > 59 or int(found[3] or 0) > 60:
        raise ConfigError(f"{cell[:60]!r} is not a time of day: write it as 10:00:00")
    hour = int(found[1])
    if found[5]:
        hour = hour % 12 + (12 if found[5] in "pP" else 0)
    return hour * 3600 + int(found[2]) * 60 + int(found[3] or 0) + float(f"0.{found[4] or 0}")


def over_midnight(clocks: Floats) -> Floats:
    """Let times of day run on over midnight, whether the oldest or the newest comes first."""
    forward = sum(0 < (after - before) % DAY < DAY / 2 for before, after in pairwise(clocks))
    backward = sum((after - before) % DAY > DAY / 2 for before, after in pairwise(clocks))
    newest_first = backward > forward and len(clocks) > 2
    times = floats()
    midnight = 0
    for clock in reversed(clocks) if newest_first else clocks:
        if times and times[-1] - midnight - clock > DAY / 2:
            midnight += DAY
        times.append(midnight + clock)
    return times[::-1] if newest_first else times


def read_epoch(cell: str) -> float:
    with suppress(ValueError):
        if seconds := epoch_seconds(float(cell.replace(",", "."))):
            return seconds
    raise ConfigError(f"{cell[:60]!r} is not a time since 1970, as those before it are: mend it")


def read_offset(cell: str, unit: float) -> float:
    """Read a duration, or a bare number of `unit` seconds."""
    cell = cell.replace(",", ".")
    return float(cell) * unit if re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]*)?", cell) else parse_span(cell)
