"""An amount of load, and its exact division over replicas."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

from .compilable import compilable
from .units import format_amount

CPU = "cpu"
MEMORY = "memory"
METRIC = "metric:"  # followed by the metric's name
EXTERNAL = "external:"
ARRIVALS = "arrivals"  # items a second. They go to the queue, and no replica is sent them
PAGE = 4096
LEAST_FILL_MILLICORES = 3  # what a server spends on moving memory when it has no CPU share to pay from
STORE_NAME = "external metrics"  # in events, where no metrics API holds them


@dataclass(frozen=True, slots=True)
class Load:
    """A level for each resource that is being driven: millicores, bytes or a metric's value."""

    levels: Mapping[str, float] = field(default_factory=dict)
    per_replica: bool = False
    allow_oom: bool = False
    container: str = ""
    failing: frozenset[str] = frozenset()  # external metrics whose reads are to fail
    steady_cpu: bool = False  # memory has to move so slowly that the CPU stays at its level
    unreachable: frozenset[str] = frozenset()  # those among the failing whose sources do not even take a connection

    @property
    def cpu(self) -> int:
        return round(self.levels.get(CPU, 0))

    @property
    def memory(self) -> int:
        return round(self.levels.get(MEMORY, 0))

    @property
    def metrics(self) -> dict[str, float]:
        return {label(key): level for key, level in self.levels.items() if key not in (CPU, MEMORY)}

    def readable(self) -> dict[str, float]:
        """Give the levels that do not fail. To an autoscaler, a failing value is the same as an absent one."""
        return {resource: level for resource, level in self.levels.items() if resource not in self.failing}

    def zeroed(self) -> "Load":
        return replace(self, levels=dict.fromkeys(self.levels, 0), failing=frozenset(), unreachable=frozenset())

    def totals(self, replicas: float) -> dict[str, float]:
        factor = replicas if self.per_replica else 1
        return {key: level if key.startswith(EXTERNAL) else level * factor for key, level in self.levels.items()}

    def divide(self) -> tuple["Load", "Load"]:
        """Give the part for the replicas, and the part for the store of external metrics."""
        external = {key: level for key, level in self.levels.items() if key.startswith(EXTERNAL)}
        own = {key: level for key, level in self.levels.items() if key not in external}
        for_replicas = Load(own, self.per_replica, self.allow_oom, steady_cpu=self.steady_cpu)
        return for_replicas, Load(external, failing=self.failing, unreachable=self.unreachable)

    def split(self, replicas: int, memory_unit: int = PAGE) -> list["Load"]:
        """Give shares that sum to the total and differ by at most 1m, `memory_unit` or 0.001."""
        if self.per_replica or replicas <= 1 or not self.levels:
            return [self] * replicas
        columns = [_split_level(resource, level, replicas, memory_unit) for resource, level in self.levels.items()]
        shares: list[Load] = []
        # However many replicas there are, only a few shares differ.
        for levels, alike in groupby(zip(*columns, strict=True)):
            share = replace(self, levels=dict(zip(self.levels, levels, strict=True)))
            shares += [share] * len([*alike])
        return shares


def _split_level(resource: str, total: float, parts: int, memory_unit: int) -> list[float]:
    if resource in (CPU, MEMORY):
        return [*_split_whole(round(total), parts, memory_unit if resource == MEMORY else 1)]
    return [thousandths / 1000 for thousandths in _split_whole(round(total * 1000), parts, 1)]


def _split_whole(total: int, parts: int, unit: int) -> list[int]:
    units, crumbs = divmod(total, unit)
    each, extra = divmod(units, parts)
    shares = [(each + 1) * unit] * extra + [each * unit] * (parts - extra)
    shares[-1] += crumbs
    return shares


@compilable
def round_level(level: float, is_whole: bool) -> float:
    """Round to what can be sent: whole millicores or bytes, or thousandths of a metric."""
    return float(round(level)) if is_whole else round(level * 1000) / 1000


def label(resource: str) -> str:
    """Name a resource as people write it: "cpu", "memory" or the metric's name."""
    return resource.removeprefix(METRIC).removeprefix(EXTERNAL)


def describe_levels(levels: Mapping[str, float]) -> str:
    return ", ".join(f"{label(key)} {format_amount(key, level)}" for key, level in levels.items()) or "no load"
