"""How one load moves during a step: a pure function of how far the step has come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias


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

    @property
    def is_level(self) -> bool:
        return self.start == self.end

    def resolved(self, amount: Callable[[Level], float]) -> "Shape":
        return Shape(amount(self.start), amount(self.end))

    def scaled(self, factor: float) -> "Shape":
        return Shape(self.at(0) * factor, self.at(1) * factor)
