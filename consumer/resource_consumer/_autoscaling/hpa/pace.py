"""How fast the count may move in one direction: its stabilization window and its rate policies."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.units import TIME_ROUNDING
from .behavior import UP, Rules
from .proposal import MOST_PODS


class Rate(NamedTuple):
    is_percent: bool
    value: int
    period: float


class Proposal(NamedTuple):
    time: float
    pods: int


class Change(NamedTuple):
    time: float
    pods: int  # negative for a scale-down


@dataclass(slots=True)
class Pace:
    """`proposals` are those of the window that no later one outdoes, so the first holds the count back the most."""

    direction: int
    window: float
    is_disabled: bool
    takes_least: bool
    rates: list[Rate]
    proposals: list[Proposal] = field(default_factory=list)


def pace_of(rules: Rules) -> Pace:
    rates = [Rate(each.type == "Percent", min(each.value, MOST_PODS), each.period) for each in rules.policies]
    return Pace(rules.direction, rules.window, rules.select == "Disabled", rules.select == "Min", rates)


@compilable
def stabilize(pace: Pace, now: float, proposal: int) -> int:
    """Note a proposal. Give the lowest of the window on the way up, and the highest on the way down."""
    proposals = pace.proposals
    while proposals and (proposals[-1].pods - proposal) * pace.direction >= 0:
        del proposals[-1]
    while proposals and not _is_recent(proposals[0].time, now, pace.window):
        del proposals[0]
    proposals.append(Proposal(now, proposal))
    return proposals[0].pods


@compilable
def furthest(pace: Pace, now: float, current: int, changes: list[Change]) -> int:
    """Give the count that the policies allow now. `changes` are those of both directions."""
    if pace.is_disabled:
        return current
    chosen = MOST_PODS if pace.takes_least else 0
    for rate in pace.rates:
        step = (_allowed_by(rate, pace.direction, now, current, changes) - current) * pace.direction
        chosen = min(chosen, step) if pace.takes_least else max(chosen, step)
    return current + pace.direction * max(0, chosen)


@compilable
def remember(pace: Pace, changes: list[Change], new: Change) -> None:
    """Write over the last of this direction's changes that its own policies are done with, as the controller does.

    That can be seen from outside: a longer period of the other direction would still have counted it.
    """
    longest = 0.0
    for rate in pace.rates:
        longest = max(longest, rate.period)
    for index in range(len(changes) - 1, -1, -1):
        old = changes[index]
        if old.pods * pace.direction > 0 and not _is_recent(old.time, new.time, longest):
            changes[index] = new
            return
    changes.append(new)


@compilable
def _allowed_by(rate: Rate, direction: int, now: float, current: int, changes: list[Change]) -> int:
    at_start = current
    for change in changes:
        if _is_recent(change.time, now, rate.period):
            at_start -= change.pods
    if not rate.is_percent:
        return at_start + direction * rate.value
    exact = at_start * (1 + direction * rate.value / 100)
    return math.ceil(exact) if direction == UP else int(exact)


@compilable
def _is_recent(time: float, now: float, window: float) -> bool:
    """Tell whether `time` is in the window. Its far edge is out, as real syncs are a little over a period apart."""
    return now - time < window - TIME_ROUNDING
