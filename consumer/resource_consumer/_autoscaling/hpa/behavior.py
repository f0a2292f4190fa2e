"""`behavior` with the API server's defaults filled in."""

from dataclasses import dataclass
from typing import NamedTuple

from .spec import ScalingRules

UP = 1
DOWN = -1


class Policy(NamedTuple):
    type: str
    value: int
    period: int


_DEFAULT_POLICIES = {
    UP: (Policy("Pods", 4, 15), Policy("Percent", 100, 15)),
    DOWN: (Policy("Percent", 100, 15),),
}


@dataclass(frozen=True, slots=True)
class Rules:
    direction: int
    window: float
    select: str
    policies: tuple[Policy, ...]

    @classmethod
    def of(cls, direction: int, given: ScalingRules | None, default_window: float) -> "Rules":
        given = given or ScalingRules()
        window = default_window if given.stabilization_window_seconds is None else given.stabilization_window_seconds
        policies = tuple(Policy(each.type, each.value, each.period_seconds) for each in given.policies or ())
        return cls(direction, window, given.select_policy or "Max", policies or _DEFAULT_POLICIES[direction])
