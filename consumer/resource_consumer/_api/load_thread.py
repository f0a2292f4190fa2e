"""A ResourceConsumer's block on a thread of its own, whose ticks go out whatever the caller's thread does."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from .._errors import ConfigError
from .consumer import ResourceConsumer

_T = TypeVar("_T")

# Not uvloop, even if the program chose it: that refuses to start a process while another of its loops does.
_LOOP = {"loop_factory": asyncio.SelectorEventLoop}


class LoadThread:
    def __init__(self, consumer: ResourceConsumer) -> None:
        self._consumer = consumer
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> None:
        block = self._consumer._run.open_block()
        with ExitStack() as stack:
            # The portal is told of no error. It would cancel other threads' waits, which end by themselves.
            thread = start_blocking_portal(backend_options=_LOOP, name="resource-consumer")
            self._portal = portal = thread.__enter__()
            stack.callback(thread.__exit__, None, None, None)
            # Pushed first, since Ctrl-C may come at any point of the entry.
            stack.push(lambda _kind, error, _traceback: portal.call(block.leave, error))
            portal.call(block.enter)
            self._stack = stack.pop_all()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, traceback)

    def call(self, function: Callable[[], _T]) -> _T:
        """Call `function` on the load's thread, between two steps of its loop. Outside the block, call it directly."""

        async def on_the_loop() -> _T:
            return function()

        future = self._start(on_the_loop)
        return future.result() if future else function()

    def wait(self, function: Callable[[], Awaitable[_T]]) -> _T:
        future = self.start_wait(function)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def start_wait(self, function: Callable[[], Awaitable[_T]]) -> Future[_T]:
        """Start a wait on the load's thread. Cancelling the future cancels the wait."""
        if future := self._start(function):
            return future
        self._consumer._run.require_running()
        raise ConfigError("a wait on the load's own thread would stop the load: wait in another thread")

    def _start(self, function: Callable[[], Awaitable[_T]]) -> Future[_T] | None:
        with suppress(RuntimeError):  # the portal has stopped, or this is its own thread, as in a logging handler
            if self._portal:
                return self._portal.start_task_soon(function)
        return None
