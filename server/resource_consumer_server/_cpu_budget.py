"""How much to burn in the next slice. Pure: times and CPU readings are arguments, in seconds; rates are in cores.

The balance is CPU time due less CPU time measured, whoever spent it. Each slice burns the balance plus what falls due
during the slice, so overhead, late wake-ups and overshoot are all corrected in the next one.
"""

import math
from typing import NamedTuple

# Both bounds on the balance are in seconds' worth of the rate.
CATCH_UP_SECONDS = 0.04  # so making up for a stall adds at most 4% to a one-second window
PAYBACK_SECONDS = 0.5  # so burning resumes at most this long after a burst of overhead

# Usage runs ahead of the level by up to one burn, which is the error of any window's reading. But a wake-up costs
# tens of microseconds, so small levels need long slices. All are well under the usual CFS period of 100 ms.
_BURN_SECONDS = 0.0005
_SHORTEST_SLICE = 0.004
_LONGEST_SLICE = 0.04
_LONGEST_REST = 0.25
_THREAD_DUTY = 0.9  # another thread joins before one is flat out, which leaves room to catch up


class Slice(NamedTuple):
    seconds: float
    threads: int
    burn_per_thread: float


class CpuBudget:
    def __init__(self) -> None:
        self._rate = 0.0
        self._balance = 0.0
        self._now = 0.0
        self._used = 0.0

    def next_slice(self, now: float, used: float, rate: float, cores: int) -> Slice:
        """Account for the time since the last call, and plan for `rate` from now on. At rate 0 the slice is endless."""
        if self._rate:  # what was used while nothing was asked for is not owed to anyone
            self._balance += self._rate * (now - self._now) - (used - self._used)
        # What an old level left unsettled must not show in the new one's windows.
        most_owed = rate * CATCH_UP_SECONDS if rate == self._rate else 0.0
        most_overspent = min(rate, self._rate) * PAYBACK_SECONDS
        self._balance = min(max(self._balance, -most_overspent), most_owed)
        self._rate, self._now, self._used = rate, now, used
        if not rate:
            return Slice(math.inf, 1, 0.0)

        threads = min(cores, math.ceil(rate / _THREAD_DUTY))
        # Every thread needs the interpreter lock a few times a slice, so more threads get longer slices.
        seconds = min(max(_BURN_SECONDS / rate, _SHORTEST_SLICE * math.sqrt(threads)), _LONGEST_SLICE)
        burn = self._balance + rate * seconds
        if burn <= 0:  # waking only to find nothing due would add to the overhead being paid back
            return Slice(min(-self._balance / rate, _LONGEST_REST), 1, 0.0)
        return Slice(seconds, threads, burn / threads)
