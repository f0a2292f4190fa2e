"""Reading a pod's spec: which container takes the load, on which port, with what resources."""

import math
import re
from typing import Any, TypeAlias

from .._core.load import CPU, MEMORY
from .._core.units import parse_quantity
from .schema import pod_requests

Object: TypeAlias = dict[str, Any]  # not the one in `api`: reading a manifest must not load a Kubernetes client

DEFAULT_PORT = 8080
PORT_NAME = "consumer"


def amounts(quantities: Object | None) -> dict[str, int]:
    return {
        resource: math.ceil(parse_quantity(quantities[resource]) * factor)
        for resource, factor in ((CPU, 1000), (MEMORY, 1))
        if quantities and resource in quantities
    }


def containers(spec: Object) -> list[Object]:
    """Those that run for the pod's whole life."""
    sidecars = [each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    return [*spec["containers"], *sidecars]


def find_container(spec: Object, name: str = "") -> Object | None:
    """With no name: the first that runs a resource-consumer image, or else the first."""
    if name:
        return next((each for each in containers(spec) if each["name"] == name), None)
    return max(containers(spec), key=lambda each: "resource-consumer" in each.get("image", ""))


def port_of(container: Object) -> int:
    # Not simply its first containerPort: upstream's pods declare 80 and listen on 8080.
    command = " ".join([*container.get("command", ()), *container.get("args", ())])
    if found := re.search(r"(?<!\S)--?port[= ]([0-9]+)", command):
        return int(found[1])
    named = (port["containerPort"] for port in container.get("ports", ()) if port.get("name") == PORT_NAME)
    return int(next(named, DEFAULT_PORT))


def requests_of(container: Object) -> dict[str, int]:
    """Kubernetes takes a limit for the request where there is none."""
    resources = container.get("resources") or {}
    return amounts(resources.get("limits")) | amounts(resources.get("requests"))


def limits_of(spec: Object, container: Object) -> dict[str, int]:
    pod, own = (amounts((each.get("resources") or {}).get("limits")) for each in (spec, container))
    return pod | own


def requests_seen_by_hpa(spec: Object) -> dict[tuple[str | None, str], int]:
    pod_level = amounts((spec.get("resources") or {}).get("requests"))
    return pod_requests({each["name"]: requests_of(each) for each in containers(spec)}, pod_level)
