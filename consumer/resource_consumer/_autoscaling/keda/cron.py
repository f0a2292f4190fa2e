"""The window of a cron trigger."""

import math
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ..._errors import ConfigError

_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat"
_FIELD = re.compile(rf"(?:[-0-9*?/,]|{_NAMES})+", re.IGNORECASE)


class CronWindow:
    def __init__(self, start: str, end: str, timezone: str) -> None:
        try:
            self._zone = ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ConfigError(f"{timezone!r} is not a time zone: write one such as Europe/Berlin or UTC") from None
        if start == end:
            raise ConfigError("its `start` and `end` are the same: make them differ")
        self._schedules = _schedule(start), _schedule(end)
        # The last answer, and the span of time for which it holds.
        self._is_open = False
        self._since = math.inf
        self._until = math.inf

    def is_open(self, time: float) -> bool:
        """Tell whether `time`, in seconds since 1970, is inside. KEDA goes by whether a start or an end comes next."""
        if not self._since <= time < self._until:
            moment = datetime.fromtimestamp(time, self._zone)
            upcoming = (next(CronSim(schedule, moment), None) for schedule in self._schedules)
            start, end = (each.timestamp() if each else math.inf for each in upcoming)
            self._is_open = end <= start
            self._since = time
            self._until = min(start, end)
        return self._is_open

    def next_change(self, time: float) -> float:
        """Give when `is_open` may next change, in seconds since 1970."""
        self.is_open(time)
        return self._until


def _schedule(text: str) -> str:
    """Translate KEDA's dialect to cronsim's. With a field for seconds, cronsim treats a clock change as KEDA does."""
    fields = text.replace("?", "*").split()
    try:
        if len(fields) != 5 or not all(map(_FIELD.fullmatch, fields)) or re.search(r"(?<![/0-9])7", fields[4]):
            raise CronSimError
        # A day with a step is a restriction like any other, and the week ends on day 6.
        day = fields[2].replace("*/", "1-31/")
        weekday = re.sub(r"(?<![-0-9])([0-6])/", r"\1-6/", fields[4])
        schedule = " ".join(["0", *fields[:2], day, fields[3], weekday.replace("*/", "0-6/")])
        CronSim(schedule, datetime(2000, 1, 1))
    except CronSimError:
        raise ConfigError(
            f"KEDA cannot read the schedule {text!r}: write five fields, such as '0 8 * * 1-5', with Sunday as 0"
        ) from None
    return schedule
