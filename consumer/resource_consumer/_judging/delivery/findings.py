"""One replica's reading of one resource, against the band that its shares allow."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.events import Outcome
from ..._core.load import CPU
from ..._core.settings import Settings
from ..._core.units import format_amount


@dataclass(slots=True)
class Finding:
    """`error` is the distance from the band, and `lag` that from the share. `measured` leaves out `other` load."""

    resource: str
    asked: float
    measured: float | None
    outcome: Outcome
    detail: str = ""
    error: float = 0.0
    lag: float = 0.0
    limit: float = math.inf
    other: float = 0.0
    crowded: float = 0.0  # what other drivers' leases took off `limit`
    since_round: int | None = None
    open: bool = False  # a later reading may still cover it


class Band(NamedTuple):
    """What was due, worked out without looking at what was delivered."""

    asked: float
    low: float
    high: float


class Usage(NamedTuple):
    used: float
    level: float  # the sum of all leases
    leased: float  # the part of `level` that is not ours
    ceiling: float = math.inf
    idle: float = -math.inf  # what the server itself uses with no load
    other_processes: float = 0.0
    own: float = 0.0  # the part of `leased` that is the replica's baseline and start-up


def unmeasured(resource: str, asked: float, outcome: Outcome, detail: str = "") -> Finding:
    """Make a finding with no reading. If the outcome is a failure, the whole share counts as missing."""
    return Finding(resource, asked, None, outcome, detail, abs(asked) if outcome.failed else 0.0)


def compare(resource: str, band: Band, usage: Usage, settings: Settings) -> Finding:
    asked = band.asked
    limit = max(0.0, usage.ceiling - usage.leased)
    floor = usage.idle - usage.leased
    share = min(asked, limit)
    low = min(band.low, limit)
    high = max(min(band.high, limit), floor)
    measured = usage.used - usage.leased
    if usage.own and resource == CPU:  # one burner makes both, so the share gets only its part of the noise
        measured = share + (measured - share) * settings.margin(CPU, share) / settings.margin(CPU, share + usage.own)
    other = min(usage.other_processes, max(0.0, measured - max(share, floor)))
    measured = max(measured - other, min(low, 0))
    error = max(low - measured, measured - high, 0.0)
    lag = max(share - measured, measured - max(share, floor), 0.0)

    margin = settings.margin(resource, share)
    outcome, detail = Outcome.DELIVERED, ""
    if measured > high and error > margin:
        outcome, detail = Outcome.EXCESS, "it used more than it was asked to"
    elif error > margin and usage.level - usage.leased < asked - margin:
        outcome, detail = Outcome.EXPIRED, "it did not hold the lease throughout"
    elif error > margin:
        outcome, detail = Outcome.STARVED, _starvation(resource, asked, limit)
    elif asked > limit + margin:
        outcome, detail = Outcome.SATURATED, saturation(resource, limit)
    elif lag > margin:
        outcome = Outcome.SETTLING
    elif 0 < asked < floor:
        outcome = Outcome.BELOW_IDLE
        detail = f"the server's own usage was {format_amount(resource, usage.idle)}, so it reads more than its share"
    return Finding(resource, asked, measured, outcome, detail, error, lag, limit, other)


def _starvation(resource: str, asked: float, limit: float) -> str:
    if asked > limit:
        return f"asked above its limit of {format_amount(resource, limit)}, and starved by the host below that"
    return f"starved by the host, below its limit of {format_amount(resource, limit)}: free the host or ask less"


def saturation(resource: str, limit: float) -> str:
    return (
        f"saturated at its limit of {format_amount(resource, limit)}: raise the limit, add replicas or allow saturation"
    )
