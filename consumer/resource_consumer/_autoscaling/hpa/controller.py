"""An HPA's syncs for callers in plain Python: pods go in, and a decision with its figures comes out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .arithmetic import Hpa
from .pods import CPU_INITIALIZATION, READINESS_DELAY, PodState, take_census, to_milli
from .proposal import Census
from .spec import HpaSpec, Metric
from .sync import (
    DOWNSCALE_STABILIZATION,
    HpaState,
    MetricState,
    PodCounts,
    Problem,
    Reason,
    Sync,
    hpa_state,
    propose,
    reads_metrics_at,
    sync,
)

_PROBLEMS = {
    Problem.NO_VALUE: "its API gives no value",
    Problem.NO_POD: "there is no pod to count",
    Problem.NO_SAMPLE: "no ready pod has a sample of it",
    Problem.NO_REQUEST: "utilization is a share of requests, and a container has none",
}


class MetricRead(NamedTuple):
    """`usage` is in thousandths, and shared by `pods`. With a `problem` there are no figures."""

    metric: Metric
    proposal: int = 0
    usage: int = 0
    pods: int = 0
    problem: str = ""
    ready: int = 0  # that a target of type Value is multiplied by
    # The rest is as in a `Census`.
    mean: int = 0
    unsampled: int = 0
    assumed_mean: int = 0
    sampled_from: float = math.inf
    starting: int = 0


@dataclass(slots=True)
class Decision:
    """`reason` is that of the condition in which a real HPA would show what settled the count.

    `leading` is the index of the read that called for the most or that failed. Its `proposal` became `stabilized` in
    the windows, of which one of `window` seconds held it back. The rate policies went as far as `allowed`.
    """

    replicas: int
    reason: str
    reads: Sequence[MetricRead]
    current: int
    leading: int
    proposal: int
    stabilized: int
    allowed: int
    window: float


class Controller:
    """One HPA's controller. The keywords are kube-controller-manager's flags, in seconds."""

    def __init__(
        self,
        autoscaler: Hpa,
        *,
        downscale_stabilization: float = DOWNSCALE_STABILIZATION,
        cpu_initialization: float = CPU_INITIALIZATION,
        readiness_delay: float = READINESS_DELAY,
    ) -> None:
        self.autoscaler = autoscaler
        self._state = hpa_state(autoscaler, downscale_stabilization)
        self._start_up = cpu_initialization, readiness_delay

    def reconcile(
        self, now: float, current: int, pods: Sequence[PodState], values: Mapping[str, float | None]
    ) -> Decision:
        """Decide, and take it that the decision is carried out.

        `current` is the scale's spec. `values` has the Object and External metrics by `Metric.load`; one that is
        missing or None cannot be read.
        """
        spec = self.autoscaler.spec
        for metric, state in zip(spec.metrics, self._state.metrics, strict=True):
            if metric.is_single_value:
                value = values.get(metric.load)
                state.value = math.nan if value is None else to_milli(metric.load, value)
            else:
                key = metric.container, metric.load
                state.census = take_census(now, pods, key, state.target.request, *self._start_up)
        counts = PodCounts(
            selected=sum(pod.count for pod in pods),
            existing=sum(pod.count for pod in pods if not pod.terminating and pod.phase != "Failed"),
            ready=sum(pod.count for pod in pods if pod.ready and pod.phase == "Running"),  # even a terminating one
        )
        return decision_of(spec, self._state, sync(self._state, now, current, counts), counts)

    def reads_metrics_at(self, current: int) -> bool:
        return reads_metrics_at(self._state, current)


def decision_of(spec: HpaSpec, state: HpaState, result: Sync, pods: PodCounts) -> Decision:
    """Gather the figures of the sync that `state` has just been through."""
    reads = []
    if result.leading >= 0:
        reads = [_read(metric, each, pods) for metric, each in zip(spec.metrics, state.metrics, strict=True)]
    reason = Reason(result.reason).name
    if result.reason == Reason.FailedGetMetric:
        reason = f"FailedGet{reads[result.leading].metric.type}Metric"
    window = 0.0
    if result.stabilized != result.proposal:
        window = state.up.window if result.stabilized < result.proposal else state.down.window
    return Decision(
        replicas=result.replicas,
        reason=reason,
        reads=reads,
        current=result.current,
        leading=result.leading,
        proposal=result.proposal,
        stabilized=result.stabilized,
        allowed=result.allowed,
        window=window,
    )


def _read(metric: Metric, state: MetricState, pods: PodCounts) -> MetricRead:
    if state.problem:
        return MetricRead(metric, problem=_PROBLEMS[state.problem])
    if state.is_single_value:
        return MetricRead(metric, state.proposal, int(state.value), pods.existing, ready=pods.ready)
    census = state.census
    return MetricRead(
        metric,
        state.proposal,
        census.usage,
        census.measured,
        ready=pods.ready,
        mean=census.mean,
        unsampled=census.unsampled,
        assumed_mean=census.assumed_mean,
        sampled_from=census.sampled_from,
        starting=census.starting,
    )


def steady_decision(hpa: Hpa, totals: Sequence[float | None], pods: int) -> Decision | None:
    """Decide for that many ready and measured pods, with no window and no rate limit. `totals` are by metric.

    Metrics with no total are left out. Give None if that leaves none.
    """
    reads = []
    counts = PodCounts(pods, pods, pods)
    for metric, total in zip(hpa.spec.metrics, totals, strict=True):
        if total is not None:
            usage = to_milli(metric.load, total)
            state = MetricState(hpa.target(metric), metric.is_single_value, usage, Census(usage, pods))
            propose(state, pods, counts)
            reads.append(_read(metric, state, counts))
    if not reads:
        return None
    leading = max(range(len(reads)), key=lambda index: reads[index].proposal)
    proposal = max(reads[leading].proposal, 0)
    count = hpa.clamp(proposal)
    reason = Reason.DesiredWithinRange
    if count != proposal:
        reason = Reason.TooManyReplicas if proposal > count else Reason.TooFewReplicas
    return Decision(count, reason.name, reads, pods, leading, proposal, proposal, count, 0.0)
