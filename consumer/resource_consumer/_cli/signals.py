"""Ending a run on a signal: tidily at the first, at once at the second."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

import anyio

from .._core.settings import Settings
from .._errors import ResourceConsumerError
from .._platforms.base import Platform
from .._run.session import run_script
from .._runtime.stream import Stream
from .._scenario.steps import Script


class Signals:
    """The handlers are Python's and not the event loop's, which would hear nothing during a long computation."""

    def __init__(self) -> None:
        self.exit_status = 0  # until a signal comes

    async def run(self, script: Script, platform: Platform, settings: Settings, stream: Stream) -> None:
        # The error is in the stream, where the summary finds it.
        with anyio.CancelScope() as scope, self._cancelling(scope), suppress(ResourceConsumerError):
            await run_script(script, platform, settings, stream, lambda: self.exit_status)

    @contextmanager
    def _cancelling(self, scope: anyio.CancelScope) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def handle(number: int, frame: FrameType | None) -> None:
            if self.exit_status:
                with suppress(OSError):
                    os.write(sys.stderr.fileno(), b"stopped again: not waiting for the clean-up\n")
                os._exit(self.exit_status)
            self.exit_status = 128 + number
            loop.call_soon_threadsafe(scope.cancel)

        hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # as under nohup
        with ExitStack() as restore:
            for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
                restore.callback(signal.signal, number, signal.signal(number, handle))
            yield
