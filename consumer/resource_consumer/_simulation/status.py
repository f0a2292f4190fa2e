"""What the modelled controller reads and decides, as the events that a real HPA's status gives."""

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Decision, MetricRead
from .._autoscaling.hpa.reading import reading_event
from .._core.events import ConditionChanged, Listener, Notice, PlatformNoted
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


def scaled_to_zero(now: float, current: int, decision: Decision) -> ConditionChanged | None:
    """The one condition that is modelled."""
    if decision.replicas == current:
        return None
    return ConditionChanged(t=now, condition="ScaledToZero", holds=not decision.replicas)


class Status:
    """Emits only what has changed."""

    def __init__(self, emit: Listener, autoscaler: Hpa, timings: ClusterTimings) -> None:
        self._emit = emit
        self._autoscaler = autoscaler
        self._first_samples_due = 3 * timings.metrics_resolution
        self._reads: dict[int, MetricRead] = {}
        self._condition: tuple[str, str, bool] | None = None

    def start(self) -> None:
        for metric in self._autoscaler.spec.metrics:
            self._emit_reading(0.0, MetricRead(metric, problem="there has been no sync"))

    def update(self, now: float, current: int, decision: Decision) -> None:
        for index, read in enumerate(decision.reads):
            if self._reads.get(index) != read:
                self._reads[index] = read
                self._emit_reading(now, read)
        reason, message = decision.reason, decision.message
        stuck = reason == "ScalingDisabled" or (reason.startswith("Failed") and now > self._first_samples_due)
        if self._condition != (reason, message, stuck):
            self._condition = reason, message, stuck
            self._emit(PlatformNoted(t=now, subject="hpa sync", reason=reason, message=message, warning=stuck))
        if condition := scaled_to_zero(now, current, decision):
            self._emit(condition)
            message = f"from {current} to {decision.replicas}: {message}"
            self._emit(PlatformNoted(t=now, subject="hpa", reason="SuccessfulRescale", message=message))

    def _emit_reading(self, now: float, read: MetricRead) -> None:
        metric, kind = read.metric, read.metric.source.target.type
        amount = utilization = None
        if not read.problem:
            amount = read.usage / (1 if metric.load == CPU else 1000) / (1 if kind == "Value" else max(read.pods, 1))
            if kind == "Utilization":
                utilization = self._autoscaler.utilization(metric, read.usage, read.pods)
        self._emit(reading_event(now, self._autoscaler, metric, amount, utilization, read.pods))
