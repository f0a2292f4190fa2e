"""The parts of a workload's manifest that matter to autoscaling. Every other part is ignored."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    model_validator,
)
from pydantic.alias_generators import to_camel

from .._autoscaling.hpa.spec import LabelSelector
from .._autoscaling.spec import Quantity
from .._core.load import MEMORY
from .._core.units import parse_count, parse_memory
from .._parsing.validation import Count, read_with
from .._workload.template import amount, quantities


def _count_or_percentage(value: object) -> int | str:
    return str(value) if re.fullmatch("[0-9]{1,9}%", str(value)) else parse_count(value)


CountOrPercentage: TypeAlias = Annotated[int | str, read_with(_count_or_percentage)]


def _in_units(written: dict[str, str]) -> dict[str, int]:
    parse_memory(written.get(MEMORY, 0))  # so that a slip such as 128m is named
    return {resource: amount(resource, quantity) for resource, quantity in written.items()}


# Written as quantities, and held as millicores, bytes or pieces.
Amounts: TypeAlias = Annotated[
    dict[str, int],
    GetPydanticSchema(lambda _, handler: handler(dict[str, Quantity])),
    AfterValidator(_in_units),
    PlainSerializer(quantities),
]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)

    def manifest(self, *only: str) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True, include={*only} or None, warnings=False)


class Resources(Part):
    requests: Amounts = {}
    limits: Amounts = {}

    def updated(self, requests: Mapping[str, int], limits: Mapping[str, int]) -> Self:
        return self.model_copy(update={"requests": {**self.requests, **requests}, "limits": {**self.limits, **limits}})


class Probe(Part):
    initial_delay_seconds: Count | None = None
    period_seconds: Count | None = None
    timeout_seconds: Count | None = None
    success_threshold: Count | None = None
    failure_threshold: Count | None = None


class Container(Part):
    name: str
    image: str = Field(default="", exclude=True)
    resources: Resources = Field(default_factory=Resources)
    restart_policy: str | None = None
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    liveness_probe: Probe | None = None

    @property
    def is_sidecar(self) -> bool:
        """Say whether, as an init container, it runs for the pod's whole life."""
        return self.restart_policy == "Always"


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
    resources: Resources = Field(default_factory=Resources)
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    affinity: Affinity | None = None
    topology_spread_constraints: list[Spread] = []
    scheduler_name: str | None = None
    runtime_class_name: str | None = None
    termination_grace_period_seconds: Count | None = None
    priority_class_name: str = Field(default="", exclude=True)
    host_network: bool = Field(default=False, exclude=True)

    @property
    def lasting(self) -> list[Container]:
        """The containers that run for the pod's whole life."""
        return [*self.containers, *(each for each in self.init_containers if each.is_sidecar)]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.lasting]

    def with_resources(self, change: Callable[[Container], Resources]) -> Self:
        def changed(containers: list[Container]) -> list[Container]:
            return [each.model_copy(update={"resources": change(each)}) for each in containers]

        update = {"containers": changed(self.containers), "init_containers": changed(self.init_containers)}
        return self.model_copy(update=update)

    def container_totals(self, part: str) -> dict[str, int]:
        """Add up the containers' `requests` or `limits`. An init container counts if its turn needs more."""
        running = Counter[str]()  # the containers that have started and stay
        init_peak = Counter[str]()
        for each in self.init_containers:
            own = getattr(each.resources, part)
            if each.is_sidecar:
                running.update(own)
            else:
                init_peak |= running + Counter(own)
        for each in self.containers:
            running.update(getattr(each.resources, part))
        return {key: max(running[key], init_peak[key]) for key in {**running, **init_peak}}

    def totals(self, part: str) -> dict[str, int]:
        """Give the whole pod's `requests` or `limits`, as the scheduler and a quota count them."""
        return {**self.container_totals(part), **getattr(self.resources, part)}


class Metadata(Part):
    labels: dict[str, Any] = {}
    annotations: dict[str, Any] = Field(default={}, exclude=True)


class Template(Part):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: PodSpec


class RollingUpdate(Part):
    max_surge: CountOrPercentage | None = None
    max_unavailable: CountOrPercentage | None = None

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if {self.max_surge, self.max_unavailable} <= {0, "0%"}:
            raise ValueError("maxSurge and maxUnavailable are both 0, which the API server refuses: raise one")
        return self


class Canary(RollingUpdate):
    steps: list[Part] = []
    traffic_routing: Part | None = None


class UpdateStrategy(Part):
    type: str | None = None
    rolling_update: RollingUpdate | None = None
    # An Argo Rollout's, and a DeploymentConfig's.
    canary: Canary | None = None
    blue_green: Part | None = None
    rolling_params: RollingUpdate | None = None


class ClaimSpec(Part):
    resources: Resources = Field(default_factory=Resources)


class ClaimTemplate(Part):
    spec: ClaimSpec = Field(default_factory=ClaimSpec)


class WorkloadSpec(Part):
    volume_claim_templates: list[ClaimTemplate] = Field(default=[], exclude=True)
    replicas: Count | None = None
    min_ready_seconds: Count | None = None
    pod_management_policy: str | None = None
    strategy: UpdateStrategy | None = None
    update_strategy: UpdateStrategy | None = None
    template: Template
