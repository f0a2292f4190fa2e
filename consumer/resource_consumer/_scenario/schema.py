"""The scenario format. Its JSON Schema is made from these models."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.scaled_object import ScaledObject
from .._autoscaling.keda.spec import ScaledObjectSpec, TriggerFacts, parse_keda_version
from .._autoscaling.vpa.spec import VpaSpec
from .._core.units import parse_cpu, parse_memory, parse_metric_value, parse_period, parse_version
from .._errors import ConfigError
from .._parsing.validation import (
    SCALAR_SCHEMA,
    Count,
    Cpu,
    ExternalName,
    Memory,
    MetricName,
    MetricValue,
    Rate,
    Seconds,
    StrictModel,
    read_with,
    scalar_or_mapping,
)
from .._workload.nodes import Nodes
from .._workload.schema import Workload
from .budget import Budget
from .expectation import Expectation, Range, parse_range
from .load_schema import Change
from .price import Price

FORMAT_VERSION = 1
ABSENT = "absent"
FAILING = "failing"
UNREACHABLE = "unreachable"

_RANGE_SCHEMA = {"anyOf": [SCALAR_SCHEMA, {"type": "array", "items": SCALAR_SCHEMA, "minItems": 2, "maxItems": 2}]}
_AnyRange: TypeAlias = Annotated[Any, WithJsonSchema(_RANGE_SCHEMA)]


def _value_or_word(words: tuple[str, ...], value: object) -> object:
    if value is None:
        raise ValueError(f"has no value: give a number, or write {' or '.join(words)}")
    return value if value in words else parse_metric_value(value)


_Form = Discriminator(scalar_or_mapping)
_Scalar = Tag("<scalar>")
_Mapping = Tag("<mapping>")
CpuLoad: TypeAlias = Annotated[Annotated[Cpu, _Scalar] | Annotated[Change[Cpu], _Mapping], _Form]
MemoryLoad: TypeAlias = Annotated[Annotated[Memory, _Scalar] | Annotated[Change[Memory], _Mapping], _Form]
RateLoad: TypeAlias = Annotated[Annotated[Rate, _Scalar] | Annotated[Change[Rate], _Mapping], _Form]
_MetricChange: TypeAlias = Annotated[Change[MetricValue], _Mapping]
_Gauge: TypeAlias = Annotated[float | str, read_with(partial(_value_or_word, (ABSENT,))), _Scalar]
_External: TypeAlias = Annotated[
    float | str, read_with(partial(_value_or_word, (ABSENT, FAILING, UNREACHABLE))), _Scalar
]


class ResourceRanges(StrictModel):
    cpu: Annotated[Range, PlainValidator(lambda value: parse_range(value, parse_cpu), _AnyRange)] | None = None
    memory: Annotated[Range, PlainValidator(lambda value: parse_range(value, parse_memory), _AnyRange)] | None = None

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("is empty: give a range for cpu or memory, such as cpu: [250m, 500m]")
        return self


class Expect(StrictModel):
    replicas: Annotated[Range, PlainValidator(lambda value: parse_range(value), _AnyRange)] | None = Field(
        default=None, description="The count to reach and stay at, or [LOW, HIGH]."
    )
    backlog: Count | None = Field(default=None, description="At most this many items wait in the queue.")
    within: Seconds | None = Field(default=None, description="How long reaching it may take. The default is 10m.")
    not_before: Seconds | None = Field(default=None, description="Reaching it sooner than this fails.")
    hold: Seconds | None = Field(default=None, description="How long it must then last.")
    never_above: Count | None = None
    never_below: Count | None = None
    path: Annotated[list[Count], Field(min_length=1)] | None = Field(
        default=None, description="Every count in order, from the one that the step begins with."
    )
    ready: bool | None = Field(default=None, description="With false, the pods need not be ready.")
    settled: bool | None = Field(
        default=None,
        description="With false, a count may be one that is passed through. With true, it must also settle `within`.",
    )
    requests: ResourceRanges | None = Field(default=None, description="The range that every pod's requests must be in.")
    recommendation: ResourceRanges | None = Field(
        default=None, description="The range that the VPA's target must be in."
    )
    conditions: dict[Literal["AbleToScale", "ScalingActive", "ScalingLimited", "ScaledToZero"], bool] | None = Field(
        default=None, description="The values that the HPA's conditions must have."
    )

    def expectation(self) -> Expectation:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        for name in given.keys() & {"requests", "recommendation"}:
            given[name] = {resource: span for resource, span in given[name] if span}
        given["path"] = tuple(self.path or ())
        given["settled"] = bool(self.settled)
        must_stay = self.settled is not False
        return Expectation(**given, count_must_stay=must_stay, bounds_must_stay=must_stay)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        self.expectation()
        return self


class ScenarioStep(StrictModel):
    """A load holds until a later step changes it, as do `per_replica` and `container`."""

    name: Annotated[str, Field(max_length=200)] | None = None
    cpu: CpuLoad | None = None
    memory: MemoryLoad | None = None
    metrics: dict[MetricName, Annotated[_Gauge | _MetricChange, _Form]] = Field(
        default_factory=dict, description="Gauges on the replicas' /metrics. `absent` removes one."
    )
    external: dict[ExternalName, Annotated[_External | _MetricChange, _Form]] = Field(
        default_factory=dict, description="External values: a number, `absent`, `failing` or `unreachable`."
    )
    arrivals: RateLoad | None = Field(default=None, description="Items that join the queue in each second.")
    enqueue: Count | None = Field(default=None, description="Items that join it all at once, as the step begins.")
    per_replica: bool | None = Field(
        default=None, description="With true, amounts are for each replica instead of totals."
    )
    container: str | None = Field(default=None, description="The container of each pod that takes the load.")
    duration: Seconds | None = Field(None, alias="for", description="The least time that the step lasts.")
    allow: list[Literal["saturation", "oom", "other_load", "disruption"]] = Field(default_factory=list)
    rollout: bool = Field(default=False, description="Replace every pod, as `kubectl rollout restart` does.")
    kill: Count | None = Field(default=None, description="Delete this many pods.")
    expect: Expect | None = None
    repeat: Count | None = Field(default=None, description="How many times to run the nested `steps`.")
    steps: "Annotated[list[ScenarioStep], Field(min_length=1)] | None" = None

    @model_validator(mode="after")
    def _is_a_step_or_a_group(self) -> Self:
        if self.repeat is not None or self.steps:
            if not self.repeat or not self.steps or self.model_fields_set - {"name", "repeat", "steps"}:
                raise ValueError("a group has `repeat` (1 or more), `steps` and perhaps `name`: move the rest inside")
        elif self.kill == 0 or (self.kill and self.rollout):
            raise ValueError("a step has `rollout`, or a `kill` of 1 or more, and not both: use two steps")
        elif not self.duration:
            loads = [self.cpu, self.memory, self.arrivals, *self.metrics.values(), *self.external.values()]
            changes = [load for load in loads if isinstance(load, Change)]
            has_length = any(change.trace or change.points for change in changes)
            endless = [change for change in changes if change.ramp_to is not None or change.wave]
            if endless and not has_length:
                kind = "wave" if endless[0].wave else "ramp"
                raise ValueError(f"a {kind} needs a length: add `for`, such as `for: 30s`")
            waits = self.expect and (self.expect.expectation().has_goal or self.expect.hold)
            if not (has_length or waits or self.rollout or self.kill):
                raise ValueError("this step would end at once: add `for`, such as `for: 30s`, or expect `replicas`")
        return self


class ClusterTimings(StrictModel):
    """The cluster that the HPA model stands for. The defaults are a stock cluster's."""

    sync_period: Annotated[float, read_with(parse_period)] = Field(
        default=15.0, description="The time between the controller's decisions."
    )
    metrics_resolution: Annotated[float, read_with(parse_period)] = Field(
        default=15.0, description="The time between a pod's samples, which is also the window of its CPU figure."
    )
    pod_start: Seconds = Field(default=5.0, description="The time from a new pod's creation until it is ready.")
    new_hpa: bool | None = Field(
        default=None,
        description="Whether the run makes the HPA, which fixes when it syncs. By default, if a step has `expect`.",
    )
    node_start: Seconds | None = Field(default=None, description="How long a pod that does not fit waits for a node.")
    spare_pods: Count = Field(default=0, description="How many more pods fit at the start.")
    pods_per_node: Count = Field(default=1, description="How many pods a new node holds.")
    kubernetes: Annotated[tuple[int, int], read_with(parse_version)] | None = Field(
        default=None, description="The cluster's version, such as 1.32. By default, the newest."
    )
    keda: Annotated[tuple[int, int], read_with(parse_keda_version)] | None = Field(
        default=None, description="KEDA's version, such as 2.17. By default, the newest that is modelled."
    )
    feature_gates: list[Literal["HPAConfigurableTolerance", "HPAScaleToZero"]] = Field(
        default_factory=list, description="The gates that the cluster turns on, besides those of its version."
    )

    @model_validator(mode="after")
    def _describes_nodes(self) -> Self:
        if self.node_start is None and self.model_fields_set & {"spare_pods", "pods_per_node"}:
            raise ValueError("nothing says how long a new node takes: add `node_start`, such as 3m")
        if self.node_start is not None and not ("pods_per_node" in self.model_fields_set and self.pods_per_node):
            raise ValueError("nothing says how many pods a new node holds: add `pods_per_node`, of 1 or more")
        return self

    def nodes(self, first_count: int) -> Nodes:
        """Return the room for pods. With no `node_start`, every pod fits."""
        if not self.node_start:
            return Nodes()
        return Nodes(first_count + self.spare_pods, self.pods_per_node, self.node_start)

    @property
    def until_sampled(self) -> float:
        """How long a new pod takes to be sampled. A VPA made sooner may recommend its minimum, and evict for that."""
        return 3 * self.metrics_resolution

    @property
    def sample_reach(self) -> float:
        """How far back a reading can see: a sample's window and its age, each up to two resolutions, and one sync."""
        return 4 * self.metrics_resolution + self.sync_period + 1

    @property
    def reading_patience(self) -> float:
        """How long an HPA may take to read a load: four times the slowest way, and enough for minikube's samples."""
        return max(180.0, 4 * (self.sync_period + self.metrics_resolution) + self.pod_start)


