"""Counts the time in which the server could not have answered a scrape, because it was stopped or starved."""

import asyncio
import time

_BEAT_SECONDS = 0.25
_LEAST_STALL_SECONDS = 1.0  # a scrape waits for longer than this


class StallClock:
    """The timer runs only while it is needed, so that an idle server never wakes."""

    def __init__(self) -> None:
        self._stalled_seconds = 0.0
        self._last_beat = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def read(self) -> float:
        """Give the sum of all stalls, with one that has only just ended."""
        now = time.monotonic()
        if self._timer and now - self._last_beat > _LEAST_STALL_SECONDS + _BEAT_SECONDS:
            self._stalled_seconds += now - self._last_beat - _BEAT_SECONDS / 2
        self._last_beat = now
        return self._stalled_seconds

    def set_running(self, running: bool) -> None:
        self.read()
        if running and not self._timer:
            self._beat()
        elif self._timer and not running:
            self._timer.cancel()
            self._timer = None

    def _beat(self) -> None:
        self.read()
        self._timer = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)
