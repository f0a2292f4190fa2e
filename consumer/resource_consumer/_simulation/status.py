"""What the modelled controller reads and decides, as the events that a real HPA's status gives."""

import copy
from collections.abc import Sequence
from itertools import zip_longest

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Decision, MetricRead
from .._autoscaling.hpa.reading import reading_event
from .._core.events import AutoscalerRead, ConditionChanged, Listener, Notice, PlatformNoted
from .._core.load import CPU
from .._core.units import format_duration
from .._scenario.scenario import Scenario
from .._scenario.schema import ClusterTimings


def introduce_model(emit: Listener, scenario: Scenario) -> None:
    timings = scenario.timings
    message = (
        f"the model's timings: a sync every {format_duration(timings.sync_period)}, "
        f"a sample every {format_duration(timings.metrics_resolution)}, "
        f"pods ready after {format_duration(timings.pod_start)}"
    )
    for notice in (Notice(t=0.0, message=message), *scenario.remarks):
        emit(notice)


class Status:
    """Emits only what has changed."""

    def __init__(self, autoscaler: Hpa, timings: ClusterTimings) -> None:
        self._autoscaler = autoscaler
        self._first_samples_due = 3 * timings.metrics_resolution
        self._reads: Sequence[MetricRead] = ()
        self._condition: tuple[str, str, bool] | None = None

    def copy(self) -> "Status":
        return copy.copy(self)

    def start(self, emit: Listener) -> None:
        for metric in self._autoscaler.spec.metrics:
            emit(self._reading(0.0, MetricRead(metric, problem="there has been no sync")))

    def reads_as_well(self, decision: Decision) -> bool:
        """Whether the same metrics could be read as when it last said so."""
        return [not read.problem for read in decision.reads] == [not read.problem for read in self._reads]

    def update(self, emit: Listener, now: float, current: int, decision: Decision) -> bool:
        """Returns whether a reading changed."""
        changed = [read for read, before in zip_longest(decision.reads, self._reads) if read and read != before]
        self._reads = decision.reads or self._reads
        for read in changed:
            emit(self._reading(now, read))
        reason, message = decision.reason, decision.message
        stuck = reason == "ScalingDisabled" or (reason.startswith("Failed") and now > self._first_samples_due)
        if self._condition != (reason, message, stuck):
            self._condition = reason, message, stuck
            emit(PlatformNoted(t=now, subject="hpa sync", reason=reason, message=message, warning=stuck))
        if decision.replicas != current:
            emit(
                ConditionChanged(t=now, condition="ScaledToZero", holds=not decision.replicas)
            )  # the one that is modelled
            message = f"from {current} to {decision.replicas}: {message}"
            emit(PlatformNoted(t=now, subject="hpa", reason="SuccessfulRescale", message=message))
        return bool(changed)

    def _reading(self, now: float, read: MetricRead) -> AutoscalerRead:
        metric, kind = read.metric, read.metric.source.target.type
        amount = utilization = None
        if not read.problem:
            amount = read.usage / (1 if metric.load == CPU else 1000) / (1 if kind == "Value" else max(read.pods, 1))
            if kind == "Utilization":
                utilization = self._autoscaler.utilization(metric, read.usage, read.pods)
        return reading_event(now, self._autoscaler, metric, amount, utilization, read.pods)
