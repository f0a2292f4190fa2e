"""A live run's queue, which is served by the replicas that are really ready."""

from collections import Counter

from .._core.events import Event, Listener, ReplicaChanged, ScaleChanged
from .._platforms.base import Platform
from .._workload.queue.keeper import QueueKeeper
from .._workload.queue.state import Departures, Queue
from .._workload.queue.workers import change_workers


class LiveQueue(QueueKeeper):
    """A listener. It tells the queue of each replica that comes or goes, and of why one went."""

    def __init__(self, platform: Platform, period: float, emit: Listener) -> None:
        super().__init__(Queue(), period, self._count_replicas, emit)
        self._platform = platform
        self._ready: set[str] = set()
        self._fates: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged):
            self.pass_time(event.t)
        elif isinstance(event, ReplicaChanged) and event.change in ("oom_killed", "restarted", "retired"):
            self._fates[event.replica] = event.change

    def _count_replicas(self) -> None:
        ready = {replica.name for replica in self._platform.replicas()}
        fates = Counter(self._fates.get(name, "removed") for name in self._ready - ready)
        gone = Departures(fates["removed"], fates["retired"], fates["oom_killed"] + fates["restarted"])
        change_workers(self._queue, len(ready), gone)
        self._ready = ready
        self._fates = {name: fate for name, fate in self._fates.items() if name in ready}
