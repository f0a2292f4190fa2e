"""What an HPA, a VPA and the cluster's own events say, as events of ours."""

from collections.abc import Callable

from pydantic import ValidationError

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.reading import reading_event
from ..._autoscaling.hpa.spec import HpaSpec, Metric
from ..._core.events import AutoscalerRead, ConditionChanged, PlatformNoted, RecommendationChanged
from ..._core.load import CPU, MEMORY, describe_levels
from ..._core.units import parse_quantity
from ..._errors import ConfigError
from ..._kube.api import Object
from ..._runtime.stream import Stream
from ..._workload.template import PodTemplate, amounts
from .pods import Pods

_NOTABLE_EVENTS = ("Pulling", "Pulled", "SuccessfulRescale", "EvictedByVPA", "InPlaceResizedByVPA")


def read_hpa(hpa: Object, pod: PodTemplate | None, version: tuple[int, int] | None = None) -> Hpa:
    spec = {key: value for key, value in hpa["spec"].items() if key != "scaleTargetRef"}
    try:
        # A newer cluster may know more fields.
        return Hpa.on(pod, HpaSpec.model_validate(spec, extra="ignore"), version)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise ConfigError(f"cannot read HPA {hpa['metadata']['name']} ({where}: {problem['msg']})") from None


class HpaReader:
    def __init__(self, stream: Stream, pods: Pods) -> None:
        self._stream = stream
        self._pods = pods
        self._readings: dict[int, tuple[Object, int]] = {}
        self._conditions: dict[str, tuple[str, str]] = {}

    def update(self, autoscaler: Hpa, status: Object) -> None:
        now = self._stream.clock.now()
        pods = status.get("currentReplicas", 0)
        # After a scale-down, the pods that it has just averaged over may be gone before its status is here.
        ready = pods if status.get("desiredReplicas", pods) < pods else min(pods, self._pods.ready)
        entries = dict(enumerate(status.get("currentMetrics") or ()))
        for index, metric in enumerate(autoscaler.spec.metrics):
            current = (entries.get(index, {}).get(metric.key) or {}).get("current") or {}
            if self._readings.get(index) != (current, pods):
                self._readings[index] = current, pods
                self._stream.emit(_reading(now, autoscaler, metric, current, pods, ready))
        for condition in status.get("conditions") or ():
            state = condition.get("reason", ""), condition.get("message", "")
            if self._conditions.get(condition["type"]) != state:
                self._conditions[condition["type"]] = state
                self._stream.emit(
                    ConditionChanged(t=now, condition=condition["type"], holds=condition["status"] == "True")
                )
                broken = condition["status"] == "False" and condition["type"] in ("AbleToScale", "ScalingActive")
                subject = f"hpa {condition['type']}"
                self._stream.emit(
                    PlatformNoted(t=now, subject=subject, reason=state[0], message=state[1], warning=broken)
                )


def _reading(now: float, autoscaler: Hpa, metric: Metric, current: Object, pods: int, ready: int) -> AutoscalerRead:
    key = "value" if metric.source.target.type == "Value" else "averageValue"
    amount = float(parse_quantity(current[key])) * (1000 if metric.load == CPU else 1) if key in current else None
    # An average over pods covers those that were ready; an external value is divided by all of them.
    measured = pods if metric.is_single_value else ready
    return reading_event(now, autoscaler, metric, amount, current.get("averageUtilization"), measured)


class VpaReader:
    def __init__(self, stream: Stream, default_container: str) -> None:
        self._stream = stream
        self._default_container = default_container
        self._targets: dict[str, dict[str, int]] = {}
        self._conditions: set[tuple[str, str, str]] = set()

    def update(self, status: Object) -> None:
        now = self._stream.clock.now()
        listed = (status.get("recommendation") or {}).get("containerRecommendations") or ()
        recommended = {each["containerName"]: each for each in listed}
        for name in {**self._targets, **recommended}:
            bounds = recommended.get(name, {})
            target = amounts(bounds.get("target"))
            if self._targets.get(name) == target:
                continue
            self._targets[name] = target
            low, high = (
                _describe_bound(bounds[key]) if key in bounds else "none" for key in ("lowerBound", "upperBound")
            )
            message = (
                f"{name}: {describe_levels(target)} (lower bound {low}; upper bound {high})"
                if target
                else f"{name}: withdrawn"
            )
            self._stream.emit(PlatformNoted(t=now, subject="vpa", reason="Recommendation", message=message))
            for alias in (name, "") if name == self._default_container else (name,):
                self._stream.emit(RecommendationChanged(t=now, container=alias, target=target))
        conditions = {
            (each["type"], each["status"], each.get("message", "")) for each in status.get("conditions") or ()
        }
        for kind, value, message in sorted(conditions - self._conditions):
            self._stream.emit(PlatformNoted(t=now, subject=f"vpa {kind}", reason=value, message=message))
        self._conditions = conditions


def _describe_bound(bound: Object) -> str:
    """With little history, the recommender's upper bound is far beyond any node."""
    levels = amounts(bound)
    return "none yet" if levels.get(CPU, 0) > 10**7 or levels.get(MEMORY, 0) > 2**45 else describe_levels(levels)


def event_reader(stream: Stream, concerns_us: Callable[[Object], bool]) -> Callable[[str, Object | None], None]:
    def read(_name: str, event: Object | None) -> None:
        if event is None or not concerns_us(event["involvedObject"]):
            return
        about, reason = event["involvedObject"], event.get("reason", "")
        # A server that is still starting fails its probe, and the pod's own status tells of lasting trouble.
        warning = event.get("type") == "Warning" and reason != "Unhealthy"
        if warning or reason in _NOTABLE_EVENTS or reason == "Unhealthy":
            subject = f"event on {about['kind']} {about['name']}"
            subject = "hpa" if reason == "SuccessfulRescale" else subject
            # The HPA repeats in events, on every sync, what its conditions already say.
            warning &= not reason.startswith(("FailedGet", "FailedComputeMetrics"))
            stream.emit(
                PlatformNoted(
                    t=stream.clock.now(),
                    subject=subject,
                    reason=reason,
                    message=event.get("message", ""),
                    warning=warning,
                )
            )

    return read
