"""Events for a reader that takes them at its own pace."""

from collections import deque
from typing import Self

import anyio

from .._core.events import Event, RunEnded
from .._errors import RunError

MAX_UNREAD = 100_000


class Subscription:
    def __init__(self) -> None:
        self._unread: deque[Event] = deque()
        self._arrived: anyio.Event | None = None
        self._overflowed = False
        self._ended = False

    def __call__(self, event: Event) -> None:
        # The clock never waits for a reader, and a reader is never handed a stream with a silent gap.
        self._overflowed |= len(self._unread) >= MAX_UNREAD
        if not self._overflowed:
            self._unread.append(event)
        self._ended |= isinstance(event, RunEnded)
        if self._arrived:
            self._arrived.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._unread:
            if self._overflowed:
                raise RunError(f"the reader of events() fell {MAX_UNREAD} events behind: do less for each event")
            if self._ended:
                raise StopAsyncIteration
            self._arrived = anyio.Event()
            await self._arrived.wait()
        return self._unread.popleft()
