"""Tick k is due at k x period. Nothing here reads a clock or remembers a wake-up, so nothing can drift."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Grid:
    period: float

    def due(self, tick: int) -> float:
        return tick * self.period

    def seconds_to_next(self, now: float) -> float:
        return -now % self.period

    def first_possible(self, tick: int, now: float) -> int:
        """Give the first tick from `tick` on that can still go out.

        One that is over half a period late is given up: sending it would crowd the next.
        """
        return max(tick, math.ceil(now / self.period - 0.5))
