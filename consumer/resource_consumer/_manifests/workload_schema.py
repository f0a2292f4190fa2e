"""The parts of a workload's manifest that matter to autoscaling. Every other part is ignored."""

import re
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from .._autoscaling.hpa.spec import LabelSelector
from .._autoscaling.spec import Quantity
from .._core.load import MEMORY
from .._core.units import parse_count, parse_memory
from .._parsing.validation import Count, read_with


def _count_or_percentage(value: object) -> int | str:
    return str(value) if re.fullmatch("[0-9]{1,9}%", str(value)) else parse_count(value)


CountOrPercentage: TypeAlias = Annotated[int | str, read_with(_count_or_percentage)]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)

    def manifest(self, *only: str) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True, include={*only} or None, warnings=False)


class Resources(Part):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}

    @field_validator("requests", "limits")
    @classmethod
    def _is_a_likely_memory(cls, amounts: dict[str, str]) -> dict[str, str]:
        parse_memory(amounts.get(MEMORY, 0))  # so that a slip such as 128m is named
        return amounts


class Probe(Part):
    initial_delay_seconds: Count | None = None
    period_seconds: Count | None = None
    timeout_seconds: Count | None = None
    success_threshold: Count | None = None
    failure_threshold: Count | None = None


class Container(Part):
    name: str
    resources: Resources | None = None
    restart_policy: str | None = None
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    liveness_probe: Probe | None = None


class Toleration(Part):
    model_config = ConfigDict(extra="allow")
    toleration_seconds: int | None = None


class NodePreference(Part):
    weight: Count
    preference: dict[str, Any]


class NodeAffinity(Part):
    required_during_scheduling_ignored_during_execution: dict[str, Any] | None = None
    preferred_during_scheduling_ignored_during_execution: list[NodePreference] = []


class PodTerm(Part):
    topology_key: str
    label_selector: LabelSelector | None = None


class PodPreference(Part):
    weight: Count
    pod_affinity_term: PodTerm


class PodAffinity(Part):
    required_during_scheduling_ignored_during_execution: list[PodTerm] = []
    preferred_during_scheduling_ignored_during_execution: list[PodPreference] = []


class Affinity(Part):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(PodTerm):
    max_skew: Count
    when_unsatisfiable: str
    min_domains: Count | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class PodSpec(Part):
    containers: Annotated[list[Container], Field(min_length=1, max_length=100)]
    init_containers: Annotated[list[Container], Field(max_length=100)] = []
    resources: Resources | None = None
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    affinity: Affinity | None = None
    topology_spread_constraints: list[Spread] = []
    scheduler_name: str | None = None
    runtime_class_name: str | None = None


class PodMetadata(Part):
    labels: dict[str, Any] = {}


class Template(Part):
    metadata: PodMetadata | None = None
    spec: PodSpec


class RollingUpdate(Part):
    max_surge: CountOrPercentage | None = None
    max_unavailable: CountOrPercentage | None = None

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if {self.max_surge, self.max_unavailable} <= {0, "0%"}:
            raise ValueError("maxSurge and maxUnavailable are both 0, which the API server refuses: raise one")
        return self


class UpdateStrategy(Part):
    type: str | None = None
    rolling_update: RollingUpdate | None = None
    # An Argo Rollout's, and a DeploymentConfig's.
    canary: RollingUpdate | None = None
    blue_green: Part | None = None
    rolling_params: RollingUpdate | None = None


class WorkloadSpec(Part):
    replicas: Count | None = None
    min_ready_seconds: Count | None = None
    pod_management_policy: str | None = None
    strategy: UpdateStrategy | None = None
    update_strategy: UpdateStrategy | None = None
    template: Template
