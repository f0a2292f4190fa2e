"""An autoscaling/v2 spec as Kubernetes spells it, less scaleTargetRef."""

import math
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from ..._core.load import EXTERNAL, METRIC, label
from ..._core.units import gauge_name, parse_cpu, parse_memory, parse_quantity, selected_name
from ..._parsing.validation import Count
from ..spec import AutoscalerSpec, Quantity, Spec

_FIGURES = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}


class MetricTarget(Spec):
    type: Literal["Utilization", "AverageValue", "Value"]
    average_utilization: Count | None = None
    average_value: Quantity | None = None
    value: Quantity | None = None

    @property
    def written(self) -> int | str | None:
        return {"Utilization": self.average_utilization, "AverageValue": self.average_value}.get(self.type, self.value)

    @cached_property
    def amount(self) -> Decimal:
        """A percentage for Utilization; otherwise cores, bytes or the metric's own unit."""
        return parse_quantity(self.written)

    @cached_property
    def milli(self) -> int:
        return math.ceil(self.amount * 1000)

    @model_validator(mode="before")
    @classmethod
    def _goes_by_its_figure(cls, given: Any) -> Any:
        """Take the type from the one figure that is given, whatever `type` says, as the controller does."""
        if not isinstance(given, dict) or given.get("type") not in list(_FIGURES):
            return given
        types = [kind for kind, key in _FIGURES.items() if key in given]
        return {**given, "type": types[0]} if len(types) == 1 else given

    @model_validator(mode="after")
    def _has_its_figure(self) -> Self:
        if self.written is None or not self.amount:
            raise ValueError(f"a target of type {self.type} needs `{_FIGURES[self.type]}` above zero")
        return self


class LabelRequirement(Spec):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] | None = None

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values or ()))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Spec):
    match_labels: dict[str, str] | None = None
    match_expressions: list[LabelRequirement] | None = None

    def __str__(self) -> str:
        """Write the selector as the controller sends it to a metrics API."""
        parts = [(key, f"{key}={value}") for key, value in (self.match_labels or {}).items()]
        parts += [(each.key, str(each)) for each in self.match_expressions or ()]
        return ",".join(text for _, text in sorted(parts, key=lambda part: part[0]))


class MetricIdentifier(Spec):
    name: str
    selector: LabelSelector | None = None


class ObjectReference(Spec):
    kind: str
    name: str
    api_version: str | None = None


class ResourceSource(Spec):
    name: Literal["cpu", "memory"]
    target: MetricTarget


class ContainerResourceSource(ResourceSource):
    container: str


class NamedSource(Spec):
    metric: MetricIdentifier
    target: MetricTarget


class ObjectSource(NamedSource):
    described_object: ObjectReference

    @field_validator("target", mode="before")
    @classmethod
    def _has_the_figure_of_its_type(cls, given: Any) -> Any:
        """For this one source, the controller goes by `type`."""
        key = _FIGURES.get(str(given.get("type"))) if isinstance(given, dict) else None
        if key and key not in given:
            raise ValueError(f"a target of type {given['type']} needs `{key}` above zero")
        return given


_TARGET_TYPES = {
    "Resource": ("Utilization", "AverageValue"),
    "ContainerResource": ("Utilization", "AverageValue"),
    "Pods": ("AverageValue",),
    "Object": ("Value", "AverageValue"),
    "External": ("Value", "AverageValue"),
}


