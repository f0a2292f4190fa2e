"""The workload that a run starts for itself."""

from typing import Literal, Self

from pydantic import Field, model_validator

from .._core.load import CPU, MEMORY
from .._core.units import format_amount
from .._parsing.validation import Count, Cpu, Memory, StrictModel

MAIN_CONTAINER = "consumer"
SIDECAR_CONTAINER = "sidecar"


class Amounts(StrictModel):
    cpu: Cpu | None = None
    memory: Memory | None = None

    def given(self) -> dict[str, int]:
        return {resource: amount for resource, amount in self if amount}

    def stated(self) -> dict[str, int]:
        """With zeros. A limit of zero is no limit, but a request of zero is a request."""
        return {resource: amount for resource, amount in self if amount is not None}


class Resources(StrictModel):
    requests: Amounts = Field(default_factory=Amounts)
    limits: Amounts = Field(default_factory=Amounts)

    def effective_requests(self) -> dict[str, int]:
        """Kubernetes takes a limit for the request where there is none."""
        return self.limits.given() | self.requests.stated()

    @model_validator(mode="after")
    def _requests_fit_limits(self) -> Self:
        for resource, limit in self.limits.given().items():
            if self.requests.given().get(resource, 0) > limit:
                raise ValueError(
                    f"the {resource} request is above the limit of {format_amount(resource, limit)}: lower it"
                )
        return self


class Workload(Resources):
    """`requests` and `limits` are those of the container named "consumer"."""

    kind: Literal["Deployment", "ReplicaSet", "StatefulSet"] = "Deployment"
    replicas: Count = 1
    sidecar: Resources | None = Field(
        default=None,
        description="Adds a container named `sidecar`. It is idle unless a step says `container: sidecar`.",
    )
    pod: Resources | None = Field(default=None, description="Pod-level resources.")

    def containers(self) -> dict[str, Resources]:
        return {MAIN_CONTAINER: self} | ({SIDECAR_CONTAINER: self.sidecar} if self.sidecar else {})

    def limited(self) -> set[str]:
        """The resources on which a container, or the pod, has a limit."""
        return {
            resource for each in (*self.containers().values(), self.pod) if each for resource in each.limits.given()
        }

    def requests_seen_by_hpa(self) -> dict[tuple[str | None, str], int]:
        containers = {name: resources.effective_requests() for name, resources in self.containers().items()}
        return pod_requests(containers, self.pod.requests.given() if self.pod else {})


def pod_requests(containers: dict[str, dict[str, int]], pod_level: dict[str, int]) -> dict[tuple[str | None, str], int]:
    """Each container's requests, and under None the pod's: its own, or else the sum if no container lacks one."""
    requests: dict[tuple[str | None, str], int] = {
        (name, resource): amount for name, amounts in containers.items() for resource, amount in amounts.items()
    }
    for resource in (CPU, MEMORY):
        if resource in pod_level:
            requests[None, resource] = pod_level[resource]
        elif all(resource in amounts for amounts in containers.values()):
            requests[None, resource] = sum(amounts[resource] for amounts in containers.values())
    return requests
