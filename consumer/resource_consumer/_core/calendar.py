"""The dates of a run that replays a trace with dates."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from .events import Notice
from .units import format_elapsed

# A record has a trace's dates and its speed only in these two notices.
_DATES = re.compile(r"[\d,]+ samples [^:]+: (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) to [-\d]+ [:\d]+(?: ([-+\w/]{1,64}))?")
_OTHER_SPEED = re.compile(r": it plays at \S+ times its speed")
_SAME_CLOCK = 60.0  # seconds. A step begins on a tick, so a trace that continues another may begin a little late


class Calendar:
    """Turns a run's times into its trace's dates.

    A run has no dates if its traces disagree, as a repeated one does with itself, or if one plays at another speed.
    """

    def __init__(self) -> None:
        self._origin: float | None = None  # the run's time 0, in seconds since 1970
        self._zone: tzinfo | None = None  # None if the trace names none
        self._is_ambiguous = False

    def add(self, notice: Notice) -> None:
        if notice.warning:
            if _OTHER_SPEED.search(notice.message):
                self._is_ambiguous = True
        elif found := _DATES.fullmatch(notice.message):
            with suppress(KeyError, ValueError, OSError):  # a record may name a zone that this machine lacks
                zone = ZoneInfo(found[2]) if found[2] not in (None, "UTC") else UTC
                start = datetime.fromisoformat(found[1]).replace(tzinfo=zone)
                self._add_trace(start.timestamp() - notice.t, zone if found[2] else None)

    def _add_trace(self, origin: float, zone: tzinfo | None) -> None:
        if self._origin is None:
            self._origin = origin
            self._zone = zone
        elif abs(origin - self._origin) > _SAME_CLOCK:
            self._is_ambiguous = True

    @property
    def has_dates(self) -> bool:
        # Outside these years, a time of the run could be beyond what `datetime` holds.
        return self._origin is not None and -1e6 < self._origin < 1e11 and not self._is_ambiguous

    @property
    def zone_name(self) -> str:
        return str(self._zone) if self._zone else ""

    def wall_clock(self, t: float) -> datetime:
        """Give what a clock in the trace's zone showed at the run's time `t`."""
        assert self._origin is not None
        return datetime.fromtimestamp(round(self._origin + t, 3), self._zone or UTC).replace(tzinfo=None)

    def format_time(self, t: float) -> str:
        """Give the date and the time of day or, without dates, the time since the run began."""
        return f"{self.wall_clock(round(t)):%Y-%m-%d %H:%M:%S}" if self.has_dates else format_elapsed(t)

    def format_with_zone(self, t: float) -> str:
        """Give the time for a sentence that may be read by itself."""
        return f"{self.format_time(t)} {self.zone_name}".rstrip() if self.has_dates else format_elapsed(t)