class Metric(Spec):
    type: Literal["Resource", "ContainerResource", "Pods", "Object", "External"]
    resource: ResourceSource | None = None
    container_resource: ContainerResourceSource | None = None
    pods: NamedSource | None = None
    object: ObjectSource | None = None
    external: NamedSource | None = None

    @property
    def key(self) -> str:
        """Where this type's details are, in a spec and in a status."""
        return self.type[0].lower() + self.type[1:]

    @cached_property
    def source(self) -> ResourceSource | NamedSource:
        source = self.resource or self.container_resource or self.pods or self.object or self.external
        assert source
        return source

    @cached_property
    def load(self) -> str:
        """The resource of a `Load` that moves this metric."""
        if isinstance(self.source, ResourceSource):
            return self.source.name
        return self._load_called(self.source.metric.name)

    @property
    def selector(self) -> str:
        return "" if isinstance(self.source, ResourceSource) else str(self.source.metric.selector or "")

    def _load_called(self, name: str) -> str:
        return EXTERNAL + name if self.external else METRIC + gauge_name(name)

    @cached_property
    def container(self) -> str | None:
        return self.container_resource.container if self.container_resource else None

    @cached_property
    def is_single_value(self) -> bool:
        """Whether it is read as one figure, and not from each pod."""
        return self.type in ("Object", "External")

    @model_validator(mode="after")
    def _matches_its_type(self) -> Self:
        if {to_camel(name) for name in self.model_fields_set} != {"type", self.key}:
            raise ValueError(f"a metric of type {self.type} has `{self.key}` and no other source")
        if self.source.target.type not in _TARGET_TYPES[self.type]:
            raise ValueError(f"a {self.type} metric takes a target of type {' or '.join(_TARGET_TYPES[self.type])}")
        return self

    def check_units(self) -> None:
        """Refuse the classic slips. Kubernetes accepts them, so an HPA that already exists is not held to this."""
        if isinstance(self.source, ResourceSource) and self.source.target.type == "AverageValue":
            parse = parse_cpu if self.load == "cpu" else parse_memory
            parse(self.source.target.written)


class _SelectedMetric(Metric):
    """One whose name another metric of its HPA has too, with another selector."""

    @cached_property
    def load(self) -> str:
        assert isinstance(self.source, NamedSource)
        return self._load_called(selected_name(self.source.metric.name, self.selector))


class ScalingPolicy(Spec):
    type: Literal["Pods", "Percent"]
    value: Annotated[int, Field(gt=0)]
    period_seconds: Annotated[int, Field(gt=0, le=1800)]


class ScalingRules(Spec):
    stabilization_window_seconds: Annotated[int, Field(ge=0, le=3600)] | None = None
    select_policy: Literal["Max", "Min", "Disabled"] | None = None
    policies: Annotated[list[ScalingPolicy], Field(min_length=1)] | None = None
    tolerance: Quantity | None = None


class Behavior(Spec):
    scale_up: ScalingRules | None = None
    scale_down: ScalingRules | None = None


def _default_metrics() -> list[Metric]:
    target = {"type": "Utilization", "averageUtilization": 80}
    return [Metric.model_validate({"type": "Resource", "resource": {"name": "cpu", "target": target}})]


def _loads_with_several_selectors(metrics: list[Metric]) -> set[str]:
    selectors = {metric.load: metric.selector for metric in metrics}
    return {metric.load for metric in metrics if metric.selector != selectors[metric.load]}


class HpaSpec(AutoscalerSpec):
    KIND = "HorizontalPodAutoscaler"
    API_VERSION = "autoscaling/v2"
    KEY = "hpa"
    NOUN = "HPA"

    min_replicas: Count = 1
    max_replicas: Count
    metrics: list[Metric] = Field(default_factory=_default_metrics, min_length=1)
    behavior: Behavior | None = None

    @property
    def tolerances(self) -> list[str]:
        """The tolerances that the spec sets itself."""
        both = (self.behavior.scale_down, self.behavior.scale_up) if self.behavior else ()
        return [rules.tolerance for rules in both if rules and rules.tolerance is not None]

    @field_validator("metrics")
    @classmethod
    def _tells_selectors_apart(cls, metrics: list[Metric]) -> list[Metric]:
        shared = _loads_with_several_selectors(metrics)
        metrics = [_SelectedMetric.model_validate(each.manifest()) if each.load in shared else each for each in metrics]
        if shared := _loads_with_several_selectors(metrics):
            raise ValueError(f"two selectors differ only in punctuation, so both are {label(min(shared))}: change one")
        return metrics

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.max_replicas < max(self.min_replicas, 1):
            raise ValueError(f"maxReplicas is {self.max_replicas}: make it at least 1 and at least minReplicas")
        if not self.min_replicas and not any(metric.is_single_value for metric in self.metrics):
            raise ValueError("minReplicas 0 needs an Object or External metric, since no pod is left to measure")
        return self
