"""What the modelled HPA and KEDA read and decide, as the events that the real ones' statuses give."""

import copy
from collections.abc import Sequence
from itertools import zip_longest

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Decision, MetricRead
from .._autoscaling.hpa.decided import decided_event
from .._autoscaling.hpa.reading import reading_event
from .._autoscaling.keda.operator import Poll, Values
from .._autoscaling.keda.reading import poll_event
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import AutoscalerRead, ConditionChanged, HpaDecided, KedaDecided, Listener, Notice, PlatformNoted
from .._core.load import CPU
from .._core.reasons import describe_decision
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
        self._decision: Decision | None = None
        self._trouble = ""
        self._poll: tuple[int, int, int, Values] = 0, 0, 0, {}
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
        self._autoscaler = hpa or self._autoscaler
        self._polled = {} if decision.reads else self._polled
        changed = [
            read for read, was in zip_longest(decision.reads, self._reads) if read and read[:5] != (was or ())[:5]
        ]
        self._reads = decision.reads or self._reads
        for read in changed:
            emit(self._reading(now, read))
        decided = decided_event(now, self._autoscaler, decision)
        if decision != self._decision or decision.replicas != current:
            self._decision = decision
            emit(decided)
        self._tell_if_stuck(emit, decided)
        if decision.replicas != current:  # the one condition that is modelled
            emit(ConditionChanged(t=now, condition="ScaledToZero", holds=not decision.replicas))
        return bool(changed)

    def _tell_if_stuck(self, emit: Listener, decided: HpaDecided) -> None:
        """Warn while the HPA cannot work, and say when it can again."""
        if decided.problem:
            is_stuck = decided.t > self._first_samples_due
        else:
            is_stuck = decided.reason == "ScalingDisabled" and not isinstance(self._autoscaler, KedaHpa)
        trouble = describe_decision(decided) if is_stuck else ""
        if trouble != self._trouble:
            self._trouble = trouble
            message = trouble or "it works again"
            reason = decided.reason
            emit(PlatformNoted(t=decided.t, subject="hpa sync", reason=reason, message=message, warning=is_stuck))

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
        outcome = count, poll.replicas, poll.reason
        if poll.replicas != count or outcome != self._poll[:3] or not (briefly or poll.values == self._poll[3]):
            self._poll = *outcome, poll.values
            emit(KedaDecided(t=now, current=count, replicas=poll.replicas, reason=poll.reason.name, values=poll.values))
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
