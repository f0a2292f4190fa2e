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
        self._readings: dict[int, tuple[Object, int]] = {}
        self._sampled: dict[int, int] = {}  # the pods that each metric's last average was over
        self._conditions: dict[str, tuple[str, str]] = {}
        self._told: dict[int, AutoscalerRead] = {}
        self._decided: HpaDecided | None = None
        self.has_pods = False  # at its last sync

    def forget(self) -> None:
        """Have the next status told in full."""
        self._readings.clear()
        self._told.clear()

    def update(self, autoscaler: Hpa, status: Object) -> None:
        now = self._stream.clock.now()
        pods = status.get("currentReplicas", 0)
        # After a scale-down, the pods that it has just averaged over may be gone before its status is here.
        ready = pods if status.get("desiredReplicas", pods) < pods else min(pods, self._pods.ready)
        entries = dict(enumerate(status.get("currentMetrics") or ()))
        self.has_pods, is_kedas = bool(pods), isinstance(autoscaler, KedaHpa)
        for index, metric in enumerate(autoscaler.spec.metrics):
            current = (entries.get(index, {}).get(metric.key) or {}).get("current") or {}
            if not pods and autoscaler.activation(metric) is not None and index in self._readings:
                self._readings[index] = {}, 0  # KEDA's polls stand for its readings meanwhile
            elif not _is_divided_by_zero(current):
                amount, before = _amount(metric, current), self._sampled.get(index)
                sampled = pods if metric.is_single_value else ready  # an external value is divided by all pods
                if before and before < sampled and not metric.is_single_value:
                    sampled = _pods_sampled(autoscaler, metric, amount, status, range(before, sampled + 1))
                if (self._readings.get(index), before) != ((current, pods), sampled):
                    self._readings[index], self._sampled[index] = (current, pods), sampled
                    utilization = current.get("averageUtilization")
                    self._told[index] = reading_event(now, autoscaler, metric, amount, utilization, sampled)
                    self._stream.emit(self._told[index])
            else:
                self._told.pop(index, None)
                self._readings.pop(index, None)
        self._tell_decision(now, autoscaler, status)
        for condition in status.get("conditions") or ():
            state = condition.get("reason", ""), condition.get("message", "")
            if self._conditions.get(condition["type"]) != state:
                self._conditions[condition["type"]] = state
                self._stream.emit(
                    ConditionChanged(t=now, condition=condition["type"], holds=condition["status"] == "True")
                )
                broken = condition["status"] == "False" and condition["type"] in ("AbleToScale", "ScalingActive")
                broken &= not (is_kedas and state[0] == "ScalingDisabled")
                subject = f"hpa {condition['type']}"
                self._stream.emit(
                    PlatformNoted(t=now, subject=subject, reason=state[0], message=state[1], warning=broken)
                )

    def _tell_decision(self, now: float, autoscaler: Hpa, status: Object) -> None:
        if not status.get("conditions"):  # it has not synced yet
            return
        reads = [self._told.get(index) for index in range(len(autoscaler.spec.metrics))]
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
    return float(parse_quantity(current[key])) * (1000 if metric.load == CPU else 1) if key in current else None


def _pods_sampled(hpa: Hpa, metric: Metric, mean: float | None, status: Object, possible: range) -> int:
    """An HPA does not say how many pods its mean is over, and new pods have no sample for a while.

    Its decision tells, since it counts those as idle. If it wants no more pods although nothing holds it back, its
    mean is over so few that they call for no more.
    """
    pods, reasons = status.get("currentReplicas", 0), {each.get("reason") for each in status.get("conditions") or ()}
    if mean is None:
        return possible[0]
    if not reasons & _NOT_HELD_BACK or reasons & _LIMITED:
        return possible[-1]
    return next((each for each in reversed(possible) if hpa.proposal(metric, mean * each, pods) <= pods), possible[0])


class VpaReader:
    def __init__(self, stream: Stream, default_container: str) -> None:
        self.recommendation: Recommendation = {}
        self._stream = stream
        self._default_container = default_container
        self._conditions: set[tuple[str, str, str]] = set()

    def update(self, status: Object, spec: VpaSpec | None = None) -> None:
        now, before, self.recommendation = self._stream.clock.now(), self.recommendation, recommendation_in(status)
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
        about, reason = event["involvedObject"], event.get("reason", "")
        # A server that is still starting fails its probe, and the pod's own status tells of lasting trouble.
        warning = event.get("type") == "Warning" and reason != "Unhealthy"
        if warning or reason in _NOTABLE_EVENTS or reason == "Unhealthy":
            subject = f"event on {about['kind']} {about['name']}"
            subject = _RESCALERS.get(reason) or ("keda event" if about["kind"] == "ScaledObject" else subject)
            # The HPA repeats in events, on every sync, what its conditions already say.
            warning &= not reason.startswith(("FailedGet", "FailedComputeMetrics"))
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
