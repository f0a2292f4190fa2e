"""How a workload's controller gets from the pods that it has to the ones that it should have."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from .._core.compilable import compilable


class Member(Protocol):
    outdated: bool  # a rollout is to replace it
    available_at: float  # when it has been ready for `minReadySeconds`


_Pod = TypeVar("_Pod", bound=Member)


class Amount(NamedTuple):
    value: int
    is_percent: bool


class Limits(NamedTuple):
    """A strategy in figures."""

    surge: Amount
    unavailable: Amount
    recreate: bool
    ordered: bool
    most_pods: int


class Moves(NamedTuple):
    """How many new pods to remove, old ones to retire, and new ones to make."""

    excess: int
    retire: int
    make: int


@dataclass(frozen=True, slots=True)
class Strategy:
    """`surge` and `unavailable` are a count, or a percentage of the desired one."""

    surge: int | str = "25%"
    unavailable: int | str = "25%"
    min_ready: float = 0.0
    recreate: bool = False
    ordered: bool = False  # a pod is made only once those before it are available
    can_roll_out: bool = True
    most_pods: int = sys.maxsize  # that a quota has room for

    @classmethod
    def of(cls, kind: str, spec: Mapping[str, Any]) -> Self:
        min_ready = spec.get("minReadySeconds", 0)
        strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
        rolling = strategy.get("rollingUpdate", {})
        if kind == "Deployment":
            return cls(
                surge=rolling.get("maxSurge", "25%"),
                unavailable=rolling.get("maxUnavailable", "25%"),
                min_ready=min_ready,
                recreate=strategy.get("type") == "Recreate",
            )
        if kind == "StatefulSet":
            return cls(
                surge=0,
                unavailable=1,
                min_ready=min_ready,
                ordered=spec.get("podManagementPolicy") != "Parallel",
                can_roll_out=strategy.get("type") != "OnDelete",
            )
        return cls(can_roll_out=False)

    @property
    def limits(self) -> Limits:
        return Limits(_amount(self.surge), _amount(self.unavailable), self.recreate, self.ordered, self.most_pods)

    def must_surge(self, desired: int) -> bool:
        """Tell whether no old pod may go before a new one is there."""
        limits = self.limits
        may_remove = self.recreate or _count(limits.unavailable, desired, False)
        return not may_remove and bool(_count(limits.surge, desired, True))

    def next_moves(self, now: float, desired: int, pods: Sequence[_Pod]) -> tuple[list[_Pod], int]:
        """Return the pods to remove, and how many to make. `pods` has the oldest first. Ask until nothing is left."""
        old = [pod for pod in pods if pod.outdated]
        new = [pod for pod in pods if not pod.outdated]
        moves = plan_moves(self.limits, desired, len(old), len(new), sum(pod.available_at > now for pod in new))
        newest_first = old[::-1]
        going_first = sorted(newest_first, key=lambda pod: pod.available_at <= now)
        return new[len(new) - moves.excess :] + going_first[: moves.retire], moves.make

    def is_replaced(self, pods: Iterable[Member], ready: int, count_before: int, desired: int) -> bool:
        return rollout_is_over(self.limits, sum(pod.outdated for pod in pods), ready, count_before, desired)


@compilable
def plan_moves(limits: Limits, desired: int, old: int, new: int, waiting: int) -> Moves:
    """Return the controller's next moves. `waiting` of the new pods are not yet available."""
    if new > desired or (old and limits.recreate):
        return Moves(max(new - desired, 0), old, 0)
    surge = _count(limits.surge, desired, True) if old else 0
    room = min(desired + surge - old - new, desired - new, limits.most_pods - old - new)
    if room > 0 and limits.ordered:
        return Moves(0, 0, 0 if waiting else 1)
    if room > 0:
        return Moves(0, 0, room)
    unavailable = _count(limits.unavailable, desired, False)
    if not (unavailable or surge):
        unavailable = 1  # or nothing could ever move
    spare = old + new - waiting - max(desired - unavailable, 0)
    return Moves(0, min(max(spare, 0), old), 0)


@compilable
def rollout_is_over(limits: Limits, old: int, ready: int, count_before: int, desired: int) -> bool:
    """Tell whether every pod is replaced. Those added meanwhile are not waited for: a runaway may never get them."""
    return not old and ready >= min(count_before, desired, limits.most_pods)


def _amount(written: int | str) -> Amount:
    return Amount(written, False) if isinstance(written, int) else Amount(int(written.removesuffix("%")), True)


@compilable
def _count(amount: Amount, desired: int, rounds_up: bool) -> int:
    if not amount.is_percent:
        return amount.value
    exact = amount.value * desired / 100
    return math.ceil(exact) if rounds_up else math.floor(exact)
