"""What the modelled HPA and KEDA read and decide, as the events that the real ones' statuses give."""

import copy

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
    is_at_most = scenario.pod_start_varies and scenario.time_to_ready == timings.pod_start
    message = (
        f"the model's timings: a sync every {format_duration(timings.sync_period)}, "
        f"a sample every {format_duration(timings.metrics_resolution)}, "
        f"pods ready {'within' if is_at_most else 'after'} {format_duration(scenario.time_to_ready)}"
    )
    if scenario.hpa and scenario.has_new_hpa:
        message += ", and a new HPA. For one that is already there, set `model.new_hpa: false`"
    for notice in (Notice(t=0.0, message=message), *scenario.notices):
        emit(notice)


class Status:
    """Emits only what has changed."""

    def __init__(self, autoscaler: Hpa, timings: ClusterTimings) -> None:
        self._autoscaler = autoscaler
        self._first_samples_due = 3 * timings.metrics_resolution
        self._reads: dict[int, tuple[int, int, int, str]] = {}
        self._decision: Decision | None = None
        self._trouble = ""
        self._poll: Poll | None = None
        self._polled: Values = {}
        self._is_active: bool | None = None
        self._falls_back = False

    def copy(self) -> "Status":
        return copy.copy(self)

    def start(self, emit: Listener) -> None:
        for metric in (each for each in self._autoscaler.spec.metrics if self._autoscaler.looks_at(each, 1)):
            emit(self._reading(0.0, MetricRead(metric, problem="there has been no sync")))

    def update(self, emit: Listener, now: float, current: int, decision: Decision, hpa: Hpa | None = None) -> None:
        """Tell of a sync. `hpa` is for pods whose requests have changed."""
        self._autoscaler = hpa or self._autoscaler
        self._polled = {} if decision.reads else self._polled
        for index, read in enumerate(decision.reads):
            figures = read.proposal, read.usage, read.pods, read.problem
            if self._reads.get(index) != figures:
                self._reads = {**self._reads, index: figures}
                emit(self._reading(now, read))
        decided = decided_event(now, self._autoscaler, decision)
        if decision != self._decision or decision.replicas != current:
            self._decision = decision
            emit(decided)
        self._tell_if_stuck(emit, decided)
        if decision.replicas != current:  # the one condition that is modelled
            emit(ConditionChanged(t=now, condition="ScaledToZero", holds=not decision.replicas))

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

    def tell_fallback(self, emit: Listener, now: float, falls_back: bool) -> None:
        if falls_back == self._falls_back:
            return
        self._falls_back = falls_back
        emit(ConditionChanged(t=now, condition="Fallback", holds=falls_back))
        message = "a trigger falls back" if falls_back else "no trigger falls back any more"
        emit(PlatformNoted(t=now, subject="keda", reason="Fallback", message=message))

    def tell_poll(self, emit: Listener, now: float, count: int, poll: Poll) -> None:
        if poll.active != self._is_active:
            self._is_active = poll.active
            emit(ConditionChanged(t=now, condition="Active", holds=poll.active))
        if not (count and poll.replicas):  # then the HPA reads nothing
            assert isinstance(self._autoscaler, KedaHpa)
            for load, value in poll.values.items():
                if load not in self._polled or value != self._polled[load]:
                    self._polled = {**self._polled, load: value}
                    self._reads = {}
                    emit(poll_event(now, self._autoscaler, load, value))
        if poll.replicas != count or poll != self._poll:
            self._poll = poll
            emit(KedaDecided(t=now, current=count, replicas=poll.replicas, reason=poll.reason.name, values=poll.values))
        if poll.replicas != count:
            message = f"from {count} to {poll.replicas}: {poll.why}"
            emit(PlatformNoted(t=now, subject="keda", reason="Rescale", message=message))

    def _reading(self, now: float, read: MetricRead) -> AutoscalerRead:
        metric = read.metric
        kind = metric.source.target.type
        amount = utilization = None
        if not read.problem:
            amount = read.usage / (1 if metric.load == CPU else 1000) / (1 if kind == "Value" else max(read.pods, 1))
            if kind == "Utilization":
                utilization = read.mean
        return reading_event(now, self._autoscaler, metric, amount, utilization, read.pods)
