"""Two shapes of task group that raise a task's own error, not an ExceptionGroup."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

_T = TypeVar("_T")


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """Tasks that last as long as the block."""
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
            for pair in enumerate(awaitables):
                tasks.start_soon(collect, *pair)
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return [results[index] for index in range(len(awaitables))]
