"""What an HPA, a VPA and the cluster's own events say, as events of ours."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from pydantic import ValidationError

from ..._autoscaling.autoscalers import Autoscalers
from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.reading import reading_event
from ..._autoscaling.hpa.spec import HpaSpec, Metric
from ..._autoscaling.keda.scaled_object import KedaHpa
from ..._autoscaling.spec import AutoscalerSpec
from ..._autoscaling.vpa.reading import recommendation_events
from ..._autoscaling.vpa.recommender import NO_UPPER_BOUND, Bounds, Recommendation
from ..._autoscaling.vpa.spec import VpaSpec
from ..._core.events import AutoscalerRead, ConditionChanged, HpaDecided, PlatformNoted
from ..._core.load import CPU
from ..._core.units import parse_quantity
from ..._errors import ConfigError
from ..._kube.api import Object
from ..._runtime.stream import Stream
from ..._workload.template import amounts
from .decisions import observed_decision
from .keda.reader import with_its_hpa
from .pods import Pod, Pods

_Spec = TypeVar("_Spec", bound=AutoscalerSpec)
_GO_SELECTOR = re.compile(r"\((&LabelSelector\{.*\}|nil)\)(?= above target)")  # as the HPA prints an external metric's
_NOT_HELD_BACK = {"ReadyForNewScale", "ScaleDownStabilized"}
_SAMPLED_AFTER = 75.0  # seconds from a pod's readiness to the HPA's first usable sample of it, at most
_LIMITED = {"ScaleUpLimit", "TooManyReplicas"}
_RESCALERS = {"SuccessfulRescale": "hpa", "KEDAScaleTargetActivated": "keda", "KEDAScaleTargetDeactivated": "keda"}
_NOTABLE_EVENTS = ("Pulling", "Pulled", "EvictedByVPA", "InPlaceResizedByVPA", *_RESCALERS)


def spec_of(kind: type[_Spec], item: Object) -> _Spec:
    try:
        return kind.model_validate(kind.as_written_in(item), extra="ignore")  # a newer cluster may know more fields
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise ConfigError(f"cannot read {kind.NOUN} {item['metadata']['name']} ({where}: {problem['msg']})") from None


def with_hpa(known: Autoscalers, hpa: Object) -> Autoscalers:
    spec = spec_of(HpaSpec, hpa)
    keda = known.keda and with_its_hpa(known.keda, spec)
    return replace(known, hpa=keda.hpa if keda else spec, keda=keda)


class HpaReader:
    def __init__(self, stream: Stream, pods: Pods) -> None:
        self._stream = stream
        self._pods = pods
        self._readings: dict[int, tuple[Object, int]] = {}  # by the metric's index: its status, and the pods then
        self._sampled: dict[int, int] = {}  # the pods that each metric's last average was over
        self._conditions: dict[str, tuple[str, str]] = {}
        self._emitted: dict[int, AutoscalerRead] = {}
        self._decided: HpaDecided | None = None
        self.has_pods = False  # at the HPA's last sync

    def forget(self) -> None:
        """Forget the last readings, so that all of the next status is emitted."""
        self._readings.clear()
        self._emitted.clear()

    def update(self, autoscaler: Hpa, status: Object) -> None:
        now = self._stream.clock.now()
        self._emit_readings(now, autoscaler, status)
        self._emit_decision(now, autoscaler, status)
        self._emit_conditions(now, autoscaler, status)

    def _emit_readings(self, now: float, autoscaler: Hpa, status: Object) -> None:
        pods = status.get("currentReplicas", 0)
        # After a scale-down, the pods that it has just averaged over may be gone before its status is here.
        ready = pods if status.get("desiredReplicas", pods) < pods else min(pods, self._pods.ready)
        entries = dict(enumerate(status.get("currentMetrics") or ()))
        self.has_pods = bool(pods)
        for index, metric in enumerate(autoscaler.spec.metrics):
            current = (entries.get(index, {}).get(metric.key) or {}).get("current") or {}
            if not pods and autoscaler.activation(metric) is not None and index in self._readings:
                self._readings[index] = {}, 0  # KEDA's polls stand for its readings meanwhile
            elif _is_divided_by_zero(current):
                self._emitted.pop(index, None)
                self._readings.pop(index, None)
            else:
                amount = _amount(metric, current)
                sampled_before = self._sampled.get(index)
                sampled = pods if metric.is_single_value else ready  # an external value is divided by all pods
                if sampled_before and sampled_before < sampled and not metric.is_single_value:
                    sampled = _pods_sampled(autoscaler, metric, amount, status, range(sampled_before, sampled + 1))
                if self._readings.get(index) != (current, pods) or sampled_before != sampled:
                    self._readings[index] = current, pods
                    self._sampled[index] = sampled
                    utilization = current.get("averageUtilization")
                    self._emitted[index] = reading_event(now, autoscaler, metric, amount, utilization, sampled)
                    self._stream.emit(self._emitted[index])

    def _emit_conditions(self, now: float, autoscaler: Hpa, status: Object) -> None:
        for condition in status.get("conditions") or ():
            kind = condition["type"]
            reason = condition.get("reason", "")
            message = condition.get("message", "")
            if self._conditions.get(kind) == (reason, message):
                continue
            self._conditions[kind] = reason, message
            self._stream.emit(ConditionChanged(t=now, condition=kind, holds=condition["status"] == "True"))
            has_failed = condition["status"] == "False" and kind in ("AbleToScale", "ScalingActive")
            is_left_to_keda = isinstance(autoscaler, KedaHpa) and reason == "ScalingDisabled"
            warning = has_failed and not is_left_to_keda
            self._stream.emit(
                PlatformNoted(t=now, subject=f"hpa {kind}", reason=reason, message=message, warning=warning)
            )

    def _emit_decision(self, now: float, autoscaler: Hpa, status: Object) -> None:
        if not status.get("conditions"):  # it has not synced yet
            return
        reads = [self._emitted.get(index) for index in range(len(autoscaler.spec.metrics))]
        pods = self._pods
        current: int = status.get("currentReplicas", 0)
        desired: int = status.get("desiredReplicas", 0)
        # The pods of a scale-down may be gone already. Otherwise, all that it counted must be there, and no others.
        if pods.ready != current and not desired <= pods.ready < current:
            reads = [None] * len(reads)
        is_settled = now >= pods.became_ready_at + _SAMPLED_AFTER
        decided = observed_decision(now, autoscaler, status, reads, pods_are_settled=is_settled)
        if not self._decided or decided != replace(self._decided, t=now):
            self._decided = decided
            self._stream.emit(decided)


def _is_divided_by_zero(current: Object) -> bool:
    """Just after a wake from zero, the HPA averages over no pods, and reports an end of its integers' range."""
    return abs(parse_quantity(current.get("averageValue", "0"))) >= 2**62 / 1000


