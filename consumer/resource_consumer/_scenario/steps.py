"""Steps as they are run: every level spelt out, and a pure function of the time since the step's first tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.solver import load_for
from .._core.load import CPU, MEMORY, Load, label
from .._errors import ConfigError
from .expectation import Expectation


@dataclass(frozen=True, slots=True)
class ForReplicas:
    """A level that is worked out once the HPA is known."""

    count: int
    coming_from: int | None


Level: TypeAlias = float | ForReplicas


@dataclass(frozen=True, slots=True)
class Shape:
    """A straight line over the step's duration. A level has the same value at both ends."""

    start: Level
    end: Level

    def at(self, progress: float) -> float:
        assert not isinstance(self.start, ForReplicas)
        assert not isinstance(self.end, ForReplicas)
        return self.end if progress >= 1 else self.start + (self.end - self.start) * progress


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    shapes: Mapping[str, Shape]
    duration: float
    per_replica: bool = False
    allow: frozenset[str] = frozenset()
    expect: Expectation | None = None
    container: str = ""
    failing: frozenset[str] = frozenset()

    def levels_at(self, elapsed: float) -> dict[str, float]:
        progress = elapsed / self.duration if self.duration else 1.0
        levels: dict[str, float] = {
            resource: round(shape.at(progress), None if resource in (CPU, MEMORY) else 3)
            for resource, shape in self.shapes.items()
        }
        # Even a step with no load has to show that its replicas are idle.
        return levels or {CPU: 0}

    def load_at(self, elapsed: float) -> Load:
        return Load(self.levels_at(elapsed), self.per_replica, "oom" in self.allow, self.container, self.failing)


@dataclass(frozen=True, slots=True)
class Remark:
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Script:
    """`source` is the scenario that the steps came from, for the record. `remarks` say how its manifest was read."""

    steps: Sequence[Step]
    name: str = ""
    source: dict[str, Any] | None = None
    remarks: Sequence[Remark] = ()

    def resolve(self, autoscaler: Hpa | None) -> list[Step]:
        """The steps with an amount in place of every `{replicas: N}`."""
        solved: dict[tuple[str, ForReplicas], float] = {}

        def amount(resource: str, level: Level) -> float:
            if not isinstance(level, ForReplicas):
                return level
            if autoscaler is None:
                raise ConfigError(
                    f"{label(resource)}: {{replicas: {level.count}}} needs an HPA: add `hpa`, or give an amount"
                )
            if (resource, level) not in solved:
                solved[resource, level] = load_for(autoscaler, resource, level.count, level.coming_from)
            return solved[resource, level]

        return [
            replace(
                step, shapes={key: Shape(amount(key, s.start), amount(key, s.end)) for key, s in step.shapes.items()}
            )
            for step in self.steps
        ]
