"""What a wait for replicas saw."""

from dataclasses import dataclass
from typing import NamedTuple

from .._core.events import Event, ScaleChanged
from .._judging.platform_state import PlatformState


class Count(NamedTuple):
    seconds: float
    desired: int
    ready: int


@dataclass(frozen=True, slots=True)
class ReplicasSeen:
    """The counts that met a wait. Times are in seconds since the wait was called.

    Attributes:
        desired: the count that the workload was scaled to.
        ready: how many of its replicas were ready.
        seconds: when the count was reached. A `hold` comes after that.
        history: the counts as the wait began, and at each change until it ended.
    """

    desired: int
    ready: int
    seconds: float
    history: tuple[Count, ...]


class CountLog:
    """A listener that keeps every count of one wait."""

    def __init__(self, state: PlatformState, start: float) -> None:
        self._start = start
        self._counts = [Count(0.0, state.desired, state.ready)]

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged):
            self._counts.append(Count(event.t - self._start, event.desired, event.ready))

    def seen_at(self, reached_at: float) -> ReplicasSeen:
        seconds = max(reached_at - self._start, 0.0)
        before = [count for count in self._counts if count.seconds <= seconds]
        return ReplicasSeen(before[-1].desired, before[-1].ready, seconds, tuple(self._counts))