def _amount(metric: Metric, current: Object) -> float | None:
    key = "value" if metric.source.target.type == "Value" else "averageValue"
    if key not in current:
        return None
    amount = float(parse_quantity(current[key]))
    return amount * 1000 if metric.load == CPU else amount


def _pods_sampled(hpa: Hpa, metric: Metric, mean: float | None, status: Object, possible: range) -> int:
    """Infer how many pods the HPA's mean is over. The HPA does not say, and new pods have no sample for a while.

    Its decision shows the number, since it counts pods with no sample as idle. If it wants no more pods although
    nothing holds it back, its mean is over so few that they call for no more.
    """
    pods = status.get("currentReplicas", 0)
    reasons = {each.get("reason") for each in status.get("conditions") or ()}
    if mean is None:
        return possible[0]
    if not reasons & _NOT_HELD_BACK or reasons & _LIMITED:
        return possible[-1]
    for sampled in reversed(possible):
        if hpa.proposal(metric, mean * sampled, pods) <= pods:
            return sampled
    return possible[0]


class VpaReader:
    def __init__(self, stream: Stream, default_container: str) -> None:
        self.recommendation: Recommendation = {}
        self._stream = stream
        self._default_container = default_container
        self._conditions: set[tuple[str, str, str]] = set()

    def update(self, status: Object, spec: VpaSpec | None = None) -> None:
        now = self._stream.clock.now()
        before = self.recommendation
        self.recommendation = recommendation_in(status)
        for event in recommendation_events(now, before, self.recommendation, self._default_container, spec):
            self._stream.emit(event)
        conditions = {
            (each["type"], each["status"], each.get("message", "")) for each in status.get("conditions") or ()
        }
        for kind, value, message in sorted(conditions - self._conditions):
            self._stream.emit(PlatformNoted(t=now, subject=f"vpa {kind}", reason=value, message=message))
        self._conditions = conditions

    def would_change(self, pod: Pod) -> bool:
        return any(
            bounds.target != pod.requests.get(container, {}).get(resource)
            for container, by_resource in self.recommendation.items()
            for resource, bounds in by_resource.items()
        )


def recommendation_in(status: Object) -> Recommendation:
    found = {}
    for each in (status.get("recommendation") or {}).get("containerRecommendations") or ():
        lower, target, upper = (amounts(each.get(key)) for key in ("lowerBound", "target", "upperBound"))
        found[each["containerName"]] = {
            key: Bounds(lower.get(key, 0), amount, upper.get(key, NO_UPPER_BOUND)) for key, amount in target.items()
        }
    return found


def event_reader(stream: Stream, concerns_us: Callable[[Object], bool]) -> Callable[[str, Object | None], None]:
    def read(_name: str, event: Object | None) -> None:
        if event is None or not concerns_us(event["involvedObject"]):
            return
        about = event["involvedObject"]
        reason = event.get("reason", "")
        # A server that is still starting fails its probe, and the pod's own status tells of lasting trouble.
        warning = event.get("type") == "Warning" and reason != "Unhealthy"
        if warning or reason in _NOTABLE_EVENTS or reason == "Unhealthy":
            if reason in _RESCALERS:
                subject = _RESCALERS[reason]
            elif about["kind"] == "ScaledObject":
                subject = "keda event"
            else:
                subject = f"event on {about['kind']} {about['name']}"
            # The HPA repeats in events, on every sync, what its conditions already say.
            if reason.startswith(("FailedGet", "FailedComputeMetrics")):
                warning = False
            stream.emit(
                PlatformNoted(
                    t=stream.clock.now(),
                    subject=subject,
                    reason=reason,
                    message=_GO_SELECTOR.sub("", event.get("message", "")),
                    warning=warning,
                )
            )

    return read
