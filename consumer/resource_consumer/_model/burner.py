"""A server in virtual time. It uses exactly what it is due, and remembers enough to be sampled late."""

from collections.abc import Mapping
from typing import NamedTuple

from .._load import CPU, MEMORY
from .._units import MAX_AMOUNT, MAX_MEMORY, MIB
from .._wire.answers import CpuReading, MemoryReading, Reading
from .sampling import Usage

IDLE_CPU = 1
IDLE_MEMORY = 24 * MIB


class _Span(NamedTuple):
    """From `start` until the levels change. The two integrals are in millicore-seconds, up to `start`."""

    start: float
    levels: Mapping[str, float]
    cpu: float
    memory: float
    used: float
    asked: float


class Burner:
    __slots__ = ("_born", "_memory_limit", "_remembers", "_spans", "ceilings")

    def __init__(self, born: float, limits: Mapping[str, int], remembers: float) -> None:
        self._born = born
        self._remembers = remembers
        self._memory_limit = limit = limits.get(MEMORY, MAX_MEMORY)
        self.ceilings = {CPU: limits.get(CPU, MAX_AMOUNT), MEMORY: max(0, limit - max(limit // 50, 8 * MIB))}
        self._spans: tuple[_Span, ...] = (_Span(born, {}, IDLE_CPU, IDLE_MEMORY, 0.0, 0.0),)

    def hold(self, now: float, levels: Mapping[str, float]) -> bool:
        """Replace the levels, and say whether that changed them."""
        spans = self._spans
        last = spans[-1]
        if levels == last.levels:
            return False
        while len(spans) > 1 and spans[1].start < now - self._remembers:
            spans = spans[1:]
        elapsed = now - last.start
        span = _Span(
            now,
            levels,
            max(IDLE_CPU, min(levels.get(CPU, 0), self.ceilings[CPU])),
            max(IDLE_MEMORY, min(levels.get(MEMORY, 0), self.ceilings[MEMORY])),
            last.used + last.cpu * elapsed,
            last.asked + last.levels.get(CPU, 0) * elapsed,
        )
        self._spans = (*spans, span)
        return True

    def usage(self, time: float) -> Usage:
        for span in reversed(self._spans):
            if span.start <= time:
                break
        return Usage(span.used + span.cpu * (time - span.start), span.memory, span.levels)

    def reading(self, now: float) -> Reading:
        span, uptime = self._spans[-1], now - self._born
        used = span.used + span.cpu * (now - span.start)
        asked = span.asked + span.levels.get(CPU, 0) * (now - span.start)
        level = span.levels.get(MEMORY, 0)
        return Reading(
            "model",
            uptime,
            CpuReading(used / 1000, asked / 1000, IDLE_CPU * uptime / 1000, self.ceilings[CPU]),
            MemoryReading(span.memory, level, IDLE_MEMORY, self._memory_limit, self.ceilings[MEMORY]),
            {key.partition(":")[2]: value for key, value in span.levels.items() if key not in (CPU, MEMORY)},
        )