def _known_version(value: object) -> int:
    if str(value) != str(FORMAT_VERSION):
        raise ValueError(f"this release reads version {FORMAT_VERSION}, not {value}: upgrade resource-consumer")
    return FORMAT_VERSION


def _with_likely_units(spec: HpaSpec) -> HpaSpec:
    for metric in spec.metrics:
        metric.check_units()
    return spec


def _moment(value: object) -> float:
    try:
        moment = datetime.fromisoformat(str(value).strip())
        if moment.tzinfo and 1970 < moment.year < 3000:
            return moment.timestamp()
    except ValueError:
        pass
    raise ValueError(f"{str(value)[:60]!r} is not a time with a zone: write one such as 2026-03-02T07:00:00Z")


def _or_a_path(schema: dict[str, Any]) -> None:
    """Let the schema take a path too. The reader puts the manifest's spec in its place before the model sees it."""
    schema["anyOf"].append({"type": "string"})


class ScenarioFile(StrictModel):
    """A load over time, and what the autoscaler should do about it."""

    model_config = ConfigDict(json_schema_extra={"patternProperties": {"^(x-|\\$schema$)": {}}})

    version: Annotated[int, read_with(_known_version)] = FORMAT_VERSION
    name: Annotated[str, Field(max_length=200)] | None = None
    period: Annotated[float, read_with(parse_period)] | None = Field(
        default=None, description="The time between ticks. The default is 5s."
    )
    workload: Workload | None = Field(
        default=None, description="What to start, when the target is not an existing workload."
    )
    hpa: Annotated[HpaSpec, AfterValidator(_with_likely_units)] | None = Field(
        None,
        json_schema_extra=_or_a_path,
        description="An autoscaling/v2 spec, less scaleTargetRef. Or a manifest, as a relative PATH or PATH#NAME.",
    )
    keda: ScaledObjectSpec | None = Field(
        None, json_schema_extra=_or_a_path, description="A ScaledObject's spec, less scaleTargetRef. Or a manifest."
    )
    vpa: VpaSpec | None = Field(
        None, json_schema_extra=_or_a_path, description="A VerticalPodAutoscaler's spec, less targetRef. Or a manifest."
    )
    triggers: dict[str, TriggerFacts] = Field(
        default_factory=dict, description="By a trigger's name, what its ScaledObject does not say."
    )
    started_at: Annotated[float, read_with(_moment)] | None = Field(
        default=None, description="The model's wall clock at the first tick, for cron triggers."
    )
    manifests: str | list[str | dict[str, Any]] | None = Field(
        default=None, description="Files, folders or objects that supply the workload and its autoscalers."
    )
    doubt: str = Field(default="", description="Why no advice may rest on it. `scan` writes this.")
    price: Price | None = None
    budget: Budget = Field(default_factory=Budget)
    model: ClusterTimings = Field(default_factory=ClusterTimings)
    steps: Annotated[list[ScenarioStep], Field(min_length=1)]

    def autoscalers(self) -> Autoscalers:
        if self.hpa and self.keda:
            raise ConfigError("KEDA makes an HPA of its own, and two would fight: keep `hpa` or `keda`")
        keda = ScaledObject.of(self.keda, self.triggers, self.model.keda) if self.keda else None
        return Autoscalers(keda.hpa if keda else self.hpa, keda, self.vpa)
