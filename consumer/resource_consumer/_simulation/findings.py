"""What judging modelled servers finds. They are exact and alike, so each share is judged once, however many hold it."""

import re
from functools import lru_cache
from typing import TypeAlias

from .._core.events import Outcome
from .._core.load import EXTERNAL, Load
from .._core.settings import Settings
from .._judging.delivery.findings import Finding, unmeasured
from .._judging.delivery.meter import Meter
from .._judging.delivery.totals import Total, add_up
from .server import ModelledServer

_Amounts: TypeAlias = tuple[tuple[str, int], ...]


@lru_cache(8192)  # the runs behind a step's margins send much the same rounds
def foreseen_findings(
    resource: str,
    level: float,
    per_replica: bool,
    limits: tuple[tuple[_Amounts, int], ...],
    baseline: _Amounts,
    settings: Settings,
    *,
    too_soon: bool,
    killed: int = 0,
) -> tuple[Total, list[Finding]]:
    """The total, and each replica's part. `limits` has each set of limits with the number of replicas under it."""
    each_pod = [amounts for amounts, count in limits for _ in range(count)]
    replicas, is_external = len(each_pod), resource.startswith(EXTERNAL)
    shares = Load({resource: level}, per_replica).split(1 if is_external else replicas)
    each = [
        unmeasured(resource, share.levels[resource], Outcome.OOM_KILLED, "OOM-killed above its memory limit")
        if index < killed and not is_external
        else _finding(resource, share.levels[resource], amounts, baseline, settings, too_soon)
        for index, (share, amounts) in enumerate(zip(shares, [()] if is_external else each_pod, strict=False))
    ]
    total = add_up(resource, level, [("pod", finding) for finding in each], replicas, settings)
    total.detail = re.sub("^pod( and [0-9]+ more)?:", "each pod:", total.detail)
    return total, each


@lru_cache(8192)
def _finding(
    resource: str, share: float, limits: _Amounts, baseline: _Amounts, settings: Settings, too_soon: bool
) -> Finding:
    if too_soon:
        return unmeasured(resource, share, Outcome.SETTLING)
    server, meter, load = ModelledServer.start(0, dict(limits), 0), Meter(settings), Load({resource: share})
    server.imitate(0, dict(baseline), {})  # start-up takes nothing from a share
    meter.observe(0, 0, load, server.reading(0))
    server.hold(0, load.levels)
    return meter.observe(1, 1, load, server.reading(1))[0]
