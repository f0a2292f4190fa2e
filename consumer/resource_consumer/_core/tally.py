"""The sums behind the scores. The engine and the fold over a run's events both keep them with these rules."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from .compilable import compilable


class Demand(NamedTuple):
    """The load that needs the most pods. `resource` is its index, or -1 if no pod's `capacity` is known."""

    resource: int
    level: float
    capacity: float


class Episode(NamedTuple):
    """One unbroken overload. The last three fields are from its worst moment."""

    seconds: float
    start: float
    worst: Demand
    ready: int
    lacking: float  # pods


@dataclass(slots=True)
class Slack:
    requested: float = 0.0
    unused: float = 0.0


@dataclass(slots=True)
class Tally:
    """`seconds` are those with a known capacity. `short` and `spare` are shares of the pods needed, times seconds."""

    peak: int = 0
    changes: int = 0
    reversals: int = 0
    direction: int = 0
    replica_seconds: float = 0.0
    millicore_seconds: float = 0.0  # that were requested
    byte_seconds: float = 0.0
    requests_cpu: bool = False
    requests_memory: bool = False
    seconds: float = 0.0
    overloaded_seconds: float = 0.0
    surplus_seconds: float = 0.0
    needed: float = 0.0  # pods, times seconds
    unserved: float = 0.0  # of those
    short: float = 0.0
    spare: float = 0.0
    cpu: Slack = field(default_factory=Slack)
    memory: Slack = field(default_factory=Slack)
    episodes: list[Episode] = field(default_factory=list)
    longest: int = 0  # the index of that episode
    is_overloaded: bool = False


@compilable
def add_count(tally: Tally, before: int, desired: int) -> None:
    if desired != before:
        direction = 1 if desired > before else -1
        tally.changes += 1
        if direction == -tally.direction:
            tally.reversals += 1
        tally.direction = direction
        tally.peak = max(tally.peak, desired)


@compilable
def add_pods(tally: Tally, pods: int, millicores: float, memory: float, seconds: float) -> None:
    """Add the cost of `pods` over `seconds`. The amounts are one pod's requests."""
    tally.replica_seconds += pods * seconds
    tally.millicore_seconds += pods * millicores * seconds
    tally.byte_seconds += pods * memory * seconds
    tally.requests_cpu = tally.requests_cpu or millicores > 0
    tally.requests_memory = tally.requests_memory or memory > 0


@compilable
def add_slack(slack: Slack, requested: float, used: float, seconds: float) -> None:
    slack.requested += requested * seconds
    if used < requested:
        slack.unused += (requested - used) * seconds


@compilable
def add_demand(tally: Tally, start: float, seconds: float, demand: Demand, ready: int) -> None:
    if demand.resource < 0:
        tally.is_overloaded = False
        return
    tally.seconds += seconds
    need = demand.level / demand.capacity
    needed = math.ceil(need - 1e-9)
    tally.needed += max(need, 0.0) * seconds
    if needed > ready:
        tally.unserved += (need - ready) * seconds
        tally.short += (needed - ready) / needed * seconds
        _add_overload(tally, Episode(seconds, start, demand, ready, need - ready))
        return
    tally.is_overloaded = False
    if needed < ready:
        tally.spare += (ready - needed) / max(needed, 1) * seconds
        tally.surplus_seconds += seconds


@compilable
def _add_overload(tally: Tally, part: Episode) -> None:
    episodes = tally.episodes
    tally.overloaded_seconds += part.seconds
    if tally.is_overloaded:
        so_far = episodes[-1]
        worst = part if part.lacking > so_far.lacking else so_far
        episodes[-1] = Episode(so_far.seconds + part.seconds, so_far.start, worst.worst, worst.ready, worst.lacking)
    else:
        tally.is_overloaded = True
        episodes.append(part)
    if round(episodes[-1].seconds * 1000) > round(episodes[tally.longest].seconds * 1000):
        tally.longest = len(episodes) - 1
