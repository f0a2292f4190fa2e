"""The run's event stream: one clock, and everything that listens."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._core.events import Event, Listener, Notice, ReplicaJudged, RequestEnded
from .._core.units import TIME_ROUNDING
from .clock import Clock

_FOR_EACH_REPLICA = (RequestEnded, ReplicaJudged)  # most of a run's events


class Stream:
    """Listeners run at once and in order, so none sees a stale state."""

    def __init__(self, *listeners: Listener) -> None:
        self.clock = Clock()
        # Told of a listener that broke, such as a record on a full disk. That listener hears no more.
        self.on_failure: Callable[[Exception], None] = _reraise
        self._listeners = listeners
        self._listeners_to_details = listeners
        self._closed: Exception | None = None
        self._pending: list[Event] = []
        self._waiters: list[asyncio.Future[None]] = []

    def emit(self, event: Event) -> None:
        self._pending.append(event)
        if len(self._pending) > 1:
            return  # a listener emitted this: it waits its turn, so that all listeners see one order
        failure = None
        for pending in self._pending:
            listeners = self._listeners_to_details if type(pending) in _FOR_EACH_REPLICA else self._listeners
            for listener in listeners:
                try:
                    listener(pending)
                except BaseException as error:  # the others must still hear this event, and all later ones
                    self._remove(listener)
                    failure = failure or error
        self._pending.clear()
        self.wake()
        if isinstance(failure, Exception):
            self.on_failure(failure)
        elif failure:
            raise failure

    def close(self, reason: Exception) -> None:
        """No more load will come: whoever still waits for something gets `reason` instead of waiting it out."""
        self._closed = reason
        self.wake()

    def wake(self) -> None:
        """Have every waiter check its condition again."""
        for waiter in self._waiters:
            _resolve(waiter)

    def notice(self, message: str, *, warning: bool = False) -> None:
        self.emit(Notice(t=self.clock.now(), message=message, warning=warning))

    @contextmanager
    def listening(self, *listeners: Listener, details: bool = True) -> Iterator[None]:
        """Add listeners for the block. Without `details`, they are spared each replica's requests and readings."""
        self._listeners += listeners
        if details:
            self._listeners_to_details += listeners
        try:
            yield
        finally:
            for listener in listeners:
                self._remove(listener)

    def _remove(self, listener: Listener) -> None:
        self._listeners = tuple(other for other in self._listeners if other is not listener)
        self._listeners_to_details = tuple(other for other in self._listeners_to_details if other is not listener)

    async def wait_for_event(self, deadline: float) -> None:
        """Return after the next event or at `deadline`, whichever is first."""
        if self._closed:
            raise self._closed
        # This runs after every tick, and a bare future is much cheaper than an event under a cancel scope.
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        self._waiters.append(woken)
        # uvloop does not sleep at all for less than a millisecond, and a caller that checks again would spin.
        timer = loop.call_later(max(deadline - self.clock.now(), 0.001), _resolve, woken)
        try:
            await woken
        finally:
            timer.cancel()
            self._waiters.remove(woken)
        if self._closed:
            raise self._closed

    async def wait_until(self, condition: Callable[[], object], deadline: float) -> None:
        while not condition() and self.clock.now() < deadline - TIME_ROUNDING:
            await self.wait_for_event(deadline)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def _reraise(error: Exception) -> None:
    raise error
