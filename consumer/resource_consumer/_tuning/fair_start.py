"""The counts that `compare` and `tune` begin with.

They judge a service that has been running, so each set of settings begins with the pods that it would have by now.
With more, the window for scaling down would lend it pods for the first spike. With fewer, the start would be a spike.
"""

import math
from dataclasses import replace
from statistics import median

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.load import ARRIVALS, CPU
from .._scenario.first_count import pods_called_for
from .._scenario.queues import rate_of
from .._scenario.scenario import Scenario
from .._scenario.steps import Step

_LEAST_RISE = 1.1  # an HPA ignores less
_FIRST_MINUTES = 60  # of a trace. What lasts under half of them is a burst


def with_resting_start(today: Scenario) -> Scenario:
    """Begin at rest under the base load, unless the scenario gives a count or tests the rise to its first load."""
    hpa = today.autoscaler
    if not hpa or today.has_given_count or not today.workload.replicas:
        return today
    resolved = today.resolved()
    needed = _pods_needed(resolved)
    if needed is None or not _opens_with_base_load(resolved, hpa):
        return today
    return _with_count(today, _count_for(today, needed))


def with_fair_start(changed: Scenario, today: Scenario) -> Scenario:
    """Begin with the pods that the changed autoscaler would have, after the load that led to today's count.

    The steps of both are amounts. A count of zero may switch the autoscaler off, so it stays.
    """
    if not (changed.autoscaler and changed.workload.replicas and today.workload.replicas):
        return changed
    own = today.workload.replicas
    if changed.steps[0].per_replica or (today.autoscaler and _count_for(today, own) != own):
        return changed  # today's count does not follow from a load
    return _with_count(changed, _count_for(changed, _pods_by_now(changed, today)))


def describe_start(changed: Scenario, todays_count: int) -> str:
    return f"beginning with a count of {changed.workload.replicas} in place of {todays_count}, to suit its settings"


def describe_resting_start(today: Scenario) -> str:
    return f"beginning with a count of {today.workload.replicas}, as its base load calls for"


def _pods_by_now(changed: Scenario, today: Scenario) -> float:
    """Give the pods that `changed` needs for the load before the run. Today's count is the evidence of that load."""
    hpa = today.autoscaler or changed.autoscaler
    assert hpa
    own = today.workload.replicas
    needed = _pods_needed(changed)
    needed_today = _pods_needed(today)
    may_have_lasted = today.has_given_count or _opens_with_base_load(today, hpa)
    with_todays_cpu = own * _size_ratio(today, changed)
    if not today.autoscaler:
        return min(needed or 0, with_todays_cpu) if may_have_lasted else 0

    is_at_rest = needed_today is not None and _count_for(today, needed_today) == own
    if own == hpa.spec.min_replicas and not (is_at_rest and may_have_lasted):
        return 0  # there may have been no load at all
    if needed is not None and is_at_rest:
        return needed
    if needed and needed_today:
        return own * needed / needed_today  # the load was more, or less, than the first
    return with_todays_cpu


def _opens_with_base_load(scenario: Scenario, hpa: Hpa) -> bool:
    """Say whether the first load stands for what came before the run. If nothing rises above it, it is the spike."""
    first = scenario.steps[0]
    if first.expect or first.per_replica:
        return False
    if first.replays_trace or any(step.enqueue for step in scenario.steps[1:]):
        return True
    before = _loads_before(first)
    return any(
        shape.peak > _LEAST_RISE * before.get(load, 0)
        for step in scenario.steps
        for load, shape in step.shapes.items()
        if load in {*hpa.loads, ARRIVALS} and load not in step.from_queue and not step.per_replica
    )


def _loads_before(step: Step) -> dict[str, float]:
    """Give the step's first loads. A trace that opens in a burst had its usual load before that."""
    loads = {load: shape.at(0) for load, shape in step.shapes.items()}
    if not step.replays_trace:
        return loads
    times = [min(step.duration / _FIRST_MINUTES, 60) * minute for minute in range(_FIRST_MINUTES)]
    return {load: min(level, median(map(step.shapes[load].at, times))) for load, level in loads.items()}


def _pods_needed(scenario: Scenario) -> float | None:
    """Give the count, with a fraction, at which the autoscaler rests under the load before the run, if it is known."""
    hpa = scenario.autoscaler
    queue = scenario.workload.queue
    step = scenario.steps[0]
    if not hpa:
        return None
    loads = {CPU: 0.0} | _loads_before(step)
    arrivals = loads.pop(ARRIVALS, 0.0)
    if queue and queue.cpu:
        loads[CPU] = 1000 * queue.cpu * arrivals
    counts = pods_called_for(loads, hpa)
    backlog = next((load for load in step.from_queue if load != CPU), None)
    if queue and backlog and backlog in hpa.loads:
        # Whatever its target, a backlog rests only when the pods keep up.
        counts[backlog] = arrivals / rate_of(queue, scenario.pod, step.container)
    return max(counts.values(), default=None)


def _size_ratio(one: Scenario, other: Scenario) -> float:
    size = one.pod.default.requests.get(CPU)
    other_size = other.pod.default.requests.get(CPU)
    return size / other_size if size and other_size else 1.0


def _count_for(scenario: Scenario, pods: float) -> int:
    """Round up, and stay within what the autoscaler and any quota allow."""
    assert scenario.autoscaler
    return max(min(math.ceil(round(pods, 6)), scenario.most_pods), scenario.autoscaler.spec.min_replicas)


def _with_count(scenario: Scenario, count: int) -> Scenario:
    return replace(scenario, workload=replace(scenario.workload, replicas=count))
