"""A pod in figures: which container takes the load, on which port, with what resources."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._core.load import CPU, MEMORY
from .._core.units import parse_quantity

MAIN_CONTAINER = "consumer"
SIDECAR_CONTAINER = "sidecar"
DEFAULT_PORT = 8080
DEFAULT_GRACE = 30
IDLE_MEMORY = 15 * 2**20  # of our server, in its image
IDLE_COMMAND = ["sleep", "2147483647"]


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    requests: Mapping[str, int]
    limits: Mapping[str, int]
    port: int = DEFAULT_PORT
    has_our_image: bool = False
    has_our_port: bool = False
    # What our server is told to use besides its share: always, and for its first seconds.
    baseline: Mapping[str, int] = field(default_factory=dict)
    startup: Mapping[str, int] = field(default_factory=dict)
    startup_seconds: float = 0.0
    is_idle: bool = False  # it runs no server
    is_init: bool = False  # a native sidecar, which a VPA leaves alone

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> Self:
        """Read a container's spec from a cluster. Only its command line tells what its server was told."""
        requests, limits = _resources(spec)
        named = [
            port.get("containerPort", DEFAULT_PORT)
            for port in spec.get("ports", ())
            if port.get("name") == MAIN_CONTAINER
        ]
        command = " ".join([*spec.get("command", ()), *spec.get("args", ())])
        flags = dict(reversed(re.findall(r"(?<!\S)--?([-a-z]+)[= ]([0-9]+(?:\.[0-9]+)?)(?!\S)", command)))
        # Not simply its first containerPort: upstream's pods declare 80 and listen on 8080.
        port = flags.get("port") or (named[0] if named else DEFAULT_PORT)

        def usage(kind: str) -> dict[str, int]:
            return {key: int(float(flags[f"{kind}-{key}"])) for key in (CPU, MEMORY) if f"{kind}-{key}" in flags}

        return cls(
            name=spec["name"],
            requests=limits | requests,  # Kubernetes takes a limit for the request where there is none
            limits=limits,
            port=int(float(port)),
            has_our_image="resource-consumer" in spec.get("image", ""),
            has_our_port=bool(named),
            baseline=usage("baseline"),
            startup=usage("startup"),
            startup_seconds=float(flags.get("startup-seconds", 0)),
            is_idle=spec.get("command") == IDLE_COMMAND,
            is_init=spec.get("restartPolicy") == "Always",
        )


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """`containers` are those that run for the pod's whole life. `requests` and `limits` are the pod-level ones."""

    containers: tuple[Container, ...]
    requests: Mapping[str, int]
    limits: Mapping[str, int]
    grace: float = DEFAULT_GRACE

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> Self:
        grace = spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE)
        return cls(tuple(map(Container.of, lasting_containers(spec))), *_resources(spec), grace)

    @property
    def default(self) -> Container:
        """The first that runs a resource-consumer image, or has a port named `consumer`, or else the first."""
        return max(self.containers, key=lambda each: 2 if each.has_our_image else int(each.has_our_port))

    @property
    def names(self) -> str:
        return ", ".join(each.name for each in self.containers)

    @property
    def reserved(self) -> dict[str, int]:
        """What the scheduler sets aside for the pod: its own requests, or else those of all its containers."""
        totals = {
            resource: self.requests.get(resource) or sum(each.requests.get(resource, 0) for each in self.containers)
            for resource in (CPU, MEMORY)
        }
        return {resource: total for resource, total in totals.items() if total}

    def find(self, name: str) -> Container | None:
        """Find a container by its name. "" or `consumer` is also the default one, and `sidecar` the only other."""
        for each in self.containers:
            if each.name == name:
                return each
        if name == SIDECAR_CONTAINER and len(self.containers) == 2:
            return next(each for each in self.containers if each is not self.default)
        return self.default if name in ("", MAIN_CONTAINER) else None

    def limits_of(self, container: Container) -> dict[str, int]:
        """Return the container's limits or the pod's, whichever are lower."""
        own = {resource: min(limit, self.limits.get(resource, limit)) for resource, limit in container.limits.items()}
        return {**self.limits, **own}

    def capacity_of(
        self, container: Container, given: Mapping[str, float], shares: Mapping[str, float]
    ) -> dict[str, float]:
        """Return how much load a container can serve: what is `given`, or else its request. Never above its limit.

        Only the request is reserved for it, or what the others leave of the pod's. With none,
        the limit is all there is to go by. `shares` multiply the request.
        """
        capacity = dict(given)
        limits = self.limits_of(container)
        for resource in (CPU, MEMORY):
            baseline = container.baseline.get(resource, 0)
            limit = limits.get(resource, math.inf)
            of_others = sum(each.requests.get(resource, 0) for each in self.containers if each is not container)
            request = max(container.requests.get(resource, 0), self.requests.get(resource, 0) - of_others) or limit
            usable = round(request * shares.get(resource, 1), 3)
            capacity[resource] = min(given.get(resource, usable - baseline), limit - baseline)
        return {resource: amount for resource, amount in capacity.items() if 0 < amount < math.inf}

    @property
    def default_capacity(self) -> dict[str, float]:
        """What the default container can serve if the scenario does not say."""
        return self.capacity_of(self.default, given={}, shares={})

    def memory_left_to(self, container: Container) -> int:
        """Return the pod-level memory limit, less what our server needs in each other container. 0 if there is none."""
        others = [each for each in self.containers if each is not container and not each.is_idle]
        taken = sum(IDLE_MEMORY + each.baseline.get(MEMORY, 0) for each in others)
        return max(self.limits[MEMORY] - taken, 1) if MEMORY in self.limits else 0

    def lacking(self, resource: str) -> list[Container]:
        """Return the containers that keep the pod from having a request: those with none, or all if all ask for 0."""
        return [each for each in self.containers if resource not in each.requests] or [*self.containers]

    def requests_seen_by_hpa(self) -> dict[tuple[str | None, str], int]:
        """Return each container's requests, and under None the pod's: its own, or the sum if no container lacks one."""
        requests: dict[tuple[str | None, str], int] = {
            (each.name, resource): amount for each in self.containers for resource, amount in each.requests.items()
        }
        for resource in (CPU, MEMORY):
            if self.requests.get(resource):
                requests[None, resource] = self.requests[resource]
            elif all(resource in each.requests for each in self.containers):
                requests[None, resource] = sum(each.requests[resource] for each in self.containers)
        return requests


