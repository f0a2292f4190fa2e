"""What a platform supplies: replicas, a way to each, and events about their number."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import httpx

from .._events import ReplicaChanged, ScaleChanged
from .._settings import Settings
from .._stream import Stream
from .._wire.answers import Channel
from .._wire.channel import HttpChannel


@dataclass(frozen=True, slots=True, order=True)
class Replica:
    name: str
    url: str
    may_be_balancer: bool = False


class Platform(ABC):
    description: str
    transport: httpx.AsyncBaseTransport

    def __init__(self) -> None:
        self._replicas: list[Replica] = []
        self._announced = False

    @abstractmethod
    def open(self, stream: Stream, settings: Settings) -> AbstractAsyncContextManager[None]:
        """Find or start the replicas, and keep the set current in the background. Cleans up even when cancelled."""

    def replicas(self) -> list[Replica]:
        """The set as last seen, in a stable order. It never waits: discovery runs beside the clock."""
        return self._replicas

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        return HttpChannel(replica.url, self.transport, settings, may_be_balancer=replica.may_be_balancer)

    def publish(self, stream: Stream, replicas: Iterable[Replica]) -> None:
        """Replace the set, on a platform where every replica that exists is ready."""
        before, self._replicas = self._replicas, sorted(replicas)
        old, new = {replica.name for replica in before}, {replica.name for replica in self._replicas}
        now = stream.clock.now()
        for change, names in (("removed", old - new), ("added", new - old)):
            for name in sorted(names):
                stream.emit(ReplicaChanged(t=now, replica=name, change=change))
        if len(old) != len(new) or not self._announced:
            self._announced = True
            stream.emit(ScaleChanged(t=now, desired=len(new), ready=len(new)))
