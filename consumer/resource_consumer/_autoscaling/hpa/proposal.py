"""The count that one metric calls for, before stabilization, rate limits, minReplicas and maxReplicas.

The controller truncates in integers and then divides in doubles. The order of operations here is the same, because at
a rounding edge the last bit decides: a ratio of 0.28 on 25 pods gives 8, not 7.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.compilable import compilable

MOST_PODS = 2**31 - 1  # a count has 32 bits
_SAFE_TO_MULTIPLY = 2**56


class Target(NamedTuple):
    """`amount` is in percent or else, as a pod's `request` is, in thousandths. `low` to `high` is the tolerance."""

    amount: int
    is_utilization: bool
    is_value: bool
    request: int
    low: float
    high: float


@dataclass(slots=True)
class Census:
    """The pods of one metric. `usage` is by the measured ones. It and the requests are in thousandths."""

    usage: int = 0
    measured: int = 0
    unready: int = 0
    missing: int = 0
    requested_by_measured: int = 0
    requested_by_unready: int = 0
    requested_by_missing: int = 0
    sampled_from: float = math.inf  # when the oldest sample that counts began
    starting: int = 0  # of the measured pods, those whose samples have start-up load in them
    # What a proposal made of that. The means are in the target's unit.
    mean: int = 0
    unsampled: int = 0  # pods that were counted with an assumed usage
    assumed_mean: int = 0  # with those


@compilable
def clear_census(census: Census) -> None:
    census.usage = census.measured = census.unready = census.missing = census.starting = 0
    census.requested_by_measured = census.requested_by_unready = census.requested_by_missing = 0
    census.sampled_from = math.inf


@compilable
def within_tolerance(target: Target, ratio: float) -> bool:
    return target.low <= ratio <= target.high


@compilable
def utilization(usage: int, requested: int) -> int:
    """Return the utilization in whole percent."""
    return usage * 100 // requested if usage < _SAFE_TO_MULTIPLY else int(usage / requested * 100)


@compilable
def propose_from_value(target: Target, value: int, current: int, existing: int, ready: int) -> int:
    """Give the count for an Object or External metric, whose `value` is in thousandths."""
    ratio = value / target.amount
    if not target.is_value:
        if existing and within_tolerance(target, value / (float(target.amount) * existing)):
            return existing
        return _round_up(ratio)
    if not current:
        return _round_up(ratio)
    return current if within_tolerance(target, ratio) else _round_up(ratio * ready)


@compilable
def propose_from_pods(target: Target, census: Census, current: int) -> int:
    """Give the count for a metric that is averaged over pods, at least one of which is measured."""
    usage = census.usage
    counted = census.measured
    requested = census.requested_by_measured
    census.mean = _mean(target, usage, counted, requested)
    census.unsampled = 0
    ratio = census.mean / target.amount
    if not census.missing and not (census.unready and ratio > 1):
        return current if within_tolerance(target, ratio) else _round_up(ratio * counted)
    # Pods of unknown usage are assumed to argue against the change: idle on the way up, busy on the way down.
    if ratio > 1:
        counted += census.missing + census.unready
        requested += census.requested_by_missing + census.requested_by_unready
    elif ratio < 1:
        counted += census.missing
        requested += census.requested_by_missing
        usage += census.missing * _busy_usage(target, census.requested_by_missing // census.missing)
    census.unsampled = counted - census.measured
    census.assumed_mean = _mean(target, usage, counted, requested)
    cautious = census.assumed_mean / target.amount
    count = _round_up(cautious * counted)
    turned_round = (ratio - 1) * (cautious - 1) < 0 or (cautious - 1) * (count - current) < 0
    return current if turned_round or within_tolerance(target, cautious) else count


@compilable
def _mean(target: Target, usage: int, pods: int, requested: int) -> int:
    if target.is_utilization:
        return utilization(usage, requested or target.request * pods or 1)
    return usage // pods if usage >= 0 else -(-usage // pods)  # truncated towards zero


@compilable
def _busy_usage(target: Target, request: int) -> int:
    if target.is_utilization:
        return (request or target.request) * max(100, target.amount) // 100
    return target.amount


@compilable
def _round_up(pods: float) -> int:
    return math.ceil(min(max(pods, -MOST_PODS), MOST_PODS))
