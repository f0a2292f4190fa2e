"""A replica, and what can come back from sending it a share."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from .events import Outcome

_Finite: TypeAlias = Annotated[float, Field(allow_inf_nan=False, ge=-1e30, le=1e30)]


class Replica(NamedTuple):
    name: str
    url: str
    may_be_balancer: bool = False


@dataclass(slots=True)
class CpuReading:
    used_seconds: _Finite
    level_seconds: _Finite
    overhead_seconds: _Finite
    limit_millicores: _Finite
    other_processes_seconds: _Finite
    own_level_seconds: _Finite  # the part of the level that is baseline and start-up


@dataclass(slots=True)
class MemoryReading:
    used_bytes: _Finite
    level_bytes: _Finite
    idle_bytes: _Finite
    limit_bytes: _Finite
    ceiling_bytes: _Finite
    other_processes_bytes: _Finite
    own_level_bytes: _Finite
    moving: bool = True  # on its way to the level. A server that does not say so may be


@dataclass(slots=True)
class Reading:
    """A server's own measurements, from just before it applied the share."""

    id: str
    uptime_seconds: _Finite
    cpu: CpuReading
    memory: MemoryReading
    metrics: dict[str, _Finite]
    others_metrics: dict[str, _Finite] = field(default_factory=dict)
    failing: list[str] = field(default_factory=list)  # only a store of external metrics has any
    applied: bool = True
    stalled_seconds: _Finite = 0.0  # in which it held gauges, and could not have answered a scrape
    # Not the server's word: the most that this process's other channels held on it since the last reading.
    ours_elsewhere: dict[str, _Finite] = field(default_factory=dict)


@dataclass(slots=True)
class StoreReading(Reading):
    """From a store of external metrics, whose own usage is no part of any load."""

    cpu: CpuReading = field(init=False, default_factory=lambda: CpuReading(0, 0, 0, 0, 0, 0))
    memory: MemoryReading = field(init=False, default_factory=lambda: MemoryReading(0, 0, 0, 0, 0, 0, 0))


@dataclass(frozen=True, slots=True)
class Accepted:
    """Upstream's protocol said yes, which proves nothing."""


@dataclass(frozen=True, slots=True)
class Failure:
    outcome: Outcome
    detail: str


@dataclass(frozen=True, slots=True)
class NotSent:
    """The replica keeps the share that it had."""


Answer: TypeAlias = Reading | Accepted | Failure | NotSent
