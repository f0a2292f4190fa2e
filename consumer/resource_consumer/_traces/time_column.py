"""The times of a table's rows, in whichever way the first of them is written."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from operator import gt, lt, sub

from .._errors import ConfigError
from .options import DAY, TraceOptions
from .series import Export, Floats, count_pairs, floats, usual_step
from .times import Dates, epoch_seconds, has_date, is_time, over_midnight, read_epoch, read_offset, time_of_day
from .zones import in_zone

_UNITS = {"ms|millis": ("milliseconds", 0.001), "min|minutes?": ("minutes", 60), "h|hours?": ("hours", 3600)}
_DATE_AND_HOUR = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([01][0-9]|2[0-3])")
_SPREADSHEET_DAYS = (32_000, 73_000)  # 1990 to 2100


class TimeColumn:
    """Reads a table's times, row by row. `cells` gives the whole column anew."""

    def __init__(self, name: str, cells: Callable[[], Iterable[str]], options: TraceOptions) -> None:
        self._name = name
        self._options = options
        self._dates = Dates(cells, options)
        self._cells = cells
        self._times = floats()
        self._dated = True
        self._bare_unit = ""  # in which the times are read, if they are bare numbers
        self._read: Callable[[str], float] | None = None
        self._last: str | None = None
        self._may_be_minutes = False

    def add(self, cell: str) -> None:
        self._read = self._read or self._reader(cell)
        self._times.append(self._times[-1] if cell == self._last else self._read(cell))
        self._last = cell

    def _reader(self, cell: str) -> Callable[[str], float]:
        if is_time(cell):
            self._dated = has_date(cell)
            self._may_be_minutes = bool(re.fullmatch(r"00?:[0-9]{2}", cell))
            return self._dates.read if self._dated else time_of_day
        if self._are_dates_with_an_hour():
            return lambda cell: self._dates.read(f"{cell[:8]}T{cell[8:]}")
        number = re.fullmatch(r"[0-9]+([.,][0-9]+)?([eE]\+?[0-9]{1,2})?", cell)
        if number and epoch_seconds(float(cell.replace(",", "."))):
            return read_epoch
        if re.fullmatch(r"(19|20)[0-9]{6}([0-9]{4}|[0-9]{6})?", cell):
            return self._dates.read
        words = re.split("[^a-z]+", self._name.lower())
        named = (unit for names, unit in _UNITS.items() if any(re.fullmatch(names, word) for word in words))
        unit, seconds = next(named, ("seconds", 1))
        self._dated = False
        self._bare_unit = unit if number else ""
        return partial(read_offset, unit=seconds)

    def _are_dates_with_an_hour(self) -> bool:
        """Tell whether the cells are such as 2026030410, which is also a second of the year 2034."""
        return all(_DATE_AND_HOUR.fullmatch(cell) for cell in islice(self._cells(), 100))

    def finish(self, export: Export, *, may_repeat: bool, in_blocks: bool) -> Floats:
        """Return every row's time, and tell `export` what kind they are. `in_blocks`: one series follows another."""
        times = self._times
        zone = self._options.timezone
        early, late = _SPREADSHEET_DAYS
        if self._bare_unit and early < times[0] < late and usual_step(times) <= 1:
            raise ConfigError(
                f"times such as {times[0]:g} may be a spreadsheet's count of days: "
                "format them as dates, or count seconds from 0"
            )
        if self._bare_unit:
            export.remarks.append(f"the numbers under {self._name!r} are read as {self._bare_unit}")
        if self._read is time_of_day or (self._bare_unit == "hours" and max(times) < DAY):
            running = over_midnight(times)
            is_sorted = not (count_pairs(lt, running) and count_pairs(gt, running))
            if is_sorted and not in_blocks:
                times = running
            elif running != times and not self._bare_unit:
                raise ConfigError("its times have no dates and go back, so their days are not known: add the dates")
        if self._may_be_minutes:
            export.warnings.append(
                f"the times under {self._name!r} are read as hours and minutes: "
                "if they are minutes and seconds, write them with the hour, as 00:01:30"
            )
        export.dated = self._dated
        export.zoneless = self._dates.zoneless and not zone
        if self._options.step:
            times = self._by_step(times, self._options.step)
        return in_zone(times, zone, may_repeat=may_repeat) if zone and self._dates.zoneless else times

    def _by_step(self, times: Floats, step: float) -> Floats:
        """Space the rows evenly, where the column is too coarse to tell them apart and agrees with that."""
        coarse = usual_step(sorted({*times})) or math.inf
        even = floats(times[0] + row * step for row in range(len(times)))
        offsets = floats(map(sub, even, times))
        if count_pairs(lt, times) == len(times) - 1:
            raise ConfigError(f"it has times of its own, under {self._name!r}: drop `step`")
        if max(offsets) - min(offsets) >= coarse:
            raise ConfigError(f"it has times of its own, under {self._name!r}, that do not fit: change `step`")
        return even
