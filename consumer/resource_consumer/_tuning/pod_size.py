"""A scenario's figures that are true of one size of pod only, so that the model cannot tell what another size does."""

import math
from collections.abc import Iterator

from .._core.load import CPU, MEMORY, label
from .._scenario.scenario import Scenario

_FIXED = "is for one size of pod"
_ONE_BY_ONE = "`plan` each size with its own figure and --record, and compare the records"


def figures_for_one_size(scenario: Scenario, resource: str) -> Iterator[str]:
    """Name each figure that would stay as it is if the pods had more or less of `resource`, with its fix."""
    workload = scenario.workload
    capacities = workload.capacity.levels if workload.capacity else {}
    if resource in capacities:
        yield f"workload.capacity.{resource} {_FIXED}: write it as a share of the request, such as 120%"
    if resource != CPU:
        return
    for load in capacities:
        if load not in (CPU, MEMORY):
            yield f"the workload.capacity for {label(load)} {_FIXED}: {_ONE_BY_ONE}"
    if workload.queue and workload.queue.rate:
        yield f"the queue's `rate` {_FIXED}: give `cpu` alone, or {_ONE_BY_ONE}"
    if scenario.timings.node_start:
        yield f"`model.pods_per_node` {_FIXED}: {_ONE_BY_ONE}"


def why_sizes_are_incomparable(after: Scenario, before: Scenario) -> str:
    """Say why the scenario cannot tell what another size of pod does, or give ""."""
    for resource in (CPU, MEMORY):
        figure = next(figures_for_one_size(before, resource), "")
        if figure and _is_resized(after, before, resource):
            return f"their pods differ in {resource}, and {figure}"
    return ""


def _is_resized(after: Scenario, before: Scenario, resource: str) -> bool:
    """A higher limit alone does not count, since it takes nothing away and adds no cost."""
    pods = after.pod, before.pod
    usable, usable_before = (pod.default_capacity.get(resource) for pod in pods)
    limit, limit_before = (pod.limits_of(pod.default).get(resource, math.inf) for pod in pods)
    return usable != usable_before or limit < limit_before
