"""Percentiles of many durations, in bounded memory."""

from math import ceil

from ddsketch import DDSketch


class Percentiles:
    """Of durations in seconds, to three significant digits. The maximum is exact."""

    def __init__(self) -> None:
        self._sketch = DDSketch(relative_accuracy=0.0005)
        self._max = 0.0

    def add(self, seconds: float) -> None:
        ms = round(min(max(0.0, seconds), 3600) * 1000, 3)  # the sketch grows with the range: 1 µs to 1 h
        self._sketch.add(ms)
        self._max = max(self._max, ms)

    def __bool__(self) -> bool:
        return bool(self._sketch.count)

    def __str__(self) -> str:
        return f"median {self._at(50):.2f}ms, p99 {self._at(99):.2f}ms, max {self._max:.2f}ms"

    def _at(self, percent: int) -> float:
        """Go by nearest rank. The sketch's own rank rounds down, so a short run's p99 would miss its worst value."""
        rank = ceil(self._sketch.count * percent / 100) - 0.5
        last = self._sketch.count - 1
        return min(self._sketch.get_quantile_value(rank / last) or 0.0, self._max) if 0 < rank < last else self._max
