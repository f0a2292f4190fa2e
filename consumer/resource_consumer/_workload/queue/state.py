"""A queue's settings, its state, and what can be read of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.units import MAX_AMOUNT
from .line import Line

# Items that take longer are followed from their start to their end. Shorter ones are done as they start.
LONGEST_SHORT_ITEM = 5.0
GOLDEN_RATIO = 0.6180339887498949  # its multiples spread evenly between whole numbers


class QueueSettings(NamedTuple):
    """`rate` is one pod's, and `cpu` one item's in millicore-seconds. At most `most_pods` get any work."""

    rate: float = 1.0
    cpu: float = 0.0
    concurrency: int = 1
    timeout: float = math.inf
    pause: float = 0.0
    grace: float = 0.0
    most_pods: int = MAX_AMOUNT
    reads_waiting: bool = True
    reads_in_progress: bool = False
    has_long_items: bool = False


class Cohort(NamedTuple):
    """Items in progress that end at about one time. They are on the oldest `among` pods."""

    ends_at: float
    size: int
    among: int


class Leaving(NamedTuple):
    """Items on pods that have been removed. At that time they are finished, or else they return to the queue."""

    ends_at: float
    size: int
    returns: bool


class Departures(NamedTuple):
    """The ready pods that go. A rollout or a kill has `retired` the oldest, and any may be `removed` or `crashed`."""

    removed: int
    retired: int
    crashed: int


@dataclass(slots=True)
class FineTrace:
    """Rates of arrival that change between the ticks. Each holds from its time after `origin` until the next."""

    origin: float = 0.0
    times: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    factor: float = 1.0
    index: int = 0


@dataclass(slots=True)
class Queue:
    """`luck`, from 0 to 1, decides whether a pod that is removed was a busy one."""

    settings: QueueSettings = QueueSettings()  # noqa: RUF009
    line: Line = field(default_factory=Line)
    luck: float = 0.5
    arrival_rate: float = 0.0  # with a fine trace, that trace's mean until the next tick
    trace: FineTrace = field(default_factory=FineTrace)
    next_item: float = 0.5  # how much of it has arrived
    pods: int = 0
    most_workers: int = 1  # so far
    paused_until: float = 0.0
    next_start: float = 0.0  # of a short item
    cohorts: list[Cohort] = field(default_factory=list)  # of long items on ready pods, the first to end in front
    started: int = 0  # in those
    on_leaving_pods: list[Leaving] = field(default_factory=list)
    arrived: int = 0
    finished: int = 0
    dropped: int = 0
    interrupted: int = 0
    peak_backlog: int = 0


@compilable
def item_seconds(settings: QueueSettings) -> float:
    return settings.concurrency / settings.rate


@compilable
def workers(queue: Queue) -> int:
    return min(queue.pods, queue.settings.most_pods)


@compilable
def capacity(queue: Queue) -> float:
    """Give the items that the pods can finish in a second."""
    return workers(queue) * queue.settings.rate


@compilable
def is_paused(queue: Queue) -> bool:
    return queue.line.now < queue.paused_until


@compilable
def keeps_up(queue: Queue) -> bool:
    """Say whether the backlog has no cause to grow."""
    for items in queue.on_leaving_pods:
        if items.returns:
            return False
    return queue.arrival_rate <= (0.0 if is_paused(queue) else capacity(queue) * (1 + 1e-9))


@compilable
def busy_with_short_items(queue: Queue) -> int:
    """Estimate how many short items are in progress. They are among the `finished` already."""
    if queue.settings.has_long_items or is_paused(queue):
        return 0
    throughput = capacity(queue) if queue.line.waiting else min(queue.arrival_rate, capacity(queue))
    mean = throughput * item_seconds(queue.settings)
    # With less than one, there is one for that share of the time.
    rounding = 0.5 if mean >= 1 else (queue.line.now * GOLDEN_RATIO) % 1
    return min(math.floor(mean + rounding), queue.finished)


@compilable
def in_progress(queue: Queue) -> int:
    count = queue.started + busy_with_short_items(queue)
    for items in queue.on_leaving_pods:
        count += items.size
    return count


@compilable
def metric_level(queue: Queue) -> float:
    count = queue.line.waiting if queue.settings.reads_waiting else 0
    if queue.settings.reads_in_progress:
        count += in_progress(queue)
    return float(min(count, MAX_AMOUNT))


@compilable
def cpu_level(queue: Queue, period: float) -> float:
    """Give the millicores of the work that the present pods do in the coming period."""
    working = period - min(max(queue.paused_until - queue.line.now, 0.0), period)
    if queue.settings.has_long_items:
        items = queue.started * working / item_seconds(queue.settings)
    else:
        items = min(capacity(queue) * working, queue.line.waiting + queue.arrival_rate * period)
    return float(round(items * queue.settings.cpu / period))
