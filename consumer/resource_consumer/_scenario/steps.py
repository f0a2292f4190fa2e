"""Steps as they are run: every level spelt out, and a pure function of the time since the step's first tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._load import CPU, MEMORY, Load


@dataclass(frozen=True, slots=True)
class Shape:
    """A straight line over the step's duration. A level has the same value at both ends."""

    start: float
    end: float

    def at(self, progress: float) -> float:
        return self.end if progress >= 1 else self.start + (self.end - self.start) * progress


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    shapes: Mapping[str, Shape]
    duration: float
    per_replica: bool = False
    allow: frozenset[str] = frozenset()

    def load_at(self, elapsed: float) -> Load:
        progress = elapsed / self.duration if self.duration else 1.0
        levels = {
            resource: round(shape.at(progress), None if resource in (CPU, MEMORY) else 3)
            for resource, shape in self.shapes.items()
        }
        # Even a step with no load has to show that its replicas are idle.
        return Load(levels or {CPU: 0}, per_replica=self.per_replica, allow_oom="oom" in self.allow)


@dataclass(frozen=True, slots=True)
class Script:
    """`source` is the scenario that the steps came from, for the record."""

    steps: Sequence[Step]
    name: str = ""
    source: dict[str, Any] | None = None
