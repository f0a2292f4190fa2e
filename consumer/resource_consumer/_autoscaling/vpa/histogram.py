"""The recommender's histogram: buckets that grow by 5%, and weights that halve each day."""

import copy
import math
from bisect import bisect_left
from itertools import accumulate

DAY = 86400.0
_RATIO = 1.05
_BUCKETS = 176
_GROWTH = _RATIO - 1
_LOG_RATIO = math.log(_RATIO)
_PERCENTILES = 0.5, 0.9, 0.95
_MARGIN = 0.15


class Histogram:
    """Amounts are whole millicores or bytes. `unit` is how many of those make 1 for the recommender's floats."""

    def __init__(self, first_width: float, unit: int) -> None:
        self._first_width = first_width
        self._unit = unit
        ends = (first_width * (_RATIO ** min(n + 1, _BUCKETS - 1) - 1) / _GROWTH for n in range(_BUCKETS))
        amounts = (int(end * unit) for end in ends)
        self._estimates = [amount + int(amount * _MARGIN) for amount in amounts]
        self._weights: list[float] = []
        self._known: list[int] | None = None

    def fork(self) -> "Histogram":
        twin = copy.copy(self)
        twin._weights = self._weights[:]
        return twin

    def add(self, amount: int, weight: float, time: float) -> None:
        """Add a sample. A negative weight takes back what was added for the same time."""
        bucket = min(int(math.log(amount / self._unit * _GROWTH / self._first_width + 1) / _LOG_RATIO), _BUCKETS - 1)
        weights = self._weights
        self._known = None
        if bucket >= len(weights):
            weights += [0.0] * (bucket + 1 - len(weights))
        change = weight * 2 ** (time / DAY)
        left = weights[bucket] + change
        weights[bucket] = left if left > -change * 1e-9 else 0.0

    def estimates(self) -> list[int]:
        """Return the lower bound, the target and the upper bound: where a percentile's bucket ends, plus a margin."""
        if self._known is None:
            sums = [*accumulate(self._weights)] or [0.0]
            self._known = [self._estimates[bisect_left(sums, p * sums[-1])] if sums[-1] else 0 for p in _PERCENTILES]
        return self._known
