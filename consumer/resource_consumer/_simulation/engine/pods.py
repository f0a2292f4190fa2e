"""The table of pods, in batches: those that were made together start, become ready and are sampled alike."""

import math
from copy import copy
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ..._core.compilable import compilable, compilable_apart
from ..._workload.nodes import Nodes, make_room
from ..._workload.replacement import Limits, plan_moves, rollout_is_over

# The kubelet restarts a container at once, and from then on waits ever longer.
_FIRST_BACK_OFF = 10
_LONGEST_BACK_OFF = 300
_BACK_OFF_RESET = 600


@dataclass(slots=True)
class Batch:
    """`number` is its first pod's. After a restart, `created_at` is when that was, and only `born_at` stays."""

    number: int = 0
    count: int = 0
    size: int = 0  # an index into the cluster's sizes
    history: int = 0  # the key under which a VPA knows these pods
    born_at: float = 0.0
    created_at: float = 0.0
    ready_at: float = 0.0
    available_at: float = 0.0
    startup_ends_at: float = -math.inf
    loaded_at: float = math.inf
    is_scheduled: bool = False  # until it is, it has no start and is not ready
    is_ready: bool = False
    is_outdated: bool = False
    dies_at: float = math.inf
    dying: int = 0  # the container
    restarts: int = 0  # in a row
    killed_at: float = math.nan  # until a VPA has heard of it
    killed_after: float = math.nan  # seconds of running, the last time


class Change(IntEnum):
    ADDED = 0
    READY = 1
    RESIZED = 2
    OOM_KILLED = 3
    RETIRED = 4
    EVICTED = 5
    REMOVED = 6
    SCALED = 7  # the desired or the ready count
    REPLACED = 8  # a rollout or a kill is over
    PENDING = 9  # the number of pods that wait for a node


class PodEvent(NamedTuple):
    change: Change
    number: int
    pods: int
    size: int
    desired: int
    ready: int


@dataclass(slots=True)
class Pods:
    """`batches` has the one that started first in front. `events` are those of the present moment."""

    limits: Limits
    pod_start: float
    ready_after: float
    min_ready: float
    startup_seconds: float
    nodes: Nodes
    desired: int
    count: int = 0
    ready: int = 0
    pending: int = 0  # for a node
    # Of the ready ones, since the queue last heard of them.
    removed: int = 0
    retired: int = 0
    crashed: int = 0
    made: int = 0
    admitted: int = 0  # the size of the next pod
    replacing_from: int = -1  # the count at which a rollout or a kill began
    next_change: float = math.inf
    announced_desired: int = -1
    announced_ready: int = -1
    blank: Batch = field(default_factory=Batch)
    batches: list[Batch] = field(default_factory=list)
    events: list[PodEvent] = field(default_factory=list)


def start_pods(pods: Pods) -> None:
    """Begin with pods that have just become ready, and have their start-up behind them."""
    if pods.desired:
        _make(pods, pods.desired)
        _schedule(pods, 0.0)
        batch = pods.batches[0]
        batch.created_at = -pods.pod_start
        batch.ready_at = batch.available_at = 0.0
        batch.startup_ends_at = -math.inf
    change_pods(pods, 0.0)


def replace_pods(pods: Pods, now: float, kill: int) -> None:
    """Kill that many of the oldest. With none to kill, roll all out."""
    pods.replacing_from = pods.desired
    for batch in pods.batches:
        batch.is_outdated |= not kill
    for _ in range(min(kill, pods.count)):
        oldest = pods.batches[0]
        number = oldest.number
        oldest.number += 1
        _drop(pods, 0, number, 1, Change.RETIRED)
    reconcile(pods, now)


@compilable
def is_pending(pods: Pods, batch: Batch, now: float) -> bool:
    return not batch.is_ready and (not batch.is_scheduled or now < batch.born_at + pods.pod_start)


@compilable_apart
def change_pods(pods: Pods, now: float) -> None:
    """Kill the containers and ready the pods whose time has come."""
    index = 0
    while index < len(pods.batches):
        if pods.batches[index].dies_at <= now:
            _restart(pods, index, now)
        else:
            index += 1
    for batch in pods.batches:
        if batch.ready_at <= now and not batch.is_ready:
            batch.is_ready = True
            pods.ready += batch.count
            note(pods, Change.READY, batch.number, batch.count, batch.size)
    _announce(pods)  # a rollout's surge, before the old pod goes
    reconcile(pods, now)


@compilable_apart
def reconcile(pods: Pods, now: float) -> None:
    """Do what the workload's controller does, until it has to wait."""
    while True:
        old = waiting = 0
        for batch in pods.batches:
            if batch.is_outdated:
                old += batch.count
            elif batch.available_at > now:
                waiting += batch.count
        moves = plan_moves(pods.limits, pods.desired, old, pods.count - old, waiting)
        if not (moves.excess or moves.retire or moves.make):
            break
        _remove_newest(pods, moves.excess, False, -math.inf)
        available = _remove_newest(pods, moves.retire, True, now)  # those that serve nobody go first
        _remove_newest(pods, available, True, -math.inf)
        if moves.make:
            _make(pods, moves.make)
            _schedule(pods, now)
    _schedule(pods, now)
    _find_next_change(pods, now)
    _announce(pods)
    if pods.replacing_from >= 0 and rollout_is_over(pods.limits, old, pods.ready, pods.replacing_from, pods.desired):
        pods.replacing_from = -1
        note(pods, Change.REPLACED, 0, 0, 0)


