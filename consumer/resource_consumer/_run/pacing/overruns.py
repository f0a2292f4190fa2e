"""Whether the driver keeps up with its own period, and which period it would keep up with."""

from collections import deque
from itertools import pairwise
from statistics import median

from ..._core.units import format_duration

_TICKS_REMEMBERED = 20
_TIMES_BEHIND = 3  # fewer may be a stall, which no period mends
_ROOM = 3  # a tick that is cut short costs less than a whole one, and a busy host varies
_PERIODS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)


class Overruns:
    def __init__(self, period: float) -> None:
        self._period = period
        self._sent: deque[float] = deque(maxlen=_TICKS_REMEMBERED)
        self._behind: deque[float] = deque(maxlen=_TIMES_BEHIND)

    def note_tick(self, now: float) -> None:
        self._sent.append(now)

    def note_behind(self, sent: float) -> None:
        """Note that the tick of this time came after missed ones, or that its replies were not read in time."""
        if sent not in self._behind:
            self._behind.append(sent)

    @property
    def is_lasting(self) -> bool:
        return len(self._behind) == _TIMES_BEHIND and min(self._behind) >= self._sent[0]

    @property
    def advice(self) -> str:
        # A driver that is behind sends as fast as it can, so the time between its ticks is what one costs.
        cost = median([later - earlier for earlier, later in pairwise(self._sent)] or [0])
        enough = next((each for each in _PERIODS if each >= _ROOM * max(cost, self._period)), _PERIODS[-1])
        return f"use a period of {format_duration(enough)} or more, or give the driver more CPU"
