"""One HPA's control loop, a sync at a time: read the metrics, stabilize, limit, remember."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.load import label
from ..._core.units import format_duration
from .arithmetic import Hpa
from .behavior import DOWN, UP, Change, Rules, Window
from .pods import CPU_INITIALIZATION, READINESS_DELAY, PodState, take_census, to_milli
from .spec import Metric

DOWNSCALE_STABILIZATION = 300.0


class MetricRead(NamedTuple):
    """`usage` is in thousandths, and shared by `pods`. With a `problem` there are no figures."""

    metric: Metric
    proposal: int = 0
    usage: int = 0
    pods: int = 0
    problem: str = ""


@dataclass(slots=True)
class Decision:
    """`reason` is that of the condition in which a real HPA would show what settled the count."""

    replicas: int
    reason: str
    message: str
    reads: Sequence[MetricRead] = ()


class Controller:
    """The keywords are kube-controller-manager's flags, in seconds."""

    def __init__(
        self,
        autoscaler: Hpa,
        *,
        downscale_stabilization: float = DOWNSCALE_STABILIZATION,
        cpu_initialization: float = CPU_INITIALIZATION,
        readiness_delay: float = READINESS_DELAY,
    ) -> None:
        self.autoscaler = autoscaler
        self._spec = autoscaler.spec
        self._start_up = cpu_initialization, readiness_delay
        behavior = self._spec.behavior
        self._up = Rules.of(UP, behavior.scale_up if behavior else None, 0)
        down_window = math.trunc(downscale_stabilization) if behavior else downscale_stabilization
        self._down = Rules.of(DOWN, behavior.scale_down if behavior else None, down_window)
        self._highest, self._lowest = Window(self._down.window, UP), Window(self._up.window, DOWN)
        self._is_new = True
        self._changes: tuple[Change, ...] = ()

    def reconcile(
        self, now: float, current: int, pods: Sequence[PodState], values: Mapping[str, float | None]
    ) -> Decision:
        """Decide, and take it that the decision is carried out.

        `current` is the scale's spec. `values` has the Object and External metrics by `Metric.load`; one that is
        missing or None cannot be read.
        """
        if self._is_new:
            self._is_new = False
            self._stabilize(now, current, current)  # so a new HPA waits one whole window
        decision = self._out_of_range(current) or self._follow_metrics(now, current, pods, values)
        if decision.replicas != current and self._spec.behavior:
            rules = self._up if decision.replicas > current else self._down
            self._changes = rules.remember(self._changes, Change(now, decision.replicas - current))
        return decision

    def reads_metrics_at(self, current: int) -> bool:
        return self._spec.min_replicas <= current <= self._spec.max_replicas

    def keeps(self, now: float, current: int, proposal: int) -> bool:
        """A sync in which the metrics call for `proposal`, if it keeps the count. If not, `reconcile` must follow."""
        stable = self._stabilize(now, current, proposal)
        return stable == current or self._limit(now, current, stable)[0] == current

    def fork(self) -> "Controller":
        twin = copy.copy(self)
        twin._highest, twin._lowest = self._highest.copy(), self._lowest.copy()
        return twin

    def next_expiry(self, now: float) -> float:
        """After a sync at `now`: when something remembered runs out, so that the same input may decide otherwise."""
        both = self._up, self._down
        ends = [self._highest.next_expiry(now), self._lowest.next_expiry(now)]
        ends += [change.time + policy.period for change in self._changes for rules in both for policy in rules.policies]
        return min((end for end in ends if end > now), default=math.inf)

    def _out_of_range(self, current: int) -> Decision | None:
        least, most = self._spec.min_replicas, self._spec.max_replicas
        if least and not current:
            return Decision(0, "ScalingDisabled", "a workload that was set to zero replicas is left alone")
        if current > most:
            return Decision(most, "TooManyReplicas", f"{current} is above maxReplicas")
        if current < least:
            return Decision(least, "TooFewReplicas", f"{current} is below minReplicas")
        return None

    def _follow_metrics(
        self, now: float, current: int, pods: Sequence[PodState], values: Mapping[str, float | None]
    ) -> Decision:
        reads = [
            self._read_value(metric, current, pods, values.get(metric.load))
            if metric.is_single_value
            else self._read_pods(metric, now, current, pods)
            for metric in self._spec.metrics
        ]
        highest = failed = None
        for read in reads:
            if read.problem:
                failed = failed or read
            elif not highest or read.proposal > highest.proposal:
                highest = read
        # The metric that cannot be read might be the one that needs these replicas.
        if failed and (not highest or highest.proposal < current):
            message = f"{label(failed.metric.load)} cannot be read: {failed.problem}"
            return Decision(current, f"FailedGet{failed.metric.type}Metric", message, reads)
        assert highest
        proposal = max(highest.proposal, 0)
        stable = self._stabilize(now, current, proposal)
        count, reason, remark = self._limit(now, current, stable)
        if count == stable != proposal:
            going_up = self._spec.behavior and proposal >= current
            reason, rules = ("ScaleUpStabilized", self._up) if going_up else ("ScaleDownStabilized", self._down)
            remark = f", but it was {'lower' if going_up else 'higher'} within the last {format_duration(rules.window)}"
        return Decision(count, reason, f"{label(highest.metric.load)} calls for {proposal}{remark}", reads)

    def _read_value(self, metric: Metric, current: int, pods: Sequence[PodState], value: float | None) -> MetricRead:
        if value is None:
            return MetricRead(metric, problem="its API gives no value")
        usage, target = to_milli(metric.load, value), metric.source.target
        if (
            target.type == "Value"
            and current
            and not pods
            and not self.autoscaler.within_tolerance(usage / target.milli)
        ):
            return MetricRead(metric, problem="there is no pod to count")
        existing = sum(pod.count for pod in pods if not pod.terminating and pod.phase != "Failed")
        ready = sum(pod.count for pod in pods if pod.ready and pod.phase == "Running")  # even one that is terminating
        proposal = self.autoscaler.proposal_from_value(metric, usage, current, existing, ready)
        return MetricRead(metric, proposal, usage, existing)

    def _read_pods(self, metric: Metric, now: float, current: int, pods: Sequence[PodState]) -> MetricRead:
        census = take_census(now, pods, (metric.container, metric.load), *self._start_up)
        if not census.measured:
            return MetricRead(metric, problem="no ready pod has a sample of it")
        if metric.source.target.type == "Utilization" and not self.autoscaler.request(metric):
            return MetricRead(metric, problem="utilization is a share of requests, and a container has none")
        proposal = self.autoscaler.proposal_from_pods(metric, census, current)
        return MetricRead(metric, proposal, census.usage, census.measured)

    def _stabilize(self, now: float, current: int, proposal: int) -> int:
        highest, lowest = self._highest.add(now, proposal), self._lowest.add(now, proposal)
        # Without `behavior`, an earlier proposal that a limit held back can still raise the count.
        return min(max(current, lowest), highest) if self._spec.behavior else highest

    def _limit(self, now: float, current: int, wanted: int) -> tuple[int, str, str]:
        least, most = self._spec.min_replicas, self._spec.max_replicas
        if wanted > current:
            allowed = self._up.furthest(now, current, self._changes) if self._spec.behavior else max(2 * current, 4)
            if allowed < min(wanted, most):
                return allowed, "ScaleUpLimit", f", but the rate of scaling up is limited to {allowed} for now"
            if wanted > most:
                return most, "TooManyReplicas", f", but maxReplicas is {most}"
        elif wanted < current:
            allowed = self._down.furthest(now, current, self._changes) if self._spec.behavior else 0
            if allowed > max(wanted, least):
                return allowed, "ScaleDownLimit", f", but the rate of scaling down is limited to {allowed} for now"
            if wanted < least:
                return least, "TooFewReplicas", f", but minReplicas is {least}"
        return wanted, "DesiredWithinRange", ""