def mean_pod(groups: Sequence[tuple[PodTemplate, int]]) -> PodTemplate:
    """Average pods that a VPA has made differ, each with their number. A missing request counts as 0."""
    newest = groups[-1][0]
    if all(pod is newest or pod == newest for pod, _ in groups):
        return newest

    def mean(container: Container, part: str) -> dict[str, int]:
        each = [(getattr(pod.find(container.name) or container, part), count) for pod, count in groups]
        total = sum(count for _, count in each)
        return {key: sum(own.get(key, 0) * count for own, count in each) // total for key in getattr(container, part)}

    sized = (replace(each, requests=mean(each, "requests"), limits=mean(each, "limits")) for each in newest.containers)
    return replace(newest, containers=tuple(sized))


def lasting_containers(spec: Mapping[str, Any]) -> list[Any]:
    sidecars = [each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    return [*spec["containers"], *sidecars]


def amount(resource: str, quantity: object) -> int:
    """Convert a quantity to millicores, bytes or pieces."""
    return math.ceil(parse_quantity(quantity) * (1000 if resource == CPU else 1))


def amounts(quantities: Mapping[str, Any] | None) -> dict[str, int]:
    """Convert the quantities of CPU and memory, and leave out any other."""
    written = quantities or {}
    return {resource: amount(resource, written[resource]) for resource in (CPU, MEMORY) if resource in written}


def quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {resource: _quantity(resource, amount) for resource, amount in amounts.items()}


def _quantity(resource: str, amount: int) -> str:
    if resource == CPU:
        return f"{amount}m"
    return str(amount) if amount % 2**20 else f"{amount // 2**20}Mi"


def _resources(spec: Mapping[str, Any]) -> tuple[dict[str, int], dict[str, int]]:
    """Return the requests and the limits. A limit of zero is no limit, but a request of zero is a request."""
    resources = spec.get("resources") or {}
    requests = amounts(resources.get("requests"))
    limits = amounts(resources.get("limits"))
    return requests, {resource: limit for resource, limit in limits.items() if limit}
