"""Counts the CPU that the server spent on starting as the first part of its load. Pure: times are arguments.

A sample that takes in the start then reads no more than the level. Otherwise a VPA would size the pod by it.
"""

import math

_STILL_BURNED = 5  # millicores: the server's overhead has to fit into what it steers on


class StartupCredit:
    def __init__(self, seconds: float, now: float) -> None:
        self._left = seconds
        self._since = now
        self._counted = 0.0
        self._rate = 0.0
        self._has_had_load = False

    def seconds(self, now: float) -> float:
        """Give the CPU time of the start that has been counted as load so far."""
        return self._counted + min(self._left, self._rate * (now - self._since))

    @property
    def runs_out_at(self) -> float:
        return self._since + self._left / self._rate if self._rate else math.inf

    def level_to_burn(self, now: float, millicores: int) -> int:
        if not (millicores or self._has_had_load):
            return 0
        counted = self.seconds(now)
        # The idle time before the first load has made up for some of it already.
        made_up = counted - self._counted if self._has_had_load else millicores / 1000 * (now - self._since)
        self._left = max(0.0, self._left - made_up)
        self._counted = counted
        self._since = now
        self._has_had_load = True
        burned = min(millicores, _STILL_BURNED) if self._left > 1e-6 else millicores
        self._rate = (millicores - burned) / 1000
        return burned
