"""What the modelled HPA and KEDA read and decide, as the events that the real ones' statuses give."""

import copy
from collections.abc import Sequence
from itertools import zip_longest

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Decision, MetricRead
from .._autoscaling.hpa.reading import reading_event
from .._autoscaling.keda.operator import Poll, Values
from .._autoscaling.keda.reading import poll_event
from .._autoscaling.keda.scaled_object import KedaHpa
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
    for notice in (Notice(t=0.0, message=message), *scenario.notices):
        emit(notice)


class Status:
    """Emits only what has changed."""

    def __init__(self, autoscaler: Hpa, timings: ClusterTimings) -> None:
        self._autoscaler = autoscaler
        self._first_samples_due = 3 * timings.metrics_resolution
        self._reads: Sequence[MetricRead] = ()
        self._condition: tuple[str, str, bool] | None = None
        self._polled: Values = {}
        self._is_active: bool | None = None
        self._falls_back = False

    def copy(self) -> "Status":
        return copy.copy(self)

    def start(self, emit: Listener) -> None:
        for metric in (each for each in self._autoscaler.spec.metrics if self._autoscaler.looks_at(each, 1)):
            emit(self._reading(0.0, MetricRead(metric, problem="there has been no sync")))

    def reads_as_well(self, decision: Decision) -> bool:
        """Whether the same metrics could be read as when it last said so."""
        return [not read.problem for read in decision.reads] == [not read.problem for read in self._reads]

    def update(self, emit: Listener, now: float, current: int, decision: Decision, hpa: Hpa | None = None) -> bool:
        """Returns whether a reading changed. `hpa` is for pods whose requests have changed."""
        self._autoscaler, is_kedas = hpa or self._autoscaler, isinstance(self._autoscaler, KedaHpa)
        self._polled = {} if decision.reads else self._polled
        changed = [
            read for read, was in zip_longest(decision.reads, self._reads) if read and read[:5] != (was or ())[:5]
        ]
        self._reads = decision.reads or self._reads
        for read in changed:
            emit(self._reading(now, read))
        reason, message = decision.reason, decision.message
        stuck = (
            now > self._first_samples_due
            if reason.startswith("Failed")
            else reason == "ScalingDisabled" and not is_kedas
        )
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

    def tell_fallback(self, emit: Listener, now: float, falls_back: bool) -> bool:
        if falls_back == self._falls_back:
            return False
        self._falls_back = falls_back
        emit(ConditionChanged(t=now, condition="Fallback", holds=falls_back))
        message = "a trigger falls back" if falls_back else "no trigger falls back any more"
        emit(PlatformNoted(t=now, subject="keda", reason="Fallback", message=message))
        return True

    def tell_poll(self, emit: Listener, now: float, count: int, poll: Poll, *, briefly: bool = False) -> bool:
        """Returns whether there was anything to tell. `briefly` leaves out values that only differ in size."""
        news = poll.active != self._is_active
        if news:
            self._is_active = poll.active
            emit(ConditionChanged(t=now, condition="Active", holds=poll.active))
        if not (count and poll.replicas) and poll.values != self._polled:
            assert isinstance(self._autoscaler, KedaHpa)
            for load, value in poll.values.items():
                is_alike = load in self._polled and (value is None) == (self._polled[load] is None)
                if not is_alike or (value != self._polled[load] and (news or not briefly)):
                    self._polled, self._reads, news = {**self._polled, load: value}, (), True
                    emit(poll_event(now, self._autoscaler, load, value))
        if poll.replicas != count:
            message = f"from {count} to {poll.replicas}: {poll.why}"
            emit(PlatformNoted(t=now, subject="keda", reason="Rescale", message=message))
        return news

    def _reading(self, now: float, read: MetricRead) -> AutoscalerRead:
        metric, kind = read.metric, read.metric.source.target.type
        amount = utilization = None
        if not read.problem:
            amount = read.usage / (1 if metric.load == CPU else 1000) / (1 if kind == "Value" else max(read.pods, 1))
            if kind == "Utilization":
                utilization = self._autoscaler.utilization(metric, read.usage, read.pods)
        return reading_event(now, self._autoscaler, metric, amount, utilization, read.pods)
