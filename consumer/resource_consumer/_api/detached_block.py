"""An `async with` block that any task may leave.

A task group must be left in the task that entered it, and pytest-asyncio runs each half of a fixture in a new one.
So the real block is kept in a task of its own, which is told how the caller's block ended.
"""

import asyncio
from contextlib import AbstractAsyncContextManager

import anyio

from .._errors import ConfigError, RunError
from .._runtime.tasks import require_asyncio


class DetachedBlock:
    def __init__(self, manager: AbstractAsyncContextManager[None]) -> None:
        self._manager = manager
        self._task: asyncio.Task[None] | None = None
        self._caller: asyncio.Task[object] | None = None
        self._entry_over, self._leaving = asyncio.Event(), asyncio.Event()
        self._error: BaseException | None = None

    @property
    def has_caller(self) -> bool:
        """Whether a failure in the background has a task to cancel."""
        return self._caller is not None and not self._caller.done()

    @property
    def is_left(self) -> bool:
        return self._leaving.is_set()

    async def enter(self) -> None:
        self.loop = require_asyncio()
        self._own_scope, self._callers_scope = anyio.CancelScope(), anyio.CancelScope()
        self._task = self.loop.create_task(self._hold(), name="resource-consumer")
        self._task.add_done_callback(lambda _: self._entry_over.set())
        try:
            await self._entry_over.wait()
        except BaseException as error:
            await self.leave(error)
            raise
        if self._task.done():
            await self.leave(None)

    def bind_caller(self) -> None:
        """From here on, a failure in the background cancels the calling task until it leaves."""
        self._caller = asyncio.current_task()
        self._callers_scope.__enter__()

    async def leave(self, error: BaseException | None) -> None:
        """Raises what the real block raised, unless the caller has an `error` of its own to raise."""
        if not (task := self._task):
            return
        if not task.done() and asyncio.get_running_loop() is not self.loop:
            raise ConfigError("this ResourceConsumer runs on another event loop: leave it where it was entered")
        self._error = error
        self._leaving.set()
        if not self._entry_over.is_set():
            self._own_scope.cancel()
        try:
            cancelled_by_us = self._unbind_caller(error)
        finally:
            cancellation = await _outlast(task)
        failure = None if task.cancelled() else task.exception()
        # As in a task group, a failure outranks a cancellation, which some timeout might swallow.
        if failure and (error is None or isinstance(error, asyncio.CancelledError)):
            raise failure from failure.__cause__
        if failure and error and error is not failure:
            error.add_note(f"The load had also failed: {failure}")
        if cancellation:
            raise cancellation
        if task.cancelled() and (error is None or cancelled_by_us):
            raise RunError("the task that sent the load was cancelled: leave the block before cancelling every task")

    def _unbind_caller(self, error: BaseException | None) -> bool:
        """Whether `error` is our own cancellation. Another task's scope cannot be closed, and is never used again."""
        caller, self._caller = self._caller, None
        if caller is not asyncio.current_task():
            return False
        if isinstance(error, asyncio.CancelledError):
            return self._callers_scope.__exit__(type(error), error, error.__traceback__)
        return self._callers_scope.__exit__(None, None, None)

    async def _hold(self) -> None:
        with self._own_scope:
            await self._manager.__aenter__()
            self._entry_over.set()
            try:
                await self._leaving.wait()
            except BaseException as cancellation:
                # A caller that is not bound yet will find the scope cancelled.
                if self.has_caller or not (self._caller or self.is_left):
                    self._callers_scope.cancel()
                await self._exit(cancellation)
                raise
            await self._exit(self._error)

    async def _exit(self, error: BaseException | None) -> None:
        if error is None:
            await self._manager.__aexit__(None, None, None)
        else:
            await self._manager.__aexit__(type(error), error, error.__traceback__)


async def _outlast(task: asyncio.Task[None]) -> asyncio.CancelledError | None:
    """A cancellation is held back and returned, so that the load is released before the caller goes on."""
    cancellation = None
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:  # asyncio's own, which knows no shield
                cancellation = error
    return cancellation
