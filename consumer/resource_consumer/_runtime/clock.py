"""The run's one clock: monotonic seconds since tick 0."""

import asyncio
import time

import anyio
import anyio.lowlevel

# uvloop's timers have whole milliseconds and fire up to one early or late.
_COARSE_TIMER_MARGIN = 0.002


class Clock:
    """Reads 0 until `start`, so that set-up takes no time on a run's timeline."""

    def __init__(self) -> None:
        self._origin: float | None = None
        self._coarse_timers = False
        self._read = time.monotonic

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._coarse_timers = type(loop).__module__.startswith("uvloop")
        # Any other loop's own time is fine-grained, and may be virtual.
        self._read = time.monotonic if self._coarse_timers else loop.time
        self._origin = self._read()

    def now(self) -> float:
        return 0.0 if self._origin is None else self._read() - self._origin

    async def sleep_until(self, deadline: float) -> None:
        """Return at `deadline`, never before it."""
        if not self._coarse_timers:
            await anyio.sleep(max(0.0, deadline - self.now()))
            return
        await anyio.lowlevel.checkpoint()
        while (remaining := deadline - self.now()) > _COARSE_TIMER_MARGIN + 0.001:
            await anyio.sleep(remaining - _COARSE_TIMER_MARGIN)
        # Blocking for the last moment costs no CPU, unlike spinning, and is ten times finer than the loop's timer.
        if remaining > 0:
            time.sleep(remaining)
