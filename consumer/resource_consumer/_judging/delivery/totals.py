"""From every replica's finding to one class for the interval. Errors only add: no excess makes up for a shortfall."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.events import Outcome
from ..._core.load import CPU, EXTERNAL, MEMORY
from ..._core.settings import Settings
from .findings import Finding, saturation

_NO_SHARE = "some replicas: they have no share, and use a little all the same"
_NOBODY = "there was no ready replica to send it to"


@dataclass
class Total:
    """The fields of `LoadJudged` that judging decides."""

    resource: str
    asked: float
    measured: float | None
    outcome: Outcome
    detail: str = ""
    error: float = 0.0
    lag: float = 0.0
    held_back: float = 0.0
    unread: float = 0.0
    capacity: float | None = None


def add_up(
    resource: str, level: float, named: Sequence[tuple[str, Finding]], established: int, settings: Settings
) -> Total:
    """Add up the replicas' findings on one resource.

    `established` replicas have been ready and were not scaled away. One that crashed is still among them.
    """
    if not named:
        return _without_replicas(resource, level, established)
    findings = [finding for _, finding in named]
    read = [finding for finding in findings if finding.measured is not None]
    asked = round(sum(each.asked for each in findings), 3)
    limit = min(each.limit + each.crowded for each in findings)  # another driver's leaving is no rise in capacity
    measured = sum(each.measured or 0 for each in read) if read else None
    total = Total(resource, asked, measured, Outcome.DELIVERED)
    if limit < math.inf:
        total.capacity = limit * max(established, len(named))
    total.unread = sum(abs(each.asked) for each in findings if each.outcome is Outcome.LEFT)
    over = sum(max(0.0, each.asked - each.limit) for each in read)
    held_back = min(over, max(0.0, asked - (total.capacity or 0)))
    error = sum(each.error for each in findings) + over - held_back
    due = abs(asked) - total.unread - held_back
    margin = settings.margin(resource, due)

    # The least margin is for noise in a measurement. It does not excuse load that nobody measured.
    silent = [each for each in findings if each.measured is None and each.outcome.failed]
    if error > margin or sum(each.error for each in silent) > settings.tolerance * due or len(silent) == len(named):
        total.outcome, total.detail = _cause(named, over - held_back, error)
        total.error = error + held_back
        total.held_back = held_back
    elif error + held_back > settings.margin(resource, asked):
        saturated = [(name, each) for name, each in named if each.outcome is Outcome.SATURATED]
        total.outcome = Outcome.SATURATED
        total.detail = _name(saturated) if saturated else saturation(resource, limit)
        total.error = total.held_back = held_back
    unjudged = [each for each in findings if each.measured is None and each.outcome.left_out]
    lag = sum(each.lag for each in findings)
    total.lag = lag if lag > margin else 0.0
    if total.outcome is not Outcome.DELIVERED:
        return total
    if unverified := [each for each in unjudged if each.outcome is Outcome.UNVERIFIED]:
        total.outcome, total.detail = Outcome.UNVERIFIED, unverified[0].detail
    elif not read or sum(abs(each.asked) for each in unjudged) > settings.tolerance * abs(asked):
        total.outcome, total.detail = unjudged[0].outcome, unjudged[0].detail
        total.measured = None  # a part is no total
    elif total.lag:
        total.outcome = Outcome.SETTLING
    elif asked and (measured or 0) > asked:
        # A share of zero is below any idle usage, but only a part of a larger load is worth the word.
        idle = [(name, each) for name, each in named if each.outcome is Outcome.BELOW_IDLE or not each.asked]
        if idle and resource in (CPU, MEMORY):
            _, first = idle[0]
            total.outcome = Outcome.BELOW_IDLE
            total.detail = _name(idle) if first.detail else _NO_SHARE
    return total


def _without_replicas(resource: str, level: float, established: int) -> Total:
    is_external = resource.startswith(EXTERNAL)
    if not level and not is_external:
        return Total(resource, 0, 0, Outcome.DELIVERED)
    is_waiting = not established and not is_external
    held_back = abs(level) if is_waiting else 0
    return Total(resource, level, None, Outcome.NO_REPLICAS, _NOBODY, error=abs(level), held_back=held_back, capacity=0)


def _cause(named: Sequence[tuple[str, Finding]], unsent: float, error: float) -> tuple[Outcome, str]:
    if unsent > error / 2:
        name, most = max(named, key=lambda pair: pair[1].crowded)
        if most.crowded:
            return Outcome.STARVED, f"{name}: other drivers' load takes up its limit: stop them, or raise the limit"
        return Outcome.LOST, "a replica that should share it is not ready, and the others are at their limit"
    failed = [(name, each) for name, each in named if each.outcome.failed and each.outcome is not Outcome.SATURATED]
    if not failed:
        short = sum((each.measured or 0) - each.asked for _, each in named) < 0
        detail = "each replica is within the tolerance, but together they are not: use fewer or ask more"
        return Outcome.STARVED if short else Outcome.EXCESS, detail
    worst = max(failed, key=lambda pair: pair[1].error)
    outcome = worst[1].outcome
    alike = [pair for pair in failed if pair is not worst and pair[1].outcome is outcome]
    return outcome, _name([worst, *alike])


def _name(alike: Sequence[tuple[str, Finding]]) -> str:
    """Name the first replica with its finding, and count the others."""
    name, finding = alike[0]
    others = f" and {len(alike) - 1} more" if len(alike) > 1 else ""
    return f"{name}{others}: {finding.detail}"
