"""Room for pods: what fits at the start, and the nodes that a cluster's autoscaler adds and takes away."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.compilable import compilable
from .._core.events import PlatformNoted
from .._core.units import MAX_AMOUNT, counted, format_duration

_EMPTY_FOR = 600.0  # the cluster-autoscaler's default, before it removes a node


class Node(NamedTuple):
    ready_at: float
    empty_since: float


@dataclass(slots=True)
class Nodes:
    """The `first_room` stays. Pods fill that, and then the `added` nodes in their order."""

    first_room: int = MAX_AMOUNT
    pods_per_node: int = 1
    start_seconds: float = 0.0
    added: list[Node] = field(default_factory=list)
    next_ready: float = math.inf  # of a node that a pod waits for


@compilable
def make_room(nodes: Nodes, now: float, pods: int) -> int:
    """Order the nodes that so many pods need, and give how many fit now. Call it at each change of their number."""
    added = nodes.added
    while added and added[-1].empty_since + _EMPTY_FOR <= now:
        del added[len(added) - 1]
    needed = max(math.ceil((pods - nodes.first_room) / nodes.pods_per_node), 0)
    while len(added) < needed:
        added.append(Node(now + nodes.start_seconds, math.inf))
    room = nodes.first_room
    nodes.next_ready = math.inf
    for index in range(len(added)):
        ready_at = added[index].ready_at
        empty_since = math.inf if index < needed else min(added[index].empty_since, max(now, ready_at))
        added[index] = Node(ready_at, empty_since)
        if ready_at <= now:
            room += nodes.pods_per_node
        elif index < needed:
            nodes.next_ready = min(nodes.next_ready, ready_at)
    return room


def pending_event(now: float, pending: int, node_start: float) -> PlatformNoted:
    if not pending:
        return PlatformNoted(t=now, subject="nodes", reason="Scheduled", message="every pod has a node")
    message = f"there is no room for {counted(pending, 'pod')}, and a new node takes {format_duration(node_start)}"
    return PlatformNoted(t=now, subject="nodes", reason="Unschedulable", message=message, warning=True)
