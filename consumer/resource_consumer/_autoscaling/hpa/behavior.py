"""How fast the count may move in one direction: `behavior` with the API server's defaults, and the changes so far."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.units import TIME_ROUNDING
from .spec import ScalingRules

UP, DOWN = 1, -1


def is_recent(time: float, now: float, window: float) -> bool:
    """Something exactly one window old is out. Real syncs are always a little more than their period apart."""
    return now - time < window - TIME_ROUNDING


class Window:
    """The highest count that was proposed in the last `seconds`, or with the direction DOWN the lowest."""

    def __init__(self, seconds: float, direction: int) -> None:
        self._seconds, self._direction = seconds, direction
        self._proposals: deque[tuple[float, int]] = deque()  # those that no later one outdoes

    def add(self, now: float, count: int) -> int:
        proposals = self._proposals
        while proposals and (count - proposals[-1][1]) * self._direction >= 0:
            proposals.pop()
        while proposals and not is_recent(proposals[0][0], now, self._seconds):
            proposals.popleft()
        proposals.append((now, count))
        return proposals[0][1]

    def next_expiry(self, now: float) -> float:
        return self._proposals[0][0] + self._seconds if self._proposals and self._proposals[0][0] < now else math.inf

    def copy(self) -> "Window":
        twin = Window(self._seconds, self._direction)
        twin._proposals = self._proposals.copy()
        return twin


class Policy(NamedTuple):
    type: str
    value: int
    period: int


class Change(NamedTuple):
    time: float
    pods: int  # negative for a scale-down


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

    def furthest(self, now: float, current: int, changes: tuple[Change, ...]) -> int:
        """The count that the policies allow now. `changes` are those of both directions."""
        if self.select == "Disabled":
            return current
        steps = [
            (self._allowed_by(policy, now, current, changes) - current) * self.direction for policy in self.policies
        ]
        return current + self.direction * max(0, min(steps) if self.select == "Min" else max(steps))

    def _allowed_by(self, policy: Policy, now: float, current: int, changes: tuple[Change, ...]) -> int:
        at_start = current - sum(change.pods for change in changes if is_recent(change.time, now, policy.period))
        if policy.type == "Pods":
            return at_start + self.direction * policy.value
        exact = at_start * (1 + self.direction * policy.value / 100)
        return math.ceil(exact) if self.direction == UP else math.trunc(exact)

    def remember(self, changes: tuple[Change, ...], new: Change) -> tuple[Change, ...]:
        """The controller writes over the last of this direction's changes that its own policies are done with.

        That can be seen from outside: a longer period of the other direction would still have counted it.
        """
        longest = max(policy.period for policy in self.policies)
        for index in reversed(range(len(changes))):
            old = changes[index]
            if old.pods * self.direction > 0 and not is_recent(old.time, new.time, longest):
                return (*changes[:index], new, *changes[index + 1 :])
        return (*changes, new)
