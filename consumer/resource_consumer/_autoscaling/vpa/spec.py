"""A VerticalPodAutoscaler's spec, less targetRef."""

from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from ..._core.load import CPU, MEMORY
from ..._parsing.validation import Count
from ..._workload.template import amounts
from ..spec import AutoscalerSpec, Quantity, Spec


def _not_false(value: object) -> object:
    if value is False:
        raise ValueError('kubectl reads a bare Off as false: write "Off" in quotes')
    return value


_Resource: TypeAlias = Literal["cpu", "memory"]
_Mode: TypeAlias = Literal["Off", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Auto"]


class CpuBoost(Spec):
    type: Literal["Factor", "Quantity"]
    factor: Count | None = None
    quantity: Quantity | None = None
    duration_seconds: Count | None = None


class StartupBoost(Spec):
    cpu: CpuBoost | None = None


class EvictionRequirement(Spec):
    resources: list[_Resource]
    change_requirement: Literal["TargetHigherThanRequests", "TargetLowerThanRequests"]


class UpdatePolicy(Spec):
    update_mode: Annotated[_Mode, BeforeValidator(_not_false)] = "Recreate"
    min_replicas: Annotated[Count, Field(gt=0)] | None = None
    eviction_requirements: list[EvictionRequirement] | None = None
    evict_after_oom_seconds: Count | None = Field(default=None, alias="evictAfterOOMSeconds")


class ContainerPolicy(Spec):
    container_name: str
    mode: Annotated[Literal["Auto", "Off"], BeforeValidator(_not_false)] | None = None
    min_allowed: dict[_Resource, Quantity] | None = None
    max_allowed: dict[_Resource, Quantity] | None = None
    controlled_resources: list[_Resource] | None = None
    controlled_values: Literal["RequestsAndLimits", "RequestsOnly"] | None = None
    oom_bump_up_ratio: Quantity | None = None
    oom_min_bump_up: Quantity | None = None
    memory_aggregation_interval_seconds: Annotated[Count, Field(gt=0)] | None = None
    memory_aggregation_interval_count: Count | None = None
    startup_boost: StartupBoost | None = None

    @cached_property
    def resources(self) -> tuple[str, ...]:
        """The resources that the VPA sets."""
        given = (CPU, MEMORY) if self.controlled_resources is None else self.controlled_resources
        return () if self.mode == "Off" else tuple(given)

    @cached_property
    def bounds(self) -> tuple[dict[str, int], dict[str, int]]:
        """minAllowed and maxAllowed. A maximum of zero is none."""
        least = amounts({str(key): quantity for key, quantity in (self.min_allowed or {}).items()})
        most = amounts({str(key): quantity for key, quantity in (self.max_allowed or {}).items()})
        return least, {resource: amount for resource, amount in most.items() if amount}

    @property
    def sets_limits(self) -> bool:
        return self.controlled_values != "RequestsOnly"

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        least, most = self.bounds
        if crossed := [resource for resource in most if least.get(resource, 0) > most[resource]]:
            raise ValueError(f"minAllowed is above maxAllowed for {crossed[0]}: swap them")
        return self


class ResourcePolicy(Spec):
    container_policies: list[ContainerPolicy] = Field(default_factory=list)


class RecommenderName(Spec):
    name: str


class VpaSpec(AutoscalerSpec):
    KIND = "VerticalPodAutoscaler"
    API_VERSION = "autoscaling.k8s.io/v1"
    KEY = "vpa"
    NOUN = "VPA"
    TARGET = "targetRef"

    update_policy: UpdatePolicy = Field(default_factory=UpdatePolicy)
    resource_policy: ResourcePolicy | None = None
    recommenders: list[RecommenderName] | None = None
    startup_boost: StartupBoost | None = None

    @property
    def mode(self) -> str:
        return self.update_policy.update_mode

    @property
    def updates_pods(self) -> bool:
        return self.mode not in ("Off", "Initial")

    @property
    def least_pods(self) -> int:
        """The fewest pods that the updater acts on."""
        return self.update_policy.min_replicas or 2

    @property
    def policies(self) -> list[ContainerPolicy]:
        return self.resource_policy.container_policies if self.resource_policy else []

    @property
    def boosts_startup(self) -> bool:
        return bool(self.startup_boost or any(policy.startup_boost for policy in self.policies))

    def policy(self, container: str) -> ContainerPolicy:
        named = [each for each in self.policies if each.container_name == container]
        general = [each for each in self.policies if each.container_name == "*"]
        if named:
            return named[0]
        return general[-1] if general else ContainerPolicy.model_validate({"containerName": "*"})

    def raises_limit(self, container: str, resource: str) -> bool:
        policy = self.policy(container)
        return self.mode != "Off" and resource in policy.resources and policy.sets_limits
