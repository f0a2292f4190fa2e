"""An `async with` block that any task may leave.

A task group must be left in the task that entered it, and pytest-asyncio runs each half of a fixture in a new one.
So the real block is kept in a task of its own, which is told how the caller's block ended.
"""

import asyncio
from contextlib import AbstractAsyncContextManager

import anyio

from .._errors import ConfigError, RunError
from .._run.block_exit import exit_arguments, only_cancellation, raise_or_note
from .._runtime.tasks import require_asyncio


class DetachedBlock:
    def __init__(self, manager: AbstractAsyncContextManager[None]) -> None:
        self._manager = manager
        self._task: asyncio.Task[None] | None = None
        self._caller: asyncio.Task[object] | None = None
        self._entry_over = asyncio.Event()
        self._leaving = asyncio.Event()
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
        self._own_scope = anyio.CancelScope()
        self._callers_scope = anyio.CancelScope()
        self._task = self.loop.create_task(self._run_block(), name="resource-consumer")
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
        """End the real block, and raise what it raised, unless the caller has an `error` of its own to raise."""
        task = self._task
        if not task:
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
            cancellation = await _wait_uncancelled(task)
        failure = None if task.cancelled() else task.exception()
        # As in a task group, a failure outranks a cancellation, which some timeout might swallow.
        raise_or_note(failure, error, outranks_error=isinstance(error, asyncio.CancelledError))
        if cancellation:
            raise cancellation
        if task.cancelled() and (error is None or cancelled_by_us):
            raise RunError("the task that sent the load was cancelled: leave the block before cancelling every task")

    def _unbind_caller(self, error: BaseException | None) -> bool:
        """Close the caller's scope, and say whether `error` is our own cancellation."""
        caller = self._caller
        self._caller = None
        if caller is not asyncio.current_task():
            return False  # another task's scope cannot be closed, and is never used again
        return self._callers_scope.__exit__(*only_cancellation(error))

    async def _run_block(self) -> None:
        with self._own_scope:
            await self._manager.__aenter__()
            self._entry_over.set()
            try:
                await self._leaving.wait()
            except BaseException as cancellation:
                # A caller that is not bound yet will find the scope cancelled.
                if self.has_caller or not (self._caller or self.is_left):
                    self._callers_scope.cancel()
                await self._manager.__aexit__(*exit_arguments(cancellation))
                raise
            await self._manager.__aexit__(*exit_arguments(self._error))


async def _wait_uncancelled(task: asyncio.Task[None]) -> asyncio.CancelledError | None:
    """Wait for `task` to end, so that the load is released first. Hold back any cancellation, and return it."""
    cancellation = None
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:  # asyncio's own, which knows no shield
                cancellation = error
    return cancellation
