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
    ranked = [(rank, index) for index, group in enumerate(groups) if (rank := _priority(spec, wanted, group))]
    if not ranked or not spec.updates_pods or sum(group.pods for group in groups) < spec.least_pods:
        return []
    running, tolerance, updates = sum(group.pods for group in groups if not group.pending), desired // 2, []
    spare = max(running - (desired - tolerance), running == desired and not tolerance)
    spare = running if spec.mode == "InPlace" else spare  # the real one resizes them all in one round
    for _, index in sorted(ranked, key=lambda each: each[0], reverse=True):
        group, size = groups[index], None
        if spec.mode.startswith("InPlace"):
            size = resized(spec, group.pod, wanted)
            size = size if quality_of_service(size) == quality_of_service(group.pod) else None
            if group.pending or (spec.mode == "InPlace" and not size):
                continue
        if pods := group.pods if group.pending else min(group.pods, spare):
            spare -= pods * (not group.pending)
            updates.append(Update(index, pods, size))
    return updates


def _priority(spec: VpaSpec, wanted: Recommendation, group: PodGroup) -> tuple[bool, float] | None:
    """Whether it needs more, and by how much it is off. None if it is left alone."""
    outside = needs_more = False
    totals: dict[str, tuple[int, int]] = {}
    for container in group.pod.containers:
        for resource, (lower, target, upper) in for_container(spec, container, wanted).items():
            request, (requested, recommended) = container.requests.get(resource, 0), totals.get(resource, (0, 0))
            outside, needs_more = outside or not lower <= request <= upper, needs_more or target > request
            totals[resource] = requested + request, recommended + target
    change = sum([abs(requested - recommended) / (requested or 0.001) for requested, recommended in totals.values()])
    if group.killed_after is not None and group.killed_after < (
        spec.update_policy.evict_after_oom_seconds or _QUICK_KILL
    ):
        due = change > 0
    else:
        due = outside or (group.age >= _OLD_ENOUGH and change >= _LEAST_CHANGE)
    return (needs_more, change) if due and _meets_requirements(spec, wanted, group.pod) else None


def _meets_requirements(spec: VpaSpec, wanted: Recommendation, pod: PodTemplate) -> bool:
    """One container that meets them all is enough, and so is one that lacks a request."""
    for container in (each for each in pod.containers if each.name in wanted):
        targets = {key: bounds.target for key, bounds in for_container(spec, container, wanted).items()}
        changes = {key: targets.get(key, 0) - request for key, request in container.requests.items()}
        if len(changes) < 2 or all(
            any(changes[key] > 0 if "Higher" in each.change_requirement else changes[key] < 0 for key in each.resources)
            for each in spec.update_policy.eviction_requirements or ()
        ):
            return True
    return False
