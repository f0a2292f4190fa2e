"""The dates of a run that replays a trace with dates."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .events import TraceDated
from .units import format_elapsed

_SAME_CLOCK = 60.0  # seconds. A step begins on a tick, so a trace that continues another may begin a little late


class TraceDate(NamedTuple):
    """When a trace begins, in seconds since 1970. `zone` is empty if the trace names none."""

    seconds: float
    zone: str


class Calendar:
    """Turns a run's times into its trace's dates.

    A run has no dates if its traces disagree, as a repeated one does with itself.
    """

    def __init__(self) -> None:
        self._origin: float | None = None  # the run's time 0, in seconds since 1970
        self._zone: tzinfo | None = None  # None if the trace names none
        self._is_ambiguous = False

    def add(self, event: TraceDated) -> None:
        origin = event.date - event.t
        if event.zone in ("", "UTC"):
            self._add_trace(origin, UTC if event.zone else None)
            return
        with suppress(KeyError, ValueError, OSError):  # a record may name a zone that this machine lacks
            self._add_trace(origin, ZoneInfo(event.zone))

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
