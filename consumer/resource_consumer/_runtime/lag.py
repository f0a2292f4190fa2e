"""For how long the event loop was too busy, or too starved, to do anything new."""

import asyncio
from typing import Self


class LoopLag:
    """Adds up how late a timer is, for as long as the block lasts."""

    def __init__(self, interval: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._interval = interval
        self._seconds = 0.0

    def __enter__(self) -> Self:
        self._set_timer()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    @property
    def seconds(self) -> float:
        return self._seconds + max(0.0, self._loop.time() - self._due)

    def _set_timer(self) -> None:
        self._due = self._loop.time() + self._interval
        self._timer = self._loop.call_later(self._interval, self._on_timer)

    def _on_timer(self) -> None:
        self._seconds = self.seconds
        self._set_timer()
