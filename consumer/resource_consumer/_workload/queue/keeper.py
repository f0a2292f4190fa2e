"""Keeps a run's queue on its grid, and gives the load that follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..._core.events import Listener, QueueRead
from ..._core.load import CPU, Load
from .line import newest_wait, oldest_wait
from .service import enqueue, run_queue
from .state import (
    Queue,
    QueueSettings,
    busy_with_short_items,
    capacity,
    cpu_level,
    in_progress,
    is_paused,
    keeps_up,
    metric_level,
    workers,
)


@dataclass(frozen=True, slots=True)
class WorkQueue:
    """A scenario's queue on the pods and the autoscaler of one run. `metric` is the load that reads it, or ""."""

    settings: QueueSettings
    metric: str

    def lengthened(self, factor: float) -> "WorkQueue":
        """Return the queue with items that take `factor` times as long."""
        factor = max(factor, 0.001)
        settings = self.settings._replace(rate=self.settings.rate / factor, cpu=self.settings.cpu * factor)
        return replace(self, settings=settings)


class QueueKeeper:
    """`follow_pods` tells the queue of the pods that have come or gone. `work` is None while no queue is in use."""

    def __init__(self, queue: Queue, period: float, follow_pods: Callable[[], None], emit: Listener) -> None:
        self.work: WorkQueue | None = None
        self._queue = queue
        self._period = period
        self._follow_pods = follow_pods
        self._emit = emit

    def feed(self, work: WorkQueue | None, now: float, arrival_rate: float, items: int = 0) -> None:
        """Let items arrive at `arrival_rate` from `now` on, and add `items` at once."""
        if work is not self.work:
            self.pass_time(now)
            self.work = work
            self._queue.arrival_rate = 0.0
            self.replay(now, (), (), 1.0)
        if work:
            self._queue.settings = work.settings
            self.pass_time(now)
            self._queue.arrival_rate = arrival_rate
            enqueue(self._queue, items)
            self._emit(queue_event(self._queue, now))

    def replay(self, now: float, times: Sequence[float], rates: Sequence[float], factor: float) -> None:
        """Let items arrive by these samples from `now` on. With none, they come at the rate that is fed."""
        trace = self._queue.trace
        trace.origin = now
        trace.factor = factor
        trace.index = 0
        for own, given in ((trace.times, times), (trace.rates, rates)):
            own.clear()
            own.extend(given)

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
        """Return the load with the CPU of the pods that are there now, which do more or less work."""
        if not (self.work and self.work.settings.cpu):
            return load
        self.pass_time(now)
        return replace(load, levels={**load.levels, CPU: int(cpu_level(self._queue, self._period))})


def queue_event(queue: Queue, now: float) -> QueueRead:
    line = queue.line
    pace = queue.most_workers * queue.settings.rate
    drain = min(line.waiting / pace, queue.settings.timeout)
    return QueueRead(
        t=now,
        arrivals=queue.arrival_rate,
        capacity=capacity(queue),
        workers=0 if is_paused(queue) else workers(queue),
        keeps_up=keeps_up(queue),
        backlog=line.waiting,
        in_progress=in_progress(queue),
        wait=oldest_wait(line),
        drain=drain,
        last_wait=min(newest_wait(line) + drain, queue.settings.timeout),
        doomed=line.waiting - round(drain * pace),
        arrived=queue.arrived,
        served=queue.finished - busy_with_short_items(queue),
        dropped=queue.dropped,
        interrupted=queue.interrupted,
        peak_backlog=queue.peak_backlog,
        longest_wait=max(line.longest_wait, oldest_wait(line)),
        total_wait=max(line.total_wait, 0.0),
    )
