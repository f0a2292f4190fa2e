"""A scenario's `workload`: a short way to write the pods that a run starts for itself."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .._core.load import CPU, EXTERNAL, MEMORY, METRIC
from .._core.units import format_amount
from .._parsing.validation import Count, Cpu, ExternalName, Memory, MetricName, MetricValue, Seconds, StrictModel
from .replacement import Strategy
from .template import DEFAULT_PORT, MAIN_CONTAINER, SIDECAR_CONTAINER, quantities

# The HPA ignores CPU samples that began before the pod was ready, but knows that time only to the second.
# Three successes put a second between the start-up's CPU and readiness.
OUR_PROBE = {"periodSeconds": 1, "timeoutSeconds": 5, "successThreshold": 3}


class Amounts(StrictModel):
    cpu: Cpu | None = None
    memory: Memory | None = None


class Startup(Amounts):
    """What each new pod uses at first, besides its share and its baseline."""

    duration: Seconds = Field(0.0, alias="for", description="How long that lasts, from the pod's start.")
    ready_after: Seconds = Field(default=0.0, description="When the pod becomes ready, from its start.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if bool(self.cpu or self.memory) != bool(self.duration) or not (self.duration or self.ready_after):
            raise ValueError("give an amount and a length, as {cpu: 800m, for: 40s}, or `ready_after`, or all three")
        return self


class Capacity(Amounts):
    """What one pod can serve. For CPU and memory, that is by default its limit, or else its request."""

    metrics: dict[MetricName, MetricValue] = Field(default_factory=dict)
    external: dict[ExternalName, MetricValue] = Field(default_factory=dict)

    @property
    def levels(self) -> dict[str, float]:
        levels = {
            resource: amount for resource, amount in ((CPU, self.cpu), (MEMORY, self.memory)) if amount is not None
        }
        named = ((METRIC, self.metrics), (EXTERNAL, self.external))
        return levels | {prefix + name: amount for prefix, amounts in named for name, amount in amounts.items()}

    @model_validator(mode="after")
    def _is_something(self) -> Self:
        if any(amount <= 0 for amount in self.levels.values()):
            raise ValueError("no number of pods would be enough: give amounts above zero")
        return self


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
    startup: Startup | None = None
    baseline: Amounts | None = Field(default=None, description="What each pod uses besides its share.")
    capacity: Capacity | None = None

    @property
    def ready_after(self) -> float:
        """The least time from a pod's start until it is ready."""
        return self.startup.ready_after if self.startup else 0.0

    @property
    def strategy(self) -> Strategy:
        return Strategy.of(self.kind, self.controller_spec())

    def server_arguments(self, *, starting: bool = True, least_ready_after: float = 0.0) -> list[str]:
        """For the container that takes load by default."""
        baseline, startup = self.baseline or Amounts(), self.startup if starting else None
        flags: dict[str, float | None] = {"baseline-cpu": baseline.cpu, "baseline-memory": baseline.memory}
        if startup:
            flags |= {"startup-cpu": startup.cpu, "startup-memory": startup.memory, "startup-seconds": startup.duration}
        flags["ready-after"] = max(startup.ready_after if startup else 0.0, least_ready_after)
        return [f"--{flag}={f'{value:.3f}'.removesuffix('.000')}" for flag, value in flags.items() if value]

    def controller_spec(self) -> dict[str, Any]:
        """The workload's spec, less its count, selector and pod template."""
        return {"podManagementPolicy": "Parallel"} if self.kind == "StatefulSet" else {}

    def pod_spec(self, labels: Mapping[str, str] | None = None) -> dict[str, Any]:
        """As Kubernetes spells it, less the image. `labels` are those that the pods will have."""
        containers = [
            {
                "name": each.container or role,
                "args": [f"--port={port}", *(self.server_arguments() if each is self else ())],
                "ports": [{"name": role, "containerPort": port}],
                "resources": each.manifest(),
                "readinessProbe": {"httpGet": {"path": "/healthz", "port": port}, **OUR_PROBE},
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
