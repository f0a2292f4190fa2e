"""Events for a reader that takes them at its own pace, on any loop or thread."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from typing import Self

from .._core.events import Event, RunEnded
from .._errors import RunError

MAX_UNREAD = 100_000


class Subscription:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unread: deque[Event] = deque()
        self._arrival: Future[None] | None = None
        self._overflowed = False
        self._ended = False

    def __call__(self, event: Event) -> None:
        with self._lock:
            # The clock never waits for a reader, and a reader is never handed a stream with a silent gap.
            self._overflowed |= len(self._unread) >= MAX_UNREAD
            if not self._overflowed:
                self._unread.append(event)
            self._ended |= isinstance(event, RunEnded)
            arrival = self._arrival
            self._arrival = None
        if arrival:
            arrival.set_result(None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        found = self._poll()
        while isinstance(found, Future):
            await asyncio.wrap_future(found)
            found = self._poll()
        if found is None:
            raise StopAsyncIteration
        return found

    def take(self) -> Event | None:
        """Block until the next event. None is the end."""
        found = self._poll()
        while isinstance(found, Future):
            found.result()
            found = self._poll()
        return found

    def _poll(self) -> Event | Future[None] | None:
        """Give the next event, or what to wait on for it, or None at the end."""
        with self._lock:
            if self._unread:
                return self._unread.popleft()
            if self._overflowed:
                raise RunError(f"the reader of events() fell {MAX_UNREAD} events behind: do less for each event")
            if not (self._ended or self._arrival):
                self._arrival = Future()
                self._arrival.set_running_or_notify_cancel()  # so that a reader who gives up cannot cancel it
            return self._arrival
