"""What is never proposed, however well it scores, unless a pin asks for it."""

import math
from collections.abc import Iterator

from .._autoscaling.hpa.spec import Metric
from .._core.load import CPU, MEMORY
from .._scenario.scenario import Scenario
from .._scenario.throttling import NEAR_THE_LIMIT
from .pod_size import figures_for_one_size

_LEAST_WITH_A_SPARE = 2
# A trace is a mean over a minute or so, and hides the noise that a shorter window would follow.
LEAST_DOWN_WINDOW = 60


def highest_target(scenario: Scenario, metric: Metric) -> float:
    """Return the highest target for each pod, in the load's unit: within the request, and well below the limit."""
    hpa = scenario.autoscaler
    container = scenario.pod.find(metric.container or "")
    if not (hpa and container and metric.load in (CPU, MEMORY)):
        return math.inf
    reserved = container.requests if metric.container else scenario.pod.reserved
    limit = scenario.pod.limits_of(container).get(metric.load, math.inf)
    return min(reserved.get(metric.load) or math.inf, NEAR_THE_LIMIT * limit / (1 + hpa.tolerances()[1]))


def lowest_minimum(scenario: Scenario, today: int) -> int:
    return min(max(_LEAST_WITH_A_SPARE, scenario.workload.least_to_drain), today)


def check_resizable(scenario: Scenario) -> Iterator[str]:
    """Say why the model could not tell what pods with another CPU request would do."""
    pod = scenario.pod
    driven = {key for step in scenario.steps for key in step.shapes if pod.find(step.container) is pod.default}
    if not pod.default.requests.get(CPU):
        yield f"container {pod.default.name} has no CPU request to start from: give it one"
    elif CPU not in driven:
        yield f"no step drives the CPU of container {pod.default.name}, so any request would look enough: add that load"
    if any(step.per_replica for step in scenario.steps):
        yield "a load that is per_replica would grow with the number of pods: give the total"
    yield from figures_for_one_size(scenario, CPU)
    if CPU in {*pod.requests, *pod.limits}:
        yield "the pod has CPU resources of its own, which would stay: drop the pin"
    if scenario.workload.size_bounded_by:
        yield f"{scenario.workload.size_bounded_by} bounds the pods' size: try each size with `compare`"
