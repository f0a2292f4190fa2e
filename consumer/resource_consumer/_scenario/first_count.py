"""The count of pods that a replay begins with. A trace begins when the autoscaler has long had its pods."""

import math
from dataclasses import replace

from .._core.events import Notice
from .scenario import Scenario
from .shapes import Samples


def _first_count(scenario: Scenario) -> int:
    """Give the workload's own count or, where that could not serve a trace's first load, the autoscaler's."""
    own = scenario.workload.replicas
    hpa = scenario.autoscaler
    step = scenario.steps[0]
    if scenario.has_given_count or not (hpa and step.replays_trace) or step.expect or step.per_replica:
        return own
    loads = {key: shape.at(0) for key, shape in step.shapes.items() if isinstance(shape, Samples)}
    capacity = scenario.describe_pod(0, scenario.pod, step.container).capacity
    needed = max((math.ceil(loads[key] / capacity[key]) for key in loads.keys() & capacity.keys()), default=0)
    if needed <= own:
        return own
    wanted = []
    for metric in hpa.spec.metrics:
        if metric.load not in loads or metric.source.target.type == "Value" or hpa.is_mean(metric):
            continue
        room = hpa.target_per_pod(metric) - hpa.baseline(metric)
        if room > 0:
            wanted.append(math.ceil(loads[metric.load] / room))
    return max(own, min(max(wanted, default=own), scenario.most_pods))


def with_first_count(scenario: Scenario) -> Scenario:
    count = _first_count(scenario)
    if count == scenario.workload.replicas:
        return scenario
    message = f"the run begins with {count} pods, as the trace's first load calls for: see `workload.replicas`"
    remarks = [*scenario.remarks, Notice(t=0.0, message=message)]
    return replace(scenario, workload=replace(scenario.workload, replicas=count), remarks=remarks)
