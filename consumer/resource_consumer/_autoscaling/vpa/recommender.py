"""The VPA's recommender, with its default flags. It pools the samples of all pods by container name."""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ..._core.load import CPU, MEMORY
from ..._core.units import MIB, parse_quantity
from .histogram import DAY, Histogram
from .spec import ContainerPolicy, VpaSpec

_POD_MINIMUM = {CPU: 25, MEMORY: 250 * MIB}
NO_UPPER_BOUND = 10**14
_CPU_WEIGHT = 0.1


class Bounds(NamedTuple):
    lower: int
    target: int
    upper: int


Recommendation: TypeAlias = dict[str, dict[str, Bounds]]  # by container and resource


def floor_of(resource: str, containers: int) -> int:
    """Return the least that the VPA recommends for a container. The pod's containers share one minimum."""
    return int(_POD_MINIMUM[resource] * (1 / containers))


class Peak(NamedTuple):
    """Of one pod's container, in its present interval: what it `used`, and what a kill showed it to have `needed`."""

    until: float | None = None
    used: int = 0
    needed: int = 0


class ContainerHistory:
    """The samples of one container of all pods. In its methods, `pods` is how many pods have the same sample."""

    def __init__(self, policy: ContainerPolicy, containers: int) -> None:
        self._cpu = Histogram(first_width=0.01, unit=1000)
        self._memory = Histogram(first_width=1e7, unit=1)
        self._first = math.inf
        self._last = -math.inf
        self._samples = 0
        self._interval = policy.memory_aggregation_interval_seconds or DAY
        self._bump_ratio = float(parse_quantity(policy.oom_bump_up_ratio or 1.2))
        self._least_bump = int(parse_quantity(policy.oom_min_bump_up or 100 * MIB))
        least, most = policy.bounds
        self._ranges = [
            (key, max(floor_of(key, containers), least.get(key, 0)), most.get(key, NO_UPPER_BOUND))
            for key in policy.resources
        ]

    def fork(self) -> "ContainerHistory":
        twin = copy.copy(self)
        twin._cpu = self._cpu.fork()
        twin._memory = self._memory.fork()
        return twin

    def add_cpu(self, millicores: int, time: float, pods: int = 1) -> None:
        self._cpu.add(millicores, _CPU_WEIGHT * pods, time)
        self._first = min(self._first, time)
        self._last = max(self._last, time)
        self._samples += pods

    def add_memory(self, peak: Peak, used: int, time: float, pods: int = 1) -> Peak:
        return self._offer(peak, used, time, pods, killed=False)

    def add_kill(self, peak: Peak, request: int, time: float, pods: int = 1) -> Peak:
        used = max(request, peak.used)
        return self._offer(peak, max(used + self._least_bump, int(used * self._bump_ratio)), time, pods, killed=True)

    def _offer(self, peak: Peak, amount: int, time: float, pods: int, *, killed: bool) -> Peak:
        """Note an amount of memory. Only an interval's highest counts, and it is dated at the interval's end."""
        until = time if peak.until is None else peak.until
        highest = max(peak.used, peak.needed)
        if time >= until:
            until += ((time - until) // self._interval + 1) * self._interval
            peak = Peak(until)
        elif 0 < highest < amount:
            self._memory.add(highest, -pods, until)
        else:
            return peak
        self._memory.add(amount, pods, until)
        return peak._replace(needed=amount) if killed else peak._replace(used=amount)

    def bounds(self) -> dict[str, Bounds]:
        """Return each resource's bounds. The shorter the history, the wider they are."""
        days = min((self._last - self._first) / DAY, self._samples / 1440) if self._samples else 0.0
        down, up = ((1 + 0.001 / days) ** -2, 1 + 1 / days) if days else (0.0, NO_UPPER_BOUND)
        found = {}
        for resource, least, most in self._ranges:
            lower, target, upper = (self._cpu if resource == CPU else self._memory).estimates()
            lower, upper = int(lower * down), int(upper * up)
            found[resource] = Bounds(
                min(lower if lower > least else least, most),
                min(target if target > least else least, most),
                min(upper if upper > least else least, most),
            )
        return found


class Recommender:
    def __init__(self, spec: VpaSpec, containers: Iterable[str]) -> None:
        policies = {name: spec.policy(name) for name in containers if spec.policy(name).mode != "Off"}
        self.histories = {name: ContainerHistory(policy, len(policies)) for name, policy in policies.items()}

    def fork(self) -> "Recommender":
        twin = copy.copy(self)
        twin.histories = {name: history.fork() for name, history in self.histories.items()}
        return twin

    def recommend(self) -> Recommendation:
        return {name: history.bounds() for name, history in self.histories.items()}
