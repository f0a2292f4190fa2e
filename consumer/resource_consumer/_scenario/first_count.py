"""The count of pods that a replay begins with. A trace begins when the autoscaler has long had its pods."""

import math
from collections.abc import Mapping
from dataclasses import replace

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.events import Notice
from .scenario import Scenario
from .shapes import Samples


def _pods_to_serve(loads: Mapping[str, float], capacity: Mapping[str, float]) -> int:
    return max((math.ceil(loads[key] / capacity[key]) for key in loads.keys() & capacity.keys()), default=0)


def pods_called_for(loads: Mapping[str, float], hpa: Hpa) -> dict[str, float]:
    """Give, for each of the loads that the pods share, the count at which it is on target. It has a fraction."""
    counts: dict[str, float] = {}
    for metric in hpa.spec.metrics:
        if metric.load not in loads or metric.source.target.type == "Value" or hpa.is_mean(metric):
            continue
        room = hpa.target_per_pod(metric) - hpa.baseline(metric)
        if room > 0:
            counts[metric.load] = max(counts.get(metric.load, 0), loads[metric.load] / room)
    return counts


def _first_count(scenario: Scenario) -> int:
    """Give the workload's own count or, where that could not serve a trace's first load, the autoscaler's."""
    own = scenario.workload.replicas
    hpa = scenario.autoscaler
    step = scenario.steps[0]
    if scenario.has_given_count or not (hpa and step.replays_trace) or step.expect or step.per_replica:
        return own
    loads = {key: shape.at(0) for key, shape in step.shapes.items() if isinstance(shape, Samples)}
    if _pods_to_serve(loads, scenario.describe_pod(0, scenario.pod, step.container).capacity) <= own:
        return own
    called_for = math.ceil(max(pods_called_for(loads, hpa).values(), default=0))
    return max(own, min(called_for, scenario.most_pods))


def with_first_count(scenario: Scenario) -> Scenario:
    count = _first_count(scenario)
    if count == scenario.workload.replicas:
        return scenario
    message = f"the run begins with {count} pods, as the trace's first load calls for: see `workload.replicas`"
    remarks = [*scenario.remarks, Notice(t=0.0, message=message)]
    return replace(scenario, workload=replace(scenario.workload, replicas=count), remarks=remarks)
