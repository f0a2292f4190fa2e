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
    """`established` replicas have been ready and were not scaled away. One that crashed is still among them."""
    if not named:
        if not level and not resource.startswith(EXTERNAL):
            return Total(resource, 0, 0, Outcome.DELIVERED)
        waiting = not established and not resource.startswith(EXTERNAL)
        return Total(resource, level, None, Outcome.NO_REPLICAS, _NOBODY, abs(level), 0, abs(level) * waiting, 0, 0)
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
        total.error, total.held_back = error + held_back, held_back
    elif error + held_back > settings.margin(resource, asked):
        saturated = [(name, each) for name, each in named if each.outcome is Outcome.SATURATED]
        total.outcome, total.detail = Outcome.SATURATED, _name(saturated) if saturated else saturation(resource, limit)
        total.error = total.held_back = held_back
    unjudged = [each for each in findings if each.measured is None and each.outcome.left_out]
    lag = sum(each.lag for each in findings)
    total.lag = lag * (lag > margin)
    if total.outcome is not Outcome.DELIVERED:
        return total
    if unverified := [each for each in unjudged if each.outcome is Outcome.UNVERIFIED]:
        total.outcome, total.detail = Outcome.UNVERIFIED, unverified[0].detail
    elif not read or sum(abs(each.asked) for each in unjudged) > settings.tolerance * abs(asked):
        total.outcome, total.detail, total.measured = (
            unjudged[0].outcome,
            unjudged[0].detail,
            None,
        )  # a part is no total
    elif total.lag:
        total.outcome = Outcome.SETTLING
    elif asked and (measured or 0) > asked:
        # A share of zero is below any idle usage, but only a part of a larger load is worth the word.
        idle = [(name, each) for name, each in named if each.outcome is Outcome.BELOW_IDLE or not each.asked]
        if idle and resource in (CPU, MEMORY):
            total.outcome, total.detail = Outcome.BELOW_IDLE, _name(idle) if idle[0][1].detail else _NO_SHARE
    return total


def _cause(named: Sequence[tuple[str, Finding]], unsent: float, error: float) -> tuple[Outcome, str]:
    if unsent > error / 2:
        name, most = max(named, key=lambda pair: pair[1].crowded)
        if most.crowded:
            return Outcome.STARVED, f"{name}: other drivers' load takes up its limit: stop them, or raise the limit"
        return Outcome.LOST, "a replica that should share it is not ready, and the others are at their limit"
    failed = [pair for pair in named if pair[1].outcome.failed and pair[1].outcome is not Outcome.SATURATED]
    if not failed:
        short = sum((each.measured or 0) - each.asked for _, each in named) < 0
        detail = "each replica is within the tolerance, but together they are not: use fewer or ask more"
        return Outcome.STARVED if short else Outcome.EXCESS, detail
    worst = max(failed, key=lambda pair: pair[1].error)
    return worst[1].outcome, _name(
        [worst, *(pair for pair in failed if pair is not worst and pair[1].outcome is worst[1].outcome)]
    )


def _name(alike: Sequence[tuple[str, Finding]]) -> str:
    return f"{alike[0][0]}{f' and {len(alike) - 1} more' if len(alike) > 1 else ''}: {alike[0][1].detail}"
