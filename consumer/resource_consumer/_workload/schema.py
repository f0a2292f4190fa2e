"""A scenario's `workload`: what it says of the pods. With manifests, each key overrides theirs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .._core.load import CPU, EXTERNAL, MEMORY, METRIC
from .._core.units import format_amount, parse_cpu, parse_cpu_time, parse_memory
from .._errors import ConfigError
from .._parsing.validation import (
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
)
from .template import MAIN_CONTAINER, SIDECAR_CONTAINER

_MOST_CONCURRENCY = 100_000
_LEAST_TIMEOUT = 0.1


class Amounts(StrictModel):
    cpu: Cpu | None = None
    memory: Memory | None = None

    @property
    def given(self) -> dict[str, int]:
        return {resource: amount for resource, amount in ((CPU, self.cpu), (MEMORY, self.memory)) if amount is not None}


class Startup(Amounts):
    """What each new pod uses at first, besides its share and its baseline."""

    duration: Seconds = Field(0.0, alias="for", description="How long that lasts, from the pod's start.")
    ready_after: Seconds = Field(default=0.0, description="When the pod becomes ready, from its start.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if bool(self.cpu or self.memory) != bool(self.duration) or not (self.duration or self.ready_after):
            raise ValueError("give an amount and a length, as {cpu: 800m, for: 40s}, or `ready_after`, or all three")
        return self


@dataclass(frozen=True)
class OfRequest:
    """A multiple of the container's request, which so holds for pods of any size."""

    share: float


def _amount_or_share(parse_amount: Callable[[object], int], value: object) -> int | OfRequest:
    text = str(value).strip()
    if not text.endswith("%"):
        return parse_amount(value)
    if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]{1,6})? ?%", text):
        raise ConfigError(f"{value!r} is not a share of the request: write one such as 120%")
    return OfRequest(float(text.removesuffix("%")) / 100)


class Capacity(StrictModel):
    """What one pod can serve. For CPU and memory, that is an amount or a share of its request: by default 100%."""

    cpu: Annotated[int | OfRequest, read_with(partial(_amount_or_share, parse_cpu))] | None = None
    memory: Annotated[int | OfRequest, read_with(partial(_amount_or_share, parse_memory))] | None = None
    metrics: dict[MetricName, MetricValue] = Field(default_factory=dict)
    external: dict[ExternalName, MetricValue] = Field(default_factory=dict)

    @property
    def levels(self) -> dict[str, float]:
        """The capacities that are given as amounts, and so hold for one size of pod."""
        levels: dict[str, float] = {key: each for key, each in self._resources.items() if isinstance(each, int)}
        levels |= {METRIC + name: amount for name, amount in self.metrics.items()}
        return levels | {EXTERNAL + name: amount for name, amount in self.external.items()}

    @property
    def shares(self) -> dict[str, float]:
        return {key: each.share for key, each in self._resources.items() if isinstance(each, OfRequest)}

    @property
    def _resources(self) -> dict[str, int | OfRequest | None]:
        return {CPU: self.cpu, MEMORY: self.memory}

    @model_validator(mode="after")
    def _is_something(self) -> Self:
        if any(amount <= 0 for amount in (self.levels | self.shares).values()):
            raise ValueError("no number of pods would be enough: give amounts above zero")
        return self


class QueueSpec(StrictModel):
    """Work that waits for the pods."""

    rate: Rate | None = Field(default=None, description="Items that one ready pod finishes in a second, or as 6/h.")
    cpu: Annotated[float, read_with(parse_cpu_time)] | None = Field(default=None, description="CPU time for one item.")
    concurrency: Count = Field(default=1, description="Items that one pod has in progress.")
    timeout: Seconds | None = Field(default=None, description="An item that waits longer is dropped.")
    pause: Seconds = Field(default=0.0, description="All work stops for this long when the ready pods change.")
    grace: Seconds | None = Field(default=None, description="In place of the pod's terminationGracePeriodSeconds.")
    metric: ExternalName | None = Field(default=None, description="The trigger or metric that reads the backlog.")
    counts_in_progress: bool | None = Field(default=None, description="Whether that also counts items in progress.")

    @model_validator(mode="after")
    def _gets_work_done(self) -> Self:
        if self.rate == 0 or not (self.rate or self.cpu):
            raise ValueError("nothing says how fast a pod works: give a `rate` above zero, or `cpu` for one item")
        if not self.concurrency or self.concurrency > _MOST_CONCURRENCY:
            raise ValueError(f"`concurrency` is out of range: give 1 to {_MOST_CONCURRENCY}")
        if self.timeout is not None and self.timeout < _LEAST_TIMEOUT:
            raise ValueError("`timeout` is under 100ms: raise it or, for none, leave it out")
        return self


class Resources(StrictModel):
    requests: Amounts = Field(default_factory=Amounts)
    limits: Amounts = Field(default_factory=Amounts)

    @model_validator(mode="after")
    def _requests_fit_limits(self) -> Self:
        for resource, limit in self.limits.given.items():
            if limit and self.requests.given.get(resource, 0) > limit:
                raise ValueError(
                    f"the {resource} request is above the limit of {format_amount(resource, limit)}: lower it"
                )
        return self


class ContainerResources(Resources):
    container: Annotated[str, Field(min_length=1)] | None = Field(default=None, description="The container's name.")


class Workload(ContainerResources):
    """`requests` and `limits` are those of the container that takes load by default."""

    kind: Literal["Deployment", "ReplicaSet", "StatefulSet"] = "Deployment"
    replicas: Count = 1
    sidecar: ContainerResources | None = Field(
        default=None,
        description="A second container, or the manifests' sidecar. It is idle unless a step names it.",
    )
    pod: Resources | None = Field(default=None, description="Pod-level resources.")
    startup: Startup | None = None
    baseline: Amounts | None = Field(default=None, description="What each pod uses besides its share.")
    capacity: Capacity | None = None
    queue: QueueSpec | None = None
    min_available: Count | None = Field(default=None, description="Of a PodDisruptionBudget that the manifests lack.")

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if self.sidecar and (self.container or MAIN_CONTAINER) == (self.sidecar.container or SIDECAR_CONTAINER):
            raise ValueError("both containers have one name: give each its own `container`")
        if self.queue and self.capacity:
            raise ValueError("the queue's `rate` says what a pod can serve: drop `capacity`")
        return self
