"""A server in virtual time. It uses exactly what it is due."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from resource_consumer._core.answers import CpuReading, MemoryReading, Reading
from resource_consumer._core.load import CPU, MEMORY
from resource_consumer._core.units import MAX_MEMORY
from resource_consumer._simulation.engine.usage import IDLE_CPU, ceiling
from resource_consumer._workload.template import IDLE_MEMORY


@dataclass(slots=True)
class _Span:
    """From `start` until the levels change. The integrals are in millicore-seconds, up to `start`."""

    start: float
    levels: Mapping[str, float]
    cpu: float
    memory: float
    used: float
    asked: float
    own_cpu: float = 0.0  # baseline and start-up
    own_memory: float = 0.0
    own: float = 0.0  # the integral of `own_cpu`


@dataclass(slots=True)
class ModelledServer:
    born: float
    remembers: float
    memory_limit: int
    ceilings: Mapping[str, int]
    spans: tuple[_Span, ...]
    baseline: Mapping[str, int] = field(default_factory=dict)
    startup: Mapping[str, int] = field(default_factory=dict)  # empty once that is over

    @classmethod
    def start(cls, now: float, limits: Mapping[str, int], remembers: float) -> "ModelledServer":
        return cls(
            now,
            remembers,
            limits.get(MEMORY, MAX_MEMORY),
            {resource: ceiling(resource, limits.get(resource)) for resource in (CPU, MEMORY)},
            (_Span(now, {}, IDLE_CPU, IDLE_MEMORY, 0.0, 0.0),),
        )

    def imitate(self, now: float, baseline: Mapping[str, int], startup: Mapping[str, int]) -> None:
        self.baseline, self.startup = baseline, startup
        self._begin_span(now, self.spans[-1].levels)

    def hold(self, now: float, levels: Mapping[str, float]) -> bool:
        """Replace the levels, and say whether that changed them."""
        if levels == self.spans[-1].levels:
            return False
        self._begin_span(now, levels)
        return True

    def _begin_span(self, now: float, levels: Mapping[str, float]) -> None:
        spans = self.spans
        while len(spans) > 1 and spans[1].start < now - self.remembers:
            spans = spans[1:]
        last, cpu, memory = spans[-1], levels.get(CPU, 0), levels.get(MEMORY, 0)
        elapsed, imitates = now - last.start, self.baseline or self.startup
        own_cpu, own_memory = (self._own(CPU, cpu), self._own(MEMORY, memory)) if imitates else (0, 0)
        span = _Span(
            now,
            levels,
            max(IDLE_CPU, min(cpu + own_cpu, self.ceilings[CPU])),
            max(IDLE_MEMORY, min(memory + own_memory, self.ceilings[MEMORY])),
            last.used + last.cpu * elapsed,
            last.asked + last.levels.get(CPU, 0) * elapsed,
            own_cpu,
            own_memory,
            last.own + last.own_cpu * elapsed,
        )
        self.spans = (*spans, span)

    def _own(self, resource: str, share: float) -> float:
        """Start-up takes only the room that is left under the limit."""
        baseline = self.baseline.get(resource, 0)
        return baseline + min(self.startup.get(resource, 0), max(0, self.ceilings[resource] - baseline - share))

    def reading(self, now: float) -> Reading:
        span, uptime = self.spans[-1], now - self.born
        used = span.used + span.cpu * (now - span.start)
        asked = span.asked + span.levels.get(CPU, 0) * (now - span.start)
        level, own = span.levels.get(MEMORY, 0) + span.own_memory, span.own + span.own_cpu * (now - span.start)
        return Reading(
            "model",
            uptime,
            CpuReading(used / 1000, (asked + own) / 1000, IDLE_CPU * uptime / 1000, self.ceilings[CPU], 0, own / 1000),
            MemoryReading(
                span.memory, level, IDLE_MEMORY, self.memory_limit, self.ceilings[MEMORY], 0, span.own_memory, False
            ),
            {key.partition(":")[2]: value for key, value in span.levels.items() if key not in (CPU, MEMORY)},
        )
