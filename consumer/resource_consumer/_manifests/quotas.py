"""What a namespace's ResourceQuotas refuse of a pod, and how many such pods they leave room for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from .._core.load import CPU, MEMORY
from .._workload.labels import selects
from .._workload.quota import charges, room
from .namespace import Quota
from .workload_schema import ClaimTemplate, PodSpec


class Room(NamedTuple):
    """How many pods a quota has room for, and by which of its keys.

    `more_now` is how many more fit by the quotas' status, which may count this workload's pods too.
    """

    pods: int
    quota: str
    key: str
    more_now: int | None = None

    def __str__(self) -> str:
        return f"quota {self.quota} has room for {self.pods} of these pods ({self.key})"


def violations(pod: PodSpec, quota: Quota) -> Iterator[str]:
    """Yield what a pod lacks. A quota on CPU or memory takes only pods that state theirs."""
    if not _covers(quota, pod) or pod.resources.requests or pod.resources.limits:
        return
    for key in quota.hard:
        part, _, resource = key.rpartition(".")
        part = part or "requests"
        if part in ("requests", "limits") and resource in (CPU, MEMORY):
            for each in (*pod.containers, *pod.init_containers):
                if resource not in getattr(each.resources, part):
                    yield f"container {each.name} must have {part}.{resource}"


def room_for(
    pod: PodSpec, claims: Sequence[ClaimTemplate], quotas: Mapping[str, Quota], others: Sequence[tuple[PodSpec, int]]
) -> Room | None:
    """Find the quota with the least room for this pod.

    Each pod has its own `claims`. `others` are the namespace's other pods, each with their number.
    """
    own = _charges(pod)
    own["persistentvolumeclaims"] = own["count/persistentvolumeclaims"] = Decimal(len(claims))
    own["requests.storage"] = Decimal(sum(each.spec.resources.requests.get("storage", 0) for each in claims))
    rooms = []
    rooms_now = []
    for name, quota in quotas.items():
        if not _covers(quota, pod):
            continue
        used: dict[str, Decimal] = defaultdict(Decimal)
        for other, count in others:
            if _covers(quota, other):
                for key, charge in _charges(other).items():
                    used[key] += charge * count
        by_manifests = room(quota.hard, used, own)
        by_status = room(quota.hard, quota.used, own)
        if by_manifests:
            pods, tightest_key = by_manifests
            rooms.append(Room(pods, name, tightest_key))
        if by_status and quota.used:
            rooms_now.append(by_status[0])
    if not rooms:
        return None
    return min(rooms)._replace(more_now=min(rooms_now, default=None))


def _charges(pod: PodSpec) -> dict[str, Decimal]:
    return charges(pod.totals("requests"), pod.totals("limits"))


def _covers(quota: Quota, pod: PodSpec) -> bool:
    """Say whether a quota applies to a pod. Its scopes work as a selector would, on labels that classify the pod."""
    requests = pod.totals("requests")
    quality = "NotBestEffort" if requests.get(CPU) or requests.get(MEMORY) else "BestEffort"
    labels = {"NotTerminating": "", quality: ""}
    if pod.priority_class_name:
        labels["PriorityClass"] = pod.priority_class_name
    rules = [{"key": scope, "operator": "Exists"} for scope in quota.scopes]
    for rule in quota.scope_selector.match_expressions:
        rules.append({"key": rule.scope_name, **rule.manifest("operator", "values")})
    return selects({"matchExpressions": rules}, labels)
