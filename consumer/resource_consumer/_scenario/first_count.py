"""The count of pods that a replay begins with. A trace begins when the autoscaler has long had its pods."""

import math
from collections.abc import Mapping
from dataclasses import replace

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.events import Notice
from .._core.load import CPU
from .scenario import Scenario
from .shapes import Samples


def _pods_to_serve(loads: Mapping[str, float], capacity: Mapping[str, float]) -> int:
    return max((math.ceil(loads[key] / capacity[key]) for key in loads.keys() & capacity.keys()), default=0)


def _pods_called_for(loads: Mapping[str, float], hpa: Hpa) -> int:
    wanted = [0]
    for metric in hpa.spec.metrics:
        if metric.load not in loads or metric.source.target.type == "Value" or hpa.is_mean(metric):
            continue
        room = hpa.target_per_pod(metric) - hpa.baseline(metric)
        if room > 0:
            wanted.append(math.ceil(loads[metric.load] / room))
    return max(wanted)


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
    return max(own, min(_pods_called_for(loads, hpa), scenario.most_pods))


def with_first_count(scenario: Scenario) -> Scenario:
    count = _first_count(scenario)
    if count == scenario.workload.replicas:
        return scenario
    message = f"the run begins with {count} pods, as the trace's first load calls for: see `workload.replicas`"
    remarks = [*scenario.remarks, Notice(t=0.0, message=message)]
    return replace(scenario, workload=replace(scenario.workload, replicas=count), remarks=remarks)


def with_count_for_its_size(changed: Scenario, today: Scenario) -> Scenario:
    """Let smaller pods begin as their autoscaler would have them, with at most the CPU of today's `replicas`.

    If that count cannot serve the first load, it tests a cold start, and stays. The steps of `changed` are amounts.
    """
    own = changed.workload.replicas
    hpa = changed.autoscaler
    step = changed.steps[0]
    size, todays_size = (each.pod.default.requests.get(CPU, 0) for each in (changed, today))
    if not (changed.has_given_count and hpa and 0 < size < todays_size) or step.per_replica:
        return changed
    loads = {**step.levels_at(0)}
    if (queue := today.workload.queue) and queue.cpu:
        loads[CPU] = 1000 * queue.cpu * step.arrivals_at(0)
    if _pods_to_serve(loads, today.capacity_in(step)) > own:
        return changed
    with_todays_cpu = math.ceil(own * todays_size / size)
    called_for = max(_pods_called_for(loads, hpa), hpa.spec.min_replicas)
    count = max(own, min(called_for, with_todays_cpu, changed.most_pods))
    return replace(changed, workload=replace(changed.workload, replicas=count))
