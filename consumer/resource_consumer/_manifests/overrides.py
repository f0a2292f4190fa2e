"""Laying a scenario's `workload` keys over a pod."""

from collections.abc import Iterator

from .._core.units import format_amount
from .._errors import ConfigError
from .._workload import schema
from .._workload.proxies import PROXY_ANNOTATIONS
from .._workload.template import SIDECAR_CONTAINER
from .workload_schema import Container, PodSpec, Resources


def overridden(pod: PodSpec, own: schema.Workload, loaded: str) -> PodSpec:
    """Return `pod` with the scenario's resources. `loaded` is the container that takes load by default."""
    given: dict[str, schema.Resources] = {loaded: own}
    if own.sidecar:
        sidecar = own.sidecar.container or _sidecar_of(pod, loaded)
        if sidecar == loaded:
            raise ConfigError(f"workload.sidecar is container {loaded}, which takes the load: name another")
        if sidecar not in pod.names:
            pod = pod.model_copy(update={"containers": [*pod.containers, Container(name=sidecar)]})
        given[sidecar] = own.sidecar
    pod = pod.with_resources(lambda each: _overlaid(each.resources, given.get(each.name)))
    return pod.model_copy(update={"resources": _overlaid(pod.resources, own.pod)})


def differences(before: PodSpec, after: PodSpec) -> Iterator[str]:
    """Say what `after` has that `before` has not, for each container and for the pod."""
    known = {each.name: each.resources for each in (*before.containers, *before.init_containers)}
    for each in after.lasting:
        changes = _changes(known.get(each.name, Resources()), each.resources)
        if each.name not in known:
            yield f"adds container {each.name}, with {changes or 'no requests'}"
        elif changes:
            yield f"gives container {each.name} {changes}"
    changes = _changes(before.resources, after.resources)
    if changes:
        yield f"gives the pod {changes}"


def _overlaid(resources: Resources, own: schema.Resources | None) -> Resources:
    """Lay the scenario's figures over `resources`. In a scenario, a limit of zero removes the limit."""
    if not own:
        return resources
    given = own.limits.given
    limits = {key: limit for key, limit in (resources.limits | given).items() if limit or key not in given}
    return resources.updated(own.requests.given, {}).model_copy(update={"limits": limits})


def _sidecar_of(pod: PodSpec, loaded: str) -> str:
    others = [name for name in pod.names if name != loaded]
    likely = [name for name in others if name in (SIDECAR_CONTAINER, *PROXY_ANNOTATIONS)] or others
    if len(likely) > 1:
        raise ConfigError(f"workload.sidecar could be {' or '.join(likely)}: name one, as in `container: {likely[0]}`")
    return likely[0] if likely else SIDECAR_CONTAINER


def _changes(before: Resources, after: Resources) -> str:
    changes = []
    for part in ("requests", "limits"):
        old, new = getattr(before, part), getattr(after, part)
        for resource in {**old, **new}:
            if resource not in new:
                changes.append(f"no {part}.{resource}")
            elif old.get(resource) != new[resource]:
                was = f" in place of {format_amount(resource, old[resource])}" if resource in old else ""
                changes.append(f"{part}.{resource} {format_amount(resource, new[resource])}{was}")
    return ", ".join(changes)
