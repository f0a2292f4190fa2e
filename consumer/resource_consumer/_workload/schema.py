"""A scenario's `workload`: a short way to write the pods that a run starts for itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .._core.units import format_amount
from .._parsing.validation import Count, Cpu, Memory, StrictModel
from .template import DEFAULT_PORT, MAIN_CONTAINER, SIDECAR_CONTAINER, quantities


class Amounts(StrictModel):
    cpu: Cpu | None = None
    memory: Memory | None = None


class Resources(StrictModel):
    requests: Amounts = Field(default_factory=Amounts)
    limits: Amounts = Field(default_factory=Amounts)

    def manifest(self) -> dict[str, Any]:
        requests = {resource: amount for resource, amount in self.requests if amount is not None}
        limits = {resource: amount for resource, amount in self.limits if amount}
        return {key: quantities(given) for key, given in (("requests", requests), ("limits", limits)) if given}

    @model_validator(mode="after")
    def _requests_fit_limits(self) -> Self:
        for (resource, limit), (_, request) in zip(self.limits, self.requests, strict=True):
            if limit and (request or 0) > limit:
                raise ValueError(
                    f"the {resource} request is above the limit of {format_amount(resource, limit)}: lower it"
                )
        return self


class ContainerResources(Resources):
    container: Annotated[str, Field(min_length=1)] | None = Field(default=None, description="The container's name.")


class Workload(ContainerResources):
    """`requests` and `limits` are those of the container that takes load by default, which is named `consumer`."""

    kind: Literal["Deployment", "ReplicaSet", "StatefulSet"] = "Deployment"
    replicas: Count = 1
    sidecar: ContainerResources | None = Field(
        default=None,
        description="Adds a container named `sidecar`. It is idle unless a step says `container: sidecar`.",
    )
    pod: Resources | None = Field(default=None, description="Pod-level resources.")

    def pod_spec(self) -> dict[str, Any]:
        """As Kubernetes spells it, less the image."""
        containers = [
            {
                "name": each.container or role,
                "args": [f"--port={port}"],
                "ports": [{"name": role, "containerPort": port}],
                "resources": each.manifest(),
            }
            for port, (role, each) in enumerate(
                {MAIN_CONTAINER: self, SIDECAR_CONTAINER: self.sidecar}.items(), DEFAULT_PORT
            )
            if each
        ]
        return {"containers": containers} | ({"resources": self.pod.manifest()} if self.pod else {})

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if self.sidecar and (self.container or MAIN_CONTAINER) == (self.sidecar.container or SIDECAR_CONTAINER):
            raise ValueError("both containers have one name: give each its own `container`")
        return self
