"""The times of a table's rows, in whichever way the first of them is written."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from .._errors import ConfigError
from .options import TraceOptions
from .series import Export, Floats, floats, usual_step
from .times import Dates, TimesOfDay, epoch_seconds, has_date, is_time, read_epoch, read_offset
from .zones import in_zone

_UNITS = {"ms|millis": ("milliseconds", 0.001), "min|minutes?": ("minutes", 60), "h|hours?": ("hours", 3600)}
_DATE_AND_HOUR = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([01][0-9]|2[0-3])")
_SPREADSHEET_DAYS = (32_000, 73_000)  # 1990 to 2100


class TimeColumn:
    """`cells` gives the whole column anew."""

    def __init__(self, name: str, cells: Callable[[], Iterable[str]], options: TraceOptions) -> None:
        self._name, self._options, self._dates = name, options, Dates(cells, options)
        self._cells = cells
        self._times, self._dated, self._bare_unit = floats(), True, ""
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
            return self._dates.read if self._dated else TimesOfDay().read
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
        self._dated, self._bare_unit = False, unit if number else ""
        return partial(read_offset, unit=seconds)

    def _are_dates_with_an_hour(self) -> bool:
        """Such as 2026030410, which is also a second of the year 2034."""
        return all(_DATE_AND_HOUR.fullmatch(cell) for cell in islice(self._cells(), 100))

    def finish(self, export: Export, *, may_repeat: bool) -> Floats:
        """Every row's time. Also tells `export` what kind they are."""
        times, zone, (early, late) = self._times, self._options.timezone, _SPREADSHEET_DAYS
        if self._bare_unit and early < times[0] < late and usual_step(times) <= 1:
            raise ConfigError(
                f"times such as {times[0]:g} may be a spreadsheet's count of days: "
                "format them as dates, or count seconds from 0"
            )
        export.remarks += [f"the numbers under {self._name!r} are read as {self._bare_unit}"] * bool(self._bare_unit)
        if self._may_be_minutes:
            export.warnings.append(
                f"the times under {self._name!r} are read as hours and minutes: "
                "if they are minutes and seconds, write them with the hour, as 00:01:30"
            )
        export.dated, export.zoneless = self._dated, self._dates.zoneless and not zone
        return in_zone(times, zone, may_repeat=may_repeat) if zone and self._dates.zoneless else times
