"""How a workload's controller gets from the pods that it has to the ones that it should have."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar


class Member(Protocol):
    outdated: bool  # a rollout is to replace it
    available_at: float  # when it has been ready for `minReadySeconds`


_Pod = TypeVar("_Pod", bound=Member)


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
        min_ready, strategy = spec.get("minReadySeconds", 0), spec.get("strategy") or spec.get("updateStrategy") or {}
        rolling = strategy.get("rollingUpdate", {})
        if kind == "Deployment":
            surge, unavailable = (rolling.get(key, "25%") for key in ("maxSurge", "maxUnavailable"))
            return cls(surge, unavailable, min_ready, recreate=strategy.get("type") == "Recreate")
        if kind == "StatefulSet":
            ordered, manual = spec.get("podManagementPolicy") != "Parallel", strategy.get("type") == "OnDelete"
            return cls(0, 1, min_ready, ordered=ordered, can_roll_out=not manual)
        return cls(can_roll_out=False)

    def must_surge(self, desired: int) -> bool:
        """Whether no old pod may go before a new one is there."""
        return not (self.recreate or _count(self.unavailable, desired, up=False)) and bool(
            _count(self.surge, desired, up=True)
        )

    def next_moves(self, now: float, desired: int, pods: Sequence[_Pod]) -> tuple[list[_Pod], int]:
        """The pods to remove, and how many to make. `pods` has the oldest first. Ask again until nothing is left."""
        old, new = [pod for pod in pods if pod.outdated], [pod for pod in pods if not pod.outdated]
        if len(new) > desired or (old and self.recreate):
            return new[desired:] + old, 0
        surge = _count(self.surge, desired, up=True) if old else 0
        waiting = sum(pod.available_at > now for pod in new)
        room = min(desired + surge - len(pods), desired - len(new), self.most_pods - len(pods))
        if room > 0:
            return [], int(not waiting) if self.ordered else room
        # With both at zero nothing could ever move, so the controller allows one.
        needed = desired - (_count(self.unavailable, desired, up=False) or int(not surge))
        spare = max(0, len(pods) - waiting - max(needed, 0))
        newest_first = old[::-1]
        return sorted(newest_first, key=lambda pod: pod.available_at <= now)[:spare], 0

    def is_replaced(self, pods: Iterable[Member], ready: int, count_before: int, desired: int) -> bool:
        """Pods that the autoscaler has added meanwhile are not waited for: a runaway may never get them all."""
        return ready >= min(count_before, desired, self.most_pods) and not any(pod.outdated for pod in pods)


def _count(amount: int | str, desired: int, *, up: bool) -> int:
    if isinstance(amount, int):
        return amount
    exact = int(amount.removesuffix("%")) * desired / 100
    return math.ceil(exact) if up else math.floor(exact)
