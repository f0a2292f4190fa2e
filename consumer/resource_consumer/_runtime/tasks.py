"""The event loop, and two shapes of task group that raise a task's own error, not an ExceptionGroup."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from .._errors import ConfigError

_T = TypeVar("_T")


def running_loop() -> asyncio.AbstractEventLoop | None:
    """Give this thread's asyncio loop, or None if it runs none, as under trio."""
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None


def require_asyncio() -> asyncio.AbstractEventLoop:
    loop = running_loop()
    if not loop:
        raise ConfigError(
            "resource-consumer runs on asyncio or uvloop, and not on trio: choose anyio's asyncio backend"
        )
    return loop


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """Give a task group whose tasks are cancelled when the block ends."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__


async def gather(*awaitables: Awaitable[_T]) -> list[_T]:
    results: dict[int, _T] = {}

    async def collect(index: int, awaitable: Awaitable[_T]) -> None:
        results[index] = await awaitable

    try:
        async with anyio.create_task_group() as tasks:
            for index, awaitable in enumerate(awaitables):
                tasks.start_soon(collect, index, awaitable)
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return [results[index] for index in range(len(awaitables))]
