"""The counts that `compare` and `tune` begin with.

They judge a service that has been running, so each set of settings begins with the pods that it would have by now.
With more, the window for scaling down would lend it pods for the first spike. With fewer, the start would be a spike.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from .._core.load import ARRIVALS, CPU
from .._scenario.first_count import pods_called_for
from .._scenario.queues import rate_of
from .._scenario.scenario import Scenario
from .base_load import base_loads, first_loads


def with_resting_start(today: Scenario) -> Scenario:
    """Begin at rest under the base load, unless the scenario gives a count. Either is within the autoscaler's range."""
    hpa = today.autoscaler
    own = today.workload.replicas
    if not hpa or _is_switched_off(today):
        return today
    if today.has_given_count or today.steps[0].expect:
        return _with_pods(today, own)
    resolved = today.resolved()
    base = _base_loads(resolved, resolved)
    needed = None if base is None else _pods_needed(resolved, base)
    if needed is None:
        return _with_pods(today, own if own > hpa.spec.min_replicas else 0)
    return _with_pods(today, needed)


def with_fair_start(changed: Scenario, today: Scenario, more_load: float = 1.0) -> Scenario:
    """Begin with the pods that `changed` would have, after the load that led to today's count, times `more_load`.

    The steps of both are amounts.
    """
    if not changed.autoscaler or _is_switched_off(changed) or _is_switched_off(today):
        return changed
    if changed.steps[0].per_replica:  # no count suits it better than another
        return _with_pods(changed, today.workload.replicas)
    return _with_pods(changed, _pods_by_now(changed, today) * more_load)


def describe_start(changed: Scenario, todays_count: int) -> str:
    return f"beginning with a count of {changed.workload.replicas} in place of {todays_count}, to suit its settings"


def describe_todays_start(today: Scenario) -> str:
    return f"beginning with a count of {today.workload.replicas}"


def _pods_by_now(changed: Scenario, today: Scenario) -> float:
    """Give the pods that `changed` needs for the load before the run. Today's count is the evidence of that load."""
    own = today.workload.replicas
    base = _base_loads(today, changed)
    loads = first_loads(today.steps[0]) if base is None else base
    needed = _pods_needed(changed, loads)
    with_todays_cpu = own * _size_ratio(today, changed)
    if not today.autoscaler:
        return min(needed or 0, with_todays_cpu) if base is not None or today.has_given_count else 0

    needed_today = _pods_needed(today, loads)
    is_at_minimum = own == _count_for(today, 0) or own == today.autoscaler.spec.min_replicas > 1
    if needed is not None and needed_today is not None and _count_for(today, needed_today) == own:
        is_on_target = round(needed_today, 6) <= own and (today.has_given_count or not is_at_minimum)
        if base is not None or is_on_target:
            return needed  # that load has lasted
    if is_at_minimum:
        return 0  # there may have been no load at all
    if needed and needed_today:
        return own * needed / needed_today  # the load was more, or less
    return with_todays_cpu


def _base_loads(today: Scenario, changed: Scenario) -> dict[str, float] | None:
    hpa = today.autoscaler or changed.autoscaler
    assert hpa
    return base_loads(today.steps, {*hpa.loads, ARRIVALS})


def _pods_needed(scenario: Scenario, loads: Mapping[str, float]) -> float | None:
    """Give the count, with a fraction, at which the autoscaler rests under these loads, if it is known."""
    hpa = scenario.autoscaler
    assert hpa
    queue = scenario.workload.queue
    step = scenario.steps[0]
    levels = {CPU: 0.0, **loads}
    arrivals = levels.pop(ARRIVALS, 0.0)
    if queue and queue.cpu:
        levels[CPU] = 1000 * queue.cpu * arrivals
    counts = pods_called_for(levels, hpa)
    backlog = next((load for load in step.from_queue if load != CPU), None)
    if queue and backlog and backlog in hpa.loads:
        # Whatever its target, a backlog rests only when the pods keep up.
        counts[backlog] = arrivals / rate_of(queue, scenario.pod, step.container)
    return max(counts.values(), default=None)


def _size_ratio(one: Scenario, other: Scenario) -> float:
    size = one.pod.default.requests.get(CPU)
    other_size = other.pod.default.requests.get(CPU)
    return size / other_size if size and other_size else 1.0


def _is_switched_off(scenario: Scenario) -> bool:
    """Only KEDA scales from zero."""
    return not (scenario.workload.replicas or scenario.autoscalers.keda)


def _count_for(scenario: Scenario, pods: float) -> int:
    """Round up, and stay within what the autoscaler and any quota allow."""
    assert scenario.autoscaler
    keda = scenario.autoscalers.keda
    pods = max(pods, _pods_on_schedule(scenario))
    if keda and not pods and keda.spec.idle_count is not None:
        return keda.spec.idle_count
    return max(min(math.ceil(round(pods, 6)), scenario.most_pods), scenario.autoscaler.spec.min_replicas)


def _pods_on_schedule(scenario: Scenario) -> int:
    """Give the count that cron triggers have asked for until the run begins."""
    keda = scenario.autoscalers.keda
    if not keda or scenario.started_at is None:
        return 0
    just_before = scenario.started_at - 1
    open_now = [each for each in keda.served.values() if each.window and each.window.is_open(just_before)]
    return max((each.cron_value(just_before) for each in open_now), default=0)


def _with_pods(scenario: Scenario, pods: float) -> Scenario:
    return replace(scenario, workload=replace(scenario.workload, replicas=_count_for(scenario, pods)))
