"""A server in virtual time. It uses exactly what it is due, and remembers enough to be sampled late."""

from collections.abc import Mapping
from dataclasses import dataclass

from .._core.answers import CpuReading, MemoryReading, Reading
from .._core.load import CPU, MEMORY
from .._core.units import MAX_AMOUNT, MAX_MEMORY, MIB
from .sampling import Usage

IDLE_CPU = 1
IDLE_MEMORY = 24 * MIB


@dataclass(slots=True)
class _Span:
    """From `start` until the levels change. The two integrals are in millicore-seconds, up to `start`."""

    start: float
    levels: Mapping[str, float]
    cpu: float
    memory: float
    used: float
    asked: float


@dataclass(slots=True)
class ModelledServer:
    born: float
    remembers: float
    memory_limit: int
    ceilings: Mapping[str, int]
    spans: tuple[_Span, ...]

    @classmethod
    def start(cls, now: float, limits: Mapping[str, int], remembers: float) -> "ModelledServer":
        limit = limits.get(MEMORY, MAX_MEMORY)
        ceilings = {CPU: limits.get(CPU, MAX_AMOUNT), MEMORY: max(0, limit - max(limit // 50, 8 * MIB))}
        return cls(now, remembers, limit, ceilings, (_Span(now, {}, IDLE_CPU, IDLE_MEMORY, 0.0, 0.0),))

    def fork(self) -> "ModelledServer":
        return ModelledServer(self.born, self.remembers, self.memory_limit, self.ceilings, self.spans)

    def hold(self, now: float, levels: Mapping[str, float]) -> bool:
        """Replace the levels, and say whether that changed them."""
        spans = self.spans
        last = spans[-1]
        if levels == last.levels:
            return False
        while len(spans) > 1 and spans[1].start < now - self.remembers:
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
        self.spans = (*spans, span)
        return True

    def usage(self, time: float) -> Usage:
        for span in reversed(self.spans):
            if span.start <= time:
                break
        return Usage(span.used + span.cpu * (time - span.start), span.memory, span.levels)

    def reading(self, now: float) -> Reading:
        span, uptime = self.spans[-1], now - self.born
        used = span.used + span.cpu * (now - span.start)
        asked = span.asked + span.levels.get(CPU, 0) * (now - span.start)
        level = span.levels.get(MEMORY, 0)
        return Reading(
            "model",
            uptime,
            CpuReading(used / 1000, asked / 1000, IDLE_CPU * uptime / 1000, self.ceilings[CPU]),
            MemoryReading(span.memory, level, IDLE_MEMORY, self.memory_limit, self.ceilings[MEMORY]),
            {key.partition(":")[2]: value for key, value in span.levels.items() if key not in (CPU, MEMORY)},
        )
