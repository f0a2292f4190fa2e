"""`hpa: PATH` takes only a workload's resources, as a scenario's `workload` of at most two containers."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._autoscaling.hpa.spec import HpaSpec
from .._core.load import CPU, MEMORY
from .._workload.template import MAIN_CONTAINER, SIDECAR_CONTAINER, Container, quantities
from .objects import KubeObject
from .reduction import read_pods


def as_two_containers(target: KubeObject, hpa: HpaSpec) -> tuple[dict[str, Any], dict[str, Any], str]:
    """The `hpa`, the `workload`, and which container is which."""
    (_, pod, main_name), spec = read_pods(target, hpa), hpa.manifest()
    main = next(each for each in pod.containers if each.name == main_name)
    others = [each for each in pod.containers if each is not main]
    sources = [metric["containerResource"] for metric in spec["metrics"] if "containerResource" in metric]
    if len({source["container"] for source in sources}) > 1 and len(others) > 1:
        raise target.refusal((), "the HPA names several of three or more containers: write `manifests` for `hpa`")
    names = [main.name, "-".join(each.name for each in others)[:63].strip("-")]
    # In a scenario, these two words always mean the roles.
    if names[0] in (names[1], SIDECAR_CONTAINER) or names[1] == MAIN_CONTAINER:
        names = [MAIN_CONTAINER, SIDECAR_CONTAINER]
    for source in sources:
        source["container"] = names[source["container"] != main.name]
    workload = _as_one(names[0], [main]) | ({"sidecar": _as_one(names[1], others)} if others else {})
    workload |= {"pod": _resources({**pod.limits, **pod.requests}, pod.limits)} if pod.requests or pod.limits else {}
    if target.kind in ("ReplicaSet", "StatefulSet"):
        workload["kind"] = target.kind
    if (replicas := target.get("spec", "replicas")) is not None:
        workload["replicas"] = replicas
    rest = ", ".join(each.name for each in others)
    roles = f"in {target.name}, `consumer` stands for container {main.name} and `sidecar` for {rest}"
    return spec, workload, roles * bool(others)


def _as_one(name: str, containers: Sequence[Container]) -> dict[str, Any]:
    """Several containers as one. It has a request or a limit only if each of them has."""
    requests, limits = (
        {key: sum(each[key] for each in amounts) for key in (CPU, MEMORY) if all(key in each for each in amounts)}
        for amounts in ([each.requests for each in containers], [each.limits for each in containers])
    )
    return {"container": name} | _resources(requests, limits)


def _resources(requests: Mapping[str, int], limits: Mapping[str, int]) -> dict[str, Any]:
    return {key: quantities(given) for key, given in (("requests", requests), ("limits", limits)) if given}
