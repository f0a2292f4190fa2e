"""One round of the VPA's updater, with its default flags: which pods it evicts, and which it resizes in place."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._workload.template import PodTemplate
from .recommender import Recommendation
from .resizing import for_container, quality_of_service, resized
from .spec import VpaSpec

_OLD_ENOUGH = 12 * 3600
_LEAST_CHANGE = 0.1
_QUICK_KILL = 600


class PodGroup(NamedTuple):
    """Pods that are alike. `killed_after` is how long a container ran before it was last killed for its memory."""

    pod: PodTemplate
    pods: int
    age: float
    pending: bool = False
    killed_after: float | None = None


class Update(NamedTuple):
    """For that many pods of the group with this index. With no `resized`, they are evicted."""

    group: int
    pods: int
    resized: PodTemplate | None


def choose_updates(spec: VpaSpec, wanted: Recommendation, groups: Sequence[PodGroup], desired: int) -> list[Update]:
    ranked = []
    for index, group in enumerate(groups):
        if priority := _priority(spec, wanted, group):
            ranked.append((priority, index))
    if not ranked or not spec.updates_pods or sum(group.pods for group in groups) < spec.least_pods:
        return []
    spare = _most_to_disrupt(spec, groups, desired)
    updates = []
    for _, index in sorted(ranked, key=lambda each: each[0], reverse=True):
        group = groups[index]
        size = None
        if spec.mode.startswith("InPlace"):
            size = resized(spec, group.pod, wanted)
            if quality_of_service(size) != quality_of_service(group.pod):
                size = None
            if group.pending or (spec.mode == "InPlace" and not size):
                continue
        if group.pending:
            pods = group.pods
        else:
            pods = min(group.pods, spare)
            spare -= pods
        if pods:
            updates.append(Update(index, pods, size))
    return updates


def _most_to_disrupt(spec: VpaSpec, groups: Sequence[PodGroup], desired: int) -> int:
    """Return how many running pods one round may evict or resize."""
    running = sum(group.pods for group in groups if not group.pending)
    if spec.mode == "InPlace":  # the real one resizes them all in one round
        return running
    tolerance = desired // 2
    least = 1 if running == desired and not tolerance else 0
    return max(running - (desired - tolerance), least)


def _priority(spec: VpaSpec, wanted: Recommendation, group: PodGroup) -> tuple[bool, float] | None:
    """Return whether the pods need more, and by how much they are off. None if they are left alone."""
    outside = False
    needs_more = False
    totals: dict[str, tuple[int, int]] = {}
    for container in group.pod.containers:
        for resource, (lower, target, upper) in for_container(spec, container, wanted).items():
            request = container.requests.get(resource, 0)
            requested, recommended = totals.get(resource, (0, 0))
            outside = outside or not lower <= request <= upper
            needs_more = needs_more or target > request
            totals[resource] = requested + request, recommended + target
    change = sum([abs(requested - recommended) / (requested or 0.001) for requested, recommended in totals.values()])
    quick_kill = spec.update_policy.evict_after_oom_seconds or _QUICK_KILL
    if group.killed_after is not None and group.killed_after < quick_kill:
        due = change > 0
    else:
        due = outside or (group.age >= _OLD_ENOUGH and change >= _LEAST_CHANGE)
    return (needs_more, change) if due and _meets_requirements(spec, wanted, group.pod) else None


def _meets_requirements(spec: VpaSpec, wanted: Recommendation, pod: PodTemplate) -> bool:
    """Check `evictionRequirements`. One container that meets them all is enough, as is one that lacks a request."""
    for container in (each for each in pod.containers if each.name in wanted):
        targets = {key: bounds.target for key, bounds in for_container(spec, container, wanted).items()}
        changes = {key: targets.get(key, 0) - request for key, request in container.requests.items()}
        if len(changes) < 2 or all(
            any(changes[key] > 0 if "Higher" in each.change_requirement else changes[key] < 0 for key in each.resources)
            for each in spec.update_policy.eviction_requirements or ()
        ):
            return True
    return False