@compilable
def remove(pods: Pods, index: int, count: int, why: Change) -> None:
    """Remove the last pods of one batch."""
    batch = pods.batches[index]
    _drop(pods, index, batch.number + batch.count - count, count, why)


@compilable
def note(pods: Pods, change: Change, number: int, count: int, size: int) -> None:
    pods.events.append(PodEvent(change, number, count, size, pods.desired, pods.ready))


@compilable
def _find_next_change(pods: Pods, now: float) -> None:
    waits_for_available = pods.replacing_from >= 0 or pods.limits.ordered
    soonest = pods.nodes.next_ready
    for batch in pods.batches:
        soonest = min(soonest, batch.dies_at if batch.is_ready else batch.ready_at)
        if waits_for_available and batch.available_at > now:
            soonest = min(soonest, batch.available_at)
    pods.next_change = soonest


@compilable
def _remove_newest(pods: Pods, count: int, outdated: bool, available_after: float) -> int:
    """Remove up to `count` pods of that kind, and give how many are still to go."""
    index = len(pods.batches) - 1
    while count and index >= 0:
        batch = pods.batches[index]
        if batch.is_outdated == outdated and batch.available_at > available_after:
            going = min(count, batch.count)
            count -= going
            remove(pods, index, going, Change.RETIRED if outdated else Change.REMOVED)
        index -= 1
    return count


@compilable
def _drop(pods: Pods, index: int, number: int, count: int, why: Change) -> None:
    batch = pods.batches[index]
    batch.count -= count
    pods.count -= count
    if batch.is_ready:
        pods.ready -= count
        if why == Change.RETIRED:
            pods.retired += count
        else:
            pods.removed += count
    note(pods, why, number, count, batch.size)
    if not batch.count:
        del pods.batches[index]


@compilable
def _make(pods: Pods, count: int) -> None:
    pods.batches.append(copy(pods.blank))
    batch = pods.batches[-1]
    batch.number = batch.history = pods.made + 1
    batch.count = count
    batch.size = pods.admitted
    batch.created_at = batch.ready_at = batch.available_at = math.inf
    pods.made += count
    pods.count += count
    note(pods, Change.ADDED, batch.number, count, batch.size)


@compilable_apart
def _schedule(pods: Pods, now: float) -> None:
    """Start the pods that there is room for, the oldest first."""
    room = make_room(pods.nodes, now, pods.count)
    for batch in pods.batches:
        room -= batch.count if batch.is_scheduled else 0
    pending = 0
    for index in range(len(pods.batches)):
        count = pods.batches[index].count
        if pods.batches[index].is_scheduled:
            continue
        pending += max(count - max(room, 0), 0)
        if 0 < room < count:
            pods.batches.append(copy(pods.batches[index]))
            rest = pods.batches[-1]
            rest.number = rest.history = rest.number + room
            rest.count = count - room
            pods.batches[index].count = room
        if room > 0:
            batch = pods.batches[index]
            batch.is_scheduled = True
            batch.born_at = now
            _start(pods, batch, now)
        room -= count
    if pending != pods.pending:
        pods.pending = pending
        note(pods, Change.PENDING, 0, pending, 0)


@compilable
def _restart(pods: Pods, index: int, now: float) -> None:
    pods.batches.append(copy(pods.batches[index]))
    del pods.batches[index]
    batch = pods.batches[-1]
    batch.killed_at = now
    batch.killed_after = now - batch.created_at
    if batch.killed_after >= _BACK_OFF_RESET:
        batch.restarts = 0
    back_off = min(_FIRST_BACK_OFF << min(batch.restarts - 1, 10), _LONGEST_BACK_OFF) if batch.restarts else 0
    batch.restarts += 1
    _start(pods, batch, now + back_off)
    pods.ready -= batch.count
    pods.crashed += batch.count
    note(pods, Change.OOM_KILLED, batch.number, batch.count, batch.size)


@compilable
def _start(pods: Pods, batch: Batch, time: float) -> None:
    batch.created_at = time
    batch.ready_at = time + pods.ready_after
    batch.available_at = batch.ready_at + pods.min_ready
    batch.startup_ends_at = time + pods.startup_seconds
    batch.loaded_at = batch.dies_at = math.inf
    batch.is_ready = False


@compilable
def _announce(pods: Pods) -> None:
    if pods.desired != pods.announced_desired or pods.ready != pods.announced_ready:
        pods.announced_desired = pods.desired
        pods.announced_ready = pods.ready
        note(pods, Change.SCALED, 0, 0, 0)
