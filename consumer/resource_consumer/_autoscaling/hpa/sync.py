"""One sync of an HPA: propose, stabilize, limit, remember. The caller has taken each metric's census."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ..._core.compilable import compilable
from .arithmetic import Hpa
from .behavior import DOWN, UP, Rules
from .pace import Change, Pace, furthest, pace_of, remember, stabilize
from .proposal import Census, Target, propose_from_pods, propose_from_value, within_tolerance

DOWNSCALE_STABILIZATION = 300.0


class Problem(IntEnum):
    """Why a metric cannot be read."""

    NONE = 0
    NO_VALUE = 1
    NO_POD = 2
    NO_SAMPLE = 3
    NO_REQUEST = 4


class Reason(IntEnum):
    """What settled the count, as a real HPA's conditions call it."""

    ScalingDisabled = 0
    FailedGetMetric = 1
    DesiredWithinRange = 2
    ScaleUpStabilized = 3
    ScaleDownStabilized = 4
    ScaleUpLimit = 5
    ScaleDownLimit = 6
    TooManyReplicas = 7
    TooFewReplicas = 8


class Sync(NamedTuple):
    """`leading` is the index of the metric that called for the most or that failed, or -1 if none was read."""

    replicas: int
    reason: Reason
    current: int
    leading: int
    proposal: int
    stabilized: int
    allowed: int


class PodCounts(NamedTuple):
    """Of the pods that the selector finds. `existing` leaves out those that have failed or are terminating."""

    selected: int
    existing: int
    ready: int


@dataclass(slots=True)
class MetricState:
    """A sync goes by `value`, which is in thousandths or NaN, or else by `census`. It leaves the last two behind."""

    target: Target
    is_single_value: bool
    value: float = math.nan
    census: Census = field(default_factory=Census)
    proposal: int = 0
    problem: Problem = Problem.NONE


@dataclass(slots=True)
class HpaState:
    least: int
    most: int
    has_behavior: bool
    up: Pace
    down: Pace
    metrics: list[MetricState]
    changes: list[Change] = field(default_factory=list)
    is_new: bool = True


def hpa_state(hpa: Hpa, downscale_stabilization: float = DOWNSCALE_STABILIZATION) -> HpaState:
    spec = hpa.spec
    behavior = spec.behavior
    down_window = math.trunc(downscale_stabilization) if behavior else downscale_stabilization
    return HpaState(
        least=spec.min_replicas,
        most=spec.max_replicas,
        has_behavior=bool(behavior),
        up=pace_of(Rules.of(UP, behavior.scale_up if behavior else None, 0)),
        down=pace_of(Rules.of(DOWN, behavior.scale_down if behavior else None, down_window)),
        metrics=[MetricState(hpa.target(metric), metric.is_single_value) for metric in spec.metrics],
    )


@compilable
def reads_metrics_at(hpa: HpaState, current: int) -> bool:
    return hpa.least <= current <= hpa.most


@compilable
def sync(hpa: HpaState, now: float, current: int, pods: PodCounts) -> Sync:
    """Decide, and take it that the decision is carried out. `current` is the scale's spec."""
    if hpa.is_new:
        hpa.is_new = False
        _stabilize(hpa, now, current, current)  # so a new HPA waits one whole window
    in_range = reads_metrics_at(hpa, current)
    result = _follow_metrics(hpa, now, current, pods) if in_range else _return_to_range(hpa, current)
    if result.replicas != current and hpa.has_behavior:
        pace = hpa.up if result.replicas > current else hpa.down
        remember(pace, hpa.changes, Change(now, result.replicas - current))
    return result


@compilable
def propose(metric: MetricState, current: int, pods: PodCounts) -> None:
    if metric.is_single_value:
        metric.proposal = propose_from_value(metric.target, int(metric.value), current, pods.existing, pods.ready)
    else:
        metric.proposal = propose_from_pods(metric.target, metric.census, current)


@compilable
def _return_to_range(hpa: HpaState, current: int) -> Sync:
    if not current:
        count, reason = 0, Reason.ScalingDisabled
    elif current > hpa.most:
        count, reason = hpa.most, Reason.TooManyReplicas
    else:
        count, reason = hpa.least, Reason.TooFewReplicas
    return Sync(count, reason, current, -1, current, current, count)


@compilable
def _follow_metrics(hpa: HpaState, now: float, current: int, pods: PodCounts) -> Sync:
    metrics = hpa.metrics
    highest = failed = -1
    for index in range(len(metrics)):
        metric = metrics[index]
        metric.problem = _problem(metric, current, pods)
        if metric.problem != Problem.NONE:
            failed = index if failed < 0 else failed
            continue
        propose(metric, current, pods)
        if highest < 0 or metric.proposal > metrics[highest].proposal:
            highest = index
    # The metric that cannot be read might be the one that needs these replicas.
    if failed >= 0 and (highest < 0 or metrics[highest].proposal < current):
        return Sync(current, Reason.FailedGetMetric, current, failed, current, current, current)
    proposal = max(metrics[highest].proposal, 0)
    stable = _stabilize(hpa, now, current, proposal)
    allowed = _allowed(hpa, now, current, stable)
    count, reason = _limit(hpa, current, stable, allowed)
    if count == stable != proposal:
        going_up = hpa.has_behavior and proposal >= current
        reason = Reason.ScaleUpStabilized if going_up else Reason.ScaleDownStabilized
    return Sync(count, reason, current, highest, proposal, stable, allowed)


@compilable
def _problem(metric: MetricState, current: int, pods: PodCounts) -> Problem:
    target = metric.target
    if not metric.is_single_value:
        if not metric.census.measured:
            return Problem.NO_SAMPLE
        return Problem.NO_REQUEST if target.is_utilization and not target.request else Problem.NONE
    if math.isnan(metric.value):
        return Problem.NO_VALUE
    if target.is_value and current and not pods.selected and not within_tolerance(target, metric.value / target.amount):
        return Problem.NO_POD
    return Problem.NONE


@compilable
def _stabilize(hpa: HpaState, now: float, current: int, proposal: int) -> int:
    highest = stabilize(hpa.down, now, proposal)
    if not hpa.has_behavior:
        return highest  # so an earlier proposal that a limit held back can still raise the count
    return min(max(current, stabilize(hpa.up, now, proposal)), highest)


@compilable
def _allowed(hpa: HpaState, now: float, current: int, wanted: int) -> int:
    """Give how far the rate of scaling lets the count go towards `wanted`."""
    if wanted == current:
        return current
    if not hpa.has_behavior:
        return max(2 * current, 4) if wanted > current else 0
    return furthest(hpa.up if wanted > current else hpa.down, now, current, hpa.changes)


@compilable
def _limit(hpa: HpaState, current: int, wanted: int, allowed: int) -> tuple[int, Reason]:
    if wanted > current:
        if allowed < min(wanted, hpa.most):
            return allowed, Reason.ScaleUpLimit
        if wanted > hpa.most:
            return hpa.most, Reason.TooManyReplicas
    elif wanted < current:
        if allowed > max(wanted, hpa.least):
            return allowed, Reason.ScaleDownLimit
        if wanted < hpa.least:
            return hpa.least, Reason.TooFewReplicas
    return wanted, Reason.DesiredWithinRange
