"""Leaving an `async with` block while a load runs beside it: which error is passed on, and which is raised."""

import asyncio
from types import TracebackType
from typing import TypeAlias

ExitArguments: TypeAlias = tuple[type[BaseException] | None, BaseException | None, TracebackType | None]


def exit_arguments(error: BaseException | None) -> ExitArguments:
    """Give the arguments of `__exit__` for a block that ends with `error`, or with none."""
    if error is None:
        return None, None, None
    return type(error), error, error.__traceback__


def only_cancellation(error: BaseException | None) -> ExitArguments:
    """Give them for a cancel scope or a task group, which would wrap any other error in an ExceptionGroup."""
    return exit_arguments(error if isinstance(error, asyncio.CancelledError) else None)


def raise_or_note(failure: BaseException | None, error: BaseException | None, *, outranks_error: bool) -> None:
    """Raise the load's `failure`, unless the block has an `error` that comes first. That one then gets a note."""
    if not failure:
        return
    if error is None or outranks_error:
        raise failure from failure.__cause__
    if error is not failure:
        error.add_note(f"The load had also failed: {failure}")
