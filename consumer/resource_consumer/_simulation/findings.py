"""What judging modelled servers finds. They are exact and alike, so each share is judged once, however many hold it."""

import re
from functools import lru_cache
from typing import TypeAlias

from .._core.answers import CpuReading, MemoryReading, Reading
from .._core.events import Outcome
from .._core.load import CPU, EXTERNAL, MEMORY, Load
from .._core.settings import Settings
from .._core.units import MAX_MEMORY
from .._judging.delivery.findings import Finding, unmeasured
from .._judging.delivery.meter import Meter
from .._judging.delivery.totals import Total, add_up
from .engine.usage import Server, usage

Servers: TypeAlias = tuple[Server, Server]  # one container's, of CPU and of memory
_STORE = Server(0, 0, 0, 0, 0), Server(0, 0, 0, 0, 0)  # of external metrics, whose own usage is no part of any load


@lru_cache(8192)  # the runs behind a step's margins send much the same rounds
def foreseen_findings(
    resource: str,
    level: float,
    per_replica: bool,
    sizes: tuple[tuple[Servers, int], ...],
    settings: Settings,
    *,
    too_soon: bool,
    killed: int = 0,
) -> tuple[Total, list[Finding]]:
    """Give the total, and each replica's part. `sizes` has each kind of server with the number of its replicas."""
    each_pod = [servers for servers, count in sizes for _ in range(count)]
    replicas = len(each_pod)
    is_external = resource.startswith(EXTERNAL)
    shares = Load({resource: level}, per_replica).split(1 if is_external else replicas)
    each = [
        unmeasured(resource, share.levels[resource], Outcome.OOM_KILLED, "OOM-killed above its memory limit")
        if index < killed and not is_external
        else _finding(resource, share.levels[resource], servers, settings, too_soon)
        for index, (share, servers) in enumerate(zip(shares, [_STORE] if is_external else each_pod, strict=False))
    ]
    total = add_up(resource, level, [("pod", finding) for finding in each], replicas, settings)
    total.detail = re.sub("^pod( and [0-9]+ more)?:", "each pod:", total.detail)
    return total, each


@lru_cache(8192)
def _finding(resource: str, share: float, servers: Servers, settings: Settings, too_soon: bool) -> Finding:
    if too_soon:
        return unmeasured(resource, share, Outcome.SETTLING)
    meter = Meter(settings)
    load = Load({resource: share})
    meter.observe(0, 0, load, _reading(servers, Load(), 0))
    return meter.observe(1, 1, load, _reading(servers, load, 1))[0]


def _reading(servers: Servers, load: Load, uptime: float) -> Reading:
    """Give the reading of a server which has held this load all along. Start-up takes nothing from a share."""
    cpu, memory = servers
    cpu_share, memory_share = load.levels.get(CPU, 0), load.levels.get(MEMORY, 0)
    used, asked, idle, own = (
        millicores * uptime / 1000
        for millicores in (usage(cpu, cpu_share, False), cpu_share + cpu.baseline, cpu.least, cpu.baseline)
    )
    held = usage(memory, memory_share, False)
    level = memory_share + memory.baseline
    limit = min(memory.limit, MAX_MEMORY)
    return Reading(
        "model",
        uptime,
        CpuReading(used, asked, idle, cpu.most, 0, own),
        MemoryReading(held, level, memory.least, limit, memory.most, 0, memory.baseline, False),
        load.metrics,
    )
