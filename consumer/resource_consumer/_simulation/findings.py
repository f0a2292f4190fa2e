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
    replicas: int,
    limits: _Amounts,
    baseline: _Amounts,
    settings: Settings,
    *,
    too_soon: bool,
) -> tuple[Total, list[Finding]]:
    """The total, and each replica's part."""
    shares = Load({resource: level}, per_replica).split(1 if resource.startswith(EXTERNAL) else replicas)
    each = [_finding(resource, share.levels[resource], limits, baseline, settings, too_soon) for share in shares]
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
