"""Keeps a run's queue on its grid, and gives the load that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._core.events import Listener, QueueRead
from ..._core.load import CPU, Load
from .line import oldest_wait
from .service import enqueue, run_queue
from .state import Queue, QueueSettings, busy_with_short_items, capacity, cpu_level, in_progress, metric_level


@dataclass(frozen=True, slots=True)
class WorkQueue:
    """A scenario's queue on the pods and the autoscaler of one run. `metric` is the load that reads it, or ""."""

    settings: QueueSettings
    metric: str


class QueueKeeper:
    """`follow_pods` tells the queue of the pods that have come or gone. `work` is None while no queue is in use."""

    def __init__(self, queue: Queue, period: float, follow_pods: Callable[[], None], emit: Listener) -> None:
        self.work: WorkQueue | None = None
        self._queue = queue
        self._period = period
        self._follow_pods = follow_pods
        self._emit = emit

    def feed(self, work: WorkQueue | None, now: float, arrival_rate: float, items: int = 0) -> None:
        """From `now` on, items arrive at that rate. So many more `items` come at once."""
        if work is not self.work:
            self.pass_time(now)
            self.work = work
            self._queue.arrival_rate = 0.0
        if work:
            self._queue.settings = work.settings
            self.pass_time(now)
            self._queue.arrival_rate = arrival_rate
            enqueue(self._queue, items)
            self._emit(queue_event(self._queue, now))

    def pass_time(self, now: float) -> None:
        if self.work:
            run_queue(self._queue, now)
            self._follow_pods()

    def read(self, now: float) -> None:
        self.feed(self.work, now, self._queue.arrival_rate)

    def added_to(self, load: Load) -> Load:
        """Give a tick's load, with the metric and the CPU that follow from the queue."""
        if self.work and self.work.metric:
            load = replace(load, levels={**load.levels, self.work.metric: metric_level(self._queue)})
        return self.reshared(load, self._queue.line.now)

    def reshared(self, load: Load, now: float) -> Load:
        """Give the same for other pods, which do more or less work."""
        if not (self.work and self.work.settings.cpu):
            return load
        self.pass_time(now)
        return replace(load, levels={**load.levels, CPU: int(cpu_level(self._queue, self._period))})


def queue_event(queue: Queue, now: float) -> QueueRead:
    line = queue.line
    return QueueRead(
        t=now,
        arrivals=queue.arrival_rate,
        capacity=capacity(queue),
        backlog=line.waiting,
        in_progress=in_progress(queue),
        wait=oldest_wait(line),
        arrived=queue.arrived,
        served=queue.finished - busy_with_short_items(queue),
        dropped=queue.dropped,
        interrupted=queue.interrupted,
        peak_backlog=queue.peak_backlog,
        longest_wait=max(line.longest_wait, oldest_wait(line)),
        total_wait=max(line.total_wait, 0.0),
    )
