"""A scenario's settings as text, so that two can be set side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._core.units import format_amount, format_elapsed
from .._scenario.scenario import Scenario
from .settings import settings_of

WRITTEN_COUNT = "replicas"
_IN_SETTINGS = ("metrics", "minReplica", "maxReplica", "stabilizationWindow", "policies", "selectPolicy", "cooldownP")


def differing_settings(scenarios: Sequence[Scenario | None]) -> list[tuple[str, ...]]:
    """Return a row for each setting that differs. None stands for a record whose settings are not known."""
    settings = [shown_settings(each) if each else None for each in scenarios]
    known = [each for each in settings if each is not None]
    keys = dict.fromkeys(key for each in known for key in each)
    return [
        (key, *("?" if each is None else each.get(key, "none") for each in settings))
        for key in keys
        if len({each.get(key) for each in known}) > 1
    ]


def shown_settings(scenario: Scenario) -> dict[str, str]:
    found = {each.name: each.show(each.value) for each in settings_of(scenario.autoscalers)}
    found["autoscaler"] = " and ".join(spec.NOUN for spec in scenario.autoscalers.specs)
    keda = scenario.autoscalers.keda
    named = {".".join(map(str, path)) for path in keda.target_paths} if keda else set()
    for spec in scenario.autoscalers.specs:
        for key, value in _flat(spec.manifest(), ()):
            if key not in named and not any(part.startswith(_IN_SETTINGS) for part in key.split(".")):
                found[key] = value
    for container in scenario.pod.containers:
        prefix = "" if container is scenario.pod.default else f"{container.name} "
        for kind, amounts in (("requests", container.requests), ("limits", container.limits)):
            found |= {f"{prefix}{kind}.{key}": format_amount(key, amount) for key, amount in amounts.items()}
    for kind, amounts in (("requests", scenario.pod.requests), ("limits", scenario.pod.limits)):
        found |= {f"the pod's {kind}.{key}": format_amount(key, amount) for key, amount in amounts.items()}
    for key, amount in scenario.workload.reserved_for(scenario.pod).items():
        if amount != scenario.pod.reserved.get(key):
            found[f"{key} that init containers reserve"] = format_amount(key, amount)
    ready = scenario.time_to_ready
    if scenario.has_given_count:
        found["replicas at the start"] = str(scenario.workload.replicas)
    elif scenario.workload.spec.replicas is not None:
        found[WRITTEN_COUNT] = str(scenario.workload.spec.replicas)
    if room := scenario.workload.room:
        found["pods that a quota allows"] = str(room.pods)
    return found | {"pods ready after": format_elapsed(ready)}


def _flat(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(node, Mapping | list):
        for key, value in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _flat(value, (*path, str(key)))
    else:
        yield ".".join(path), str(node)
