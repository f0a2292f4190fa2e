"""Whether the workload that a run starts, or that the model plays, can give the scenario a true answer."""

from collections.abc import Collection, Iterator, Sequence

from .._autoscaling.vpa.spec import VpaSpec
from .._core.finding import Code
from .._core.load import CPU, MEMORY
from .._core.units import MAX_MEMORY, format_amount
from .._workload.replacement import Strategy
from .._workload.schema import QueueSpec
from .._workload.template import IDLE_MEMORY, PodTemplate
from .budget import VPA_SCORES
from .checks import check_rollouts
from .scenario import Scenario
from .steps import Step


def check_workload(scenario: Scenario, skipped: Collection[Code] = ()) -> Iterator[str]:
    """Find what keeps the workload from a true answer. Findings with the `skipped` codes are left to the caller."""
    workload = scenario.workload
    yield from (each.message for each in scenario.findings if each.stops and each.code not in skipped)
    yield from workload.check_probes()
    yield from check_rollouts(scenario.steps, workload.kind, workload.strategy)
    if workload.rolls_out_in_stages and any(step.rollout for step in scenario.steps):
        yield (
            f"a step has `rollout`, and {workload.name} rolls out in stages, whose extra pods are not modelled: "
            "drop that step, or use `kill`"
        )
    needed = most_ready_pods(scenario.steps, workload.replicas, workload.strategy)
    if workload.room and workload.room.pods < needed:
        yield f"{workload.room}, and the scenario needs {needed}: raise the quota, or expect fewer"
    yield from check_queue_under_vpa(workload.queue, scenario.autoscalers.vpa, scenario.pod)
    yield from _check_updates(scenario)
    yield from check_memory(scenario, scenario.steps)
    yield from _check_own_usage(scenario)


def check_queue_under_vpa(queue: QueueSpec | None, vpa: VpaSpec | None, pod: PodTemplate) -> Iterator[str]:
    if queue and queue.cpu and vpa and vpa.raises_limit(pod.default.name, CPU) and CPU in pod.default.limits:
        yield (
            "the VPA moves the CPU limit, and a queue's rate does not follow that: "
            "give the VPA `controlledValues: RequestsOnly`, or drop the limit and give the queue a `rate`"
        )


def _check_updates(scenario: Scenario) -> Iterator[str]:
    """Find what the model cannot tell about a VPA's updates of the pods' size."""
    vpa = scenario.autoscalers.vpa
    workload = scenario.workload
    is_judged = scenario.budget.bounds or any(step.expect and step.expect.requests for step in scenario.steps)
    if not (vpa and vpa.mode != "Off" and is_judged):
        return
    if workload.is_count_a_guess and vpa.least_pods > 1:
        yield "whether the VPA updates a DaemonSet's pods depends on their number: set workload.replicas to your nodes'"
    if workload.size_bounded_by:
        yield (
            f"{workload.size_bounded_by} bounds what the VPA can give a pod, which is not modelled: "
            "leave it out, and put its bounds in the VPA's minAllowed and maxAllowed"
        )


def _check_own_usage(scenario: Scenario) -> Iterator[str]:
    main = scenario.pod.default
    limits = scenario.pod.limits_of(main)
    for resource, limit in limits.items():
        if main.baseline.get(resource, 0) >= limit:
            yield f"the baseline's {resource} leaves nothing of the limit of {format_amount(resource, limit)}: lower it"
    limit = limits.get(MEMORY, MAX_MEMORY)
    if limit < main.baseline.get(MEMORY, 0) + main.startup.get(MEMORY, 0):
        yield f"a pod would be killed at its limit of {format_amount(MEMORY, limit)} as it starts: lower startup.memory"


def check_memory(scenario: Scenario, steps: Sequence[Step]) -> Iterator[str]:
    """Find the verdicts that would rest on our server's memory, which is next to nothing."""
    hpa = scenario.autoscaler
    targets = [hpa.target_per_pod(each) for each in hpa.spec.metrics if each.load == MEMORY] if hpa else []
    too_low = [each for each in targets if 0 < each < IDLE_MEMORY]
    if too_low and scenario.is_from_manifests:
        yield (
            f"the HPA aims at {format_amount(MEMORY, too_low[0])} of memory a pod, and a stand-in uses "
            f"{format_amount(MEMORY, IDLE_MEMORY)} with no load: test with a larger request, or without that metric"
        )
    if scenario.states_memory(steps):
        return
    if targets or _judges_vpa_by_memory(scenario, steps):
        yield (
            f"the {'HPA' if targets else 'VPA'} reads memory, and nothing says what your application holds: "
            "add `workload: {baseline: {memory: AMOUNT}}`, or give `memory` from the first step on"
        )


def _judges_vpa_by_memory(scenario: Scenario, steps: Sequence[Step]) -> bool:
    vpa = scenario.autoscalers.vpa
    if not (vpa and MEMORY in vpa.policy(scenario.workload.container).resources):
        return False
    expected = [step.expect for step in steps if step.expect]
    if any(MEMORY in (*each.requests, *each.recommendation) for each in expected):
        return True
    # A pod that is updated for its memory gets its new CPU as well.
    judges_updates = scenario.budget.bounds.keys() & VPA_SCORES or any(each.requests for each in expected)
    return scenario.is_from_manifests and vpa.updates_pods and bool(judges_updates)


def most_ready_pods(steps: Sequence[Step], first_count: int, strategy: Strategy) -> int:
    count = most = first_count
    for step in steps:
        if step.rollout and strategy.must_surge(count):
            most = max(most, count + 1)
        goal = step.expect.final_replicas if step.expect and step.expect.ready else None
        if goal:
            count = goal.low
            most = max(most, count)
    return most
