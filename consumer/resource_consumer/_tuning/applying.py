"""A scenario with other settings. `values` are by the settings' names, and one that they lack is today's."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._core.load import CPU
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .fair_start import with_fair_start
from .settings import REQUEST, settings_of


def spec_with(scenario: Scenario, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the spec of the scenario's HPA or ScaledObject, with `values` in it."""
    spec = scenario.autoscalers.specs[0].manifest()
    for setting in settings_of(scenario.autoscalers):
        setting.write(spec, values.get(setting.name, setting.value))
    return spec


def cpu_with(scenario: Scenario, values: Mapping[str, Any]) -> dict[str, int]:
    """Give the loaded container's new `requests` and `limits` of CPU, or nothing if they stay."""
    container = scenario.pod.default
    today = container.requests.get(CPU)
    request = values.get(REQUEST, today)
    if not today or request == today:
        return {}
    limit = container.limits.get(CPU)
    if not limit:
        return {"requests": request}
    return {"requests": request, "limits": math.ceil(limit * request / today)}


def source_with(scenario: Scenario, spec: dict[str, Any]) -> dict[str, Any]:
    """Return the scenario as it is written, with `spec` for its autoscaler and without its steps."""
    kind = type(scenario.autoscalers.specs[0])
    source = copy.deepcopy({key: value for key, value in (scenario.source or {}).items() if key != "steps"})
    if "manifests" not in source:
        return source | {kind.KEY: spec}
    for index, each in enumerate(source["manifests"]):
        if each["kind"] == kind.KIND:
            source["manifests"][index] = kind.model_validate(spec).as_object(each["metadata"], kind.target_of(each))
    return source


def with_values(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """Return the scenario under `values`. It is read anew, as `plan` would read it."""
    source = source_with(scenario, spec_with(scenario, values))
    cpu = cpu_with(scenario, values)
    if cpu:
        written = source.get("workload", {})
        sizes = {part: written.get(part, {}) | {CPU: f"{amount}m"} for part, amount in cpu.items()}
        source["workload"] = written | sizes
    read = read_scenario(source | {"steps": [{"for": 1}]})
    source = (read.source or {}) | {"steps": (scenario.source or {}).get("steps")}
    changed = replace(scenario, workload=read.workload, autoscalers=read.autoscalers, findings=read.findings)
    steps = changed.with_queue(scenario.steps, changed.autoscaler, None) if cpu else scenario.steps
    return with_fair_start(replace(changed, source=source, steps=steps), scenario)
