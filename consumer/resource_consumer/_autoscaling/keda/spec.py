"""A ScaledObject's spec, less scaleTargetRef, with the annotations that pause it."""

import re
import sys
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, WithJsonSchema, model_validator

from ..._core.units import parse_count
from ..._parsing.validation import Count, StrictModel, read_with
from ..hpa.spec import Behavior
from ..spec import AutoscalerSpec, Spec

ANNOTATION = "autoscaling.keda.sh/"
_PAUSES = ("paused", "paused-replicas", "paused-scale-in", "paused-scale-out", "force-activation")
_FALSE = ("0", "f", "false")

Version: TypeAlias = tuple[int, int]
OLDEST: Version = (2, 17)
NEWEST: Version = (2, 20)


def format_version(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def parse_keda_version(value: object) -> Version:
    found = re.fullmatch(r"v?([0-9])\.([0-9]{2})(\.[0-9]+)?", str(value).strip())
    if found:
        version = int(found[1]), int(found[2])
        if OLDEST <= version <= NEWEST:
            return version
    modelled = f'"{format_version(OLDEST)}" to "{format_version(NEWEST)}"'
    raise ValueError(f"{str(value)[:40]!r} is not a version of KEDA that is modelled: write one from {modelled}")


def _text(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError("expected one value: write it in quotes")
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


_Text: TypeAlias = Annotated[str, read_with(_text)]
_Anything: TypeAlias = Annotated[Any, WithJsonSchema({"type": "object"})]


class TriggerFacts(StrictModel):
    """What a ScaledObject does not say about one of its triggers."""

    partitions: Annotated[Count, Field(gt=0)] | None = Field(default=None, description="Of a topic or an event hub.")
    per_pod: bool | None = Field(
        default=None, description="The query is a mean, so KEDA reads the step's total divided by the ready pods."
    )
    target: str | None = Field(default=None, description="For an external scaler: the key with the target.")
    activation: str | None = Field(default=None, description="Likewise, the key with the activation value.")


class TriggerSpec(Spec):
    type: str
    name: str | None = None
    metadata: dict[str, _Text] = Field(default_factory=dict)
    metric_type: Literal["AverageValue", "Value", "Utilization", ""] | None = None
    use_cached_metrics: bool | None = None
    authentication_ref: _Anything = Field(default=None, exclude=True)

    @property
    def is_resource(self) -> bool:
        return self.type in ("cpu", "memory")


class Fallback(Spec):
    failure_threshold: Count
    replicas: Count
    behavior: (
        Literal["static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower", "scalingModifiers"]
        | None
    ) = None

    @property
    def is_by_formula(self) -> bool:
        """Whether a failing trigger is nil in the formula, which then decides."""
        return self.behavior == "scalingModifiers"

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the most that the fallback keeps the current count between."""
        return {
            "currentReplicas": (0, sys.maxsize),
            "currentReplicasIfHigher": (self.replicas, sys.maxsize),
            "currentReplicasIfLower": (0, self.replicas),
        }.get(self.behavior or "", (self.replicas, self.replicas))

    def count(self, current: int) -> int:
        least, most = self.bounds
        return min(max(current, least), most)


class HpaConfig(Spec):
    name: str | None = Field(default=None, exclude=True)  # ours must not take the name of the release's
    behavior: Behavior | None = None


class ScalingModifiers(Spec):
    formula: _Text | None = None
    target: _Text | None = None
    activation_target: _Text | None = None
    metric_type: Literal["AverageValue", "Value", "Utilization", ""] | None = None


class Advanced(Spec):
    horizontal_pod_autoscaler_config: HpaConfig | None = None
    restore_to_original_replica_count: bool | None = Field(default=None, exclude=True)
    scaling_modifiers: ScalingModifiers | None = None


class ScaledObjectSpec(AutoscalerSpec):
    KIND = "ScaledObject"
    API_VERSION = "keda.sh/v1alpha1"
    KEY = "keda"
    NOUN = "ScaledObject"

    polling_interval: Annotated[Count, Field(gt=0)] = 30
    cooldown_period: Count = 300
    initial_cooldown_period: Count | None = None
    idle_replica_count: Count | None = None
    min_replica_count: Count = 0
    max_replica_count: Count = 100
    advanced: Advanced | None = None
    fallback: Fallback | None = None
    triggers: Annotated[list[TriggerSpec], Field(min_length=1, max_length=100)]
    annotations: dict[str, _Text] | None = Field(default=None, description="Those of KEDA's that pause it.")

    @classmethod
    def target_of(cls, item: dict[str, Any]) -> dict[str, Any]:
        target = super().target_of(item)
        return {
            **target,
            "apiVersion": target.get("apiVersion") or "apps/v1",
            "kind": target.get("kind") or "Deployment",
        }

    @classmethod
    def as_written_in(cls, item: dict[str, Any]) -> Any:
        spec = super().as_written_in(item)
        annotations = item.get("metadata", {}).get("annotations") or {}
        keys = [ANNOTATION + name for name in _PAUSES]
        known = {key: annotations[key] for key in keys if key in annotations}
        return {**spec, "annotations": known} if known and isinstance(spec, dict) else spec

    def as_object(self, metadata: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
        made = super().as_object(metadata, target)
        if annotations := made["spec"].pop("annotations", None):
            made["metadata"] = {**metadata, "annotations": annotations}
        return made

    def is_set(self, annotation: str) -> bool:
        """Tell whether one of KEDA's annotations is on. To KEDA, whatever is not false is true."""
        return (self.annotations or {}).get(ANNOTATION + annotation, "false").lower() not in _FALSE

    @property
    def modifiers(self) -> ScalingModifiers | None:
        given = self.advanced.scaling_modifiers if self.advanced else None
        return given if given and any(given.manifest().values()) else None

    @property
    def paused_count(self) -> int | None:
        given = (self.annotations or {}).get(f"{ANNOTATION}paused-replicas")
        return None if given is None else parse_count(given)

    @property
    def is_paused(self) -> bool:
        return self.paused_count is not None or self.is_set("paused")

    @property
    def idle_count(self) -> int | None:
        """What the operator scales to once no trigger is active, if it does."""
        if self.idle_replica_count is not None:
            return self.idle_replica_count
        return None if self.min_replica_count else 0

    @property
    def least_active_count(self) -> int:
        return max(self.min_replica_count, 1)

    @model_validator(mode="after")
    def _is_accepted_by_keda(self) -> Self:
        if self.max_replica_count < self.least_active_count:
            raise ValueError(f"maxReplicaCount is {self.max_replica_count}: make it at least 1 and minReplicaCount")
        # To this check of KEDA's, a minimum that is written as 0 is 1.
        least = self.least_active_count if "min_replica_count" in self.model_fields_set else 0
        if self.idle_replica_count is not None and self.idle_replica_count >= least:
            raise ValueError("KEDA wants idleReplicaCount below minReplicaCount: raise that, or drop idleReplicaCount")
        if unknown := {*(self.annotations or ())} - {ANNOTATION + name for name in _PAUSES}:
            raise ValueError(f"the annotation {min(unknown)} has no effect: use {ANNOTATION}{', '.join(_PAUSES)}")
        self.paused_count  # noqa: B018 (it refuses what is no count)
        return self
