"""A live run's queue, which is served by the replicas that are really ready."""

from .._core.events import Event, Listener, ReplicaChanged, ScaleChanged
from .._platforms.base import Platform
from .._workload.queue.keeper import QueueKeeper
from .._workload.queue.service import change_workers
from .._workload.queue.state import Queue


class LiveQueue(QueueKeeper):
    """A listener."""

    def __init__(self, platform: Platform, period: float, emit: Listener) -> None:
        super().__init__(Queue(), period, self._count_replicas, emit)
        self._platform = platform
        self._ready: set[str] = set()
        self._died: set[str] = set()

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged):
            self.pass_time(event.t)
        elif isinstance(event, ReplicaChanged) and event.change in ("oom_killed", "restarted") and self.work:
            self._died.add(event.replica)

    def _count_replicas(self) -> None:
        ready = {replica.name for replica in self._platform.replicas()}
        gone = self._ready - ready
        change_workers(self._queue, len(ready), len(gone - self._died), len(gone & self._died))
        self._ready = ready
        self._died &= ready
