"""What a change does that no score shows, since the load does not put it to the test."""

from collections.abc import Iterator

from .._core.load import CPU, MEMORY
from .._core.units import format_amount
from .._scenario.scenario import Scenario
from .differences import differing_settings
from .settings import settings_of


def harms(after: Scenario, before: Scenario) -> Iterator[str]:
    """Give sentences on what is worse for certain."""
    if _blocks_drains(after) and not _blocks_drains(before):
        yield f"Its PodDisruptionBudget now blocks a node's drain below {after.workload.least_to_drain} pods"
    main = after.pod.default
    held = main.baseline.get(MEMORY, 0)
    request = main.requests.get(MEMORY, 0)
    if request < held <= before.pod.default.requests.get(MEMORY, 0):
        yield f"Its pods hold {format_amount(MEMORY, held)} of memory, which is now more than they request"


def doubts(after: Scenario, before: Scenario) -> Iterator[str]:
    """Give sentences on what might be worse."""
    if after.doubt and differing_settings([after, before]):
        yield f"The scenario is in doubt: {after.doubt}"
    if after.overrides != before.overrides and after.has_given_pods:
        yield "The scenario's `workload` overrides resources in which they differ: drop those from it"
    for resource in (CPU, MEMORY):
        if before.pod.reserved.get(resource) and not after.pod.reserved.get(resource):
            yield f"Its pods no longer request {resource}, which is no saving, since they still use it"
    limits = [each.pod.limits_of(each.pod.default).get(MEMORY, float("inf")) for each in (after, before)]
    if limits[0] < limits[1] and not after.states_memory(after.steps):
        yield "Its memory limit is lower, and nothing says what a pod holds: set workload.baseline.memory"
    ours, theirs = _undriven_targets(after), _undriven_targets(before)
    for name in sorted({name for name, _ in ours ^ theirs}):
        yield f"It changes {name}, and no step drives that metric: add its load to the scenario"


def caveats(after: Scenario, before: Scenario) -> Iterator[str]:
    is_lower = after.pod.reserved.get(MEMORY, 0) < before.pod.reserved.get(MEMORY, 0)
    if is_lower and not after.states_memory(after.steps):
        yield "Whether the lower memory request is enough was not judged: for that, set workload.baseline.memory"


def _blocks_drains(scenario: Scenario) -> bool:
    return bool(scenario.hpa and scenario.hpa.min_replicas < scenario.workload.least_to_drain)


def _undriven_targets(scenario: Scenario) -> set[tuple[str, object]]:
    """Return the name and value of each target that no step drives. Memory counts as driven, by what pods hold."""
    hpa = scenario.autoscaler
    driven = {MEMORY, *(load for step in scenario.steps for load in step.shapes)}
    return {
        (each.name, each.value)
        for each in settings_of(scenario.autoscalers)
        if hpa and each.metric and not driven.intersection(hpa.loads_of(each.metric))
    }
