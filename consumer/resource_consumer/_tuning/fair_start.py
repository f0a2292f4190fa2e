"""The count that changed settings begin with.

Today's count comes from today's settings and an earlier load. Under the same load, a higher target or larger pods would
have had fewer. If they began with today's count, the window for scaling down would lend them pods for the first spike.
"""

import math
from dataclasses import replace

from .._core.load import CPU
from .._scenario.first_count import pods_called_for
from .._scenario.queues import rate_of
from .._scenario.scenario import Scenario
from .._scenario.steps import Step


def with_fair_start(changed: Scenario, today: Scenario) -> Scenario:
    """Begin with the pods that the changed autoscaler would have by now, and with no more CPU than today's have.

    The steps of `changed` are amounts. A count that differs from today's is its own, and stays.
    """
    own = today.workload.replicas
    if not changed.autoscaler or changed.workload.replicas != own or changed.steps[0].per_replica:
        return changed
    count = int(min(_count_by_now(changed, today), _most_at_the_start(changed, today)))
    return replace(changed, workload=replace(changed.workload, replicas=count))


def describe_start(changed: Scenario, todays_count: int) -> str:
    return f"beginning with a count of {changed.workload.replicas} in place of {todays_count}, to suit its settings"


def _count_by_now(changed: Scenario, today: Scenario) -> float:
    """Give the count that `changed` has under the load that led to today's count. It is infinite if that is unknown."""
    assert changed.autoscaler
    own = today.workload.replicas
    least = changed.autoscaler.spec.min_replicas
    needed = _pods_needed(changed, changed.steps[0])
    needed_today = _pods_needed(today, changed.steps[0])
    todays_hpa = today.autoscaler
    is_at_minimum = bool(todays_hpa and own <= todays_hpa.spec.min_replicas)
    if needed is None:
        return own if is_at_minimum else math.inf
    if not todays_hpa or (needed_today is not None and todays_hpa.clamp(_whole(needed_today)) == own):
        return max(_whole(needed), least)  # the first load has lasted
    if is_at_minimum:
        return least  # there may have been no load at all
    if needed and needed_today:
        return max(_whole(own * needed / needed_today), least)  # the load was more, or less, than the first
    return math.inf


def _most_at_the_start(changed: Scenario, today: Scenario) -> int:
    assert changed.autoscaler
    own = today.workload.replicas
    size = changed.pod.default.requests.get(CPU)
    todays_size = today.pod.default.requests.get(CPU)
    if not (size and todays_size):
        return own
    with_todays_cpu = _whole(own * todays_size / size)
    if size >= todays_size:
        return max(with_todays_cpu, min(own, changed.autoscaler.spec.min_replicas))
    # A manifest's count is what a deploy really leaves, whatever the pods' size.
    return max(own, min(with_todays_cpu, changed.most_pods)) if changed.has_given_count else own


def _pods_needed(scenario: Scenario, step: Step) -> float | None:
    """Give the count, with a fraction, at which the autoscaler rests under the step's first load, if that is known."""
    hpa = scenario.autoscaler
    queue = scenario.workload.queue
    if not hpa:
        return None
    loads = step.levels_at(0)
    if queue and queue.cpu:
        loads[CPU] = 1000 * queue.cpu * step.arrivals_at(0)
    counts = pods_called_for(loads, hpa)
    backlog = next((load for load in step.from_queue if load != CPU), None)
    if queue and backlog and backlog in hpa.loads:
        # Whatever its target, a backlog rests only when the pods keep up.
        counts[backlog] = step.arrivals_at(0) / rate_of(queue, scenario.pod, step.container)
    return max(counts.values(), default=None)


def _whole(count: float) -> int:
    return math.ceil(round(count, 6))
