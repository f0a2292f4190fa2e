"""Takes our own frames out of a verdict's traceback, so that it ends at the user's line."""

from types import TracebackType

import pytest

from .._errors import ConfigError, DeliveryError, ExpectationError

# With those through which a wait is handed to the load's thread, and the runners of tests.
_NOT_THE_USERS = {"resource_consumer", "anyio", "asyncio", "concurrent", "contextlib", "threading"}
_NOT_THE_USERS |= {"_pytest", "pluggy", "pytest_asyncio"}


def hide_our_frames(failure: pytest.ExceptionInfo[BaseException]) -> bool:
    """Return whether the failure is a verdict of ours that no line of the user's has raised."""
    error = failure.value
    if not isinstance(error, ConfigError | DeliveryError | ExpectationError):
        return False  # a RunError keeps them all, since it may be our bug
    users_last = None
    link: TracebackType | None = failure.tb
    while link:
        if link.tb_frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS:
            users_last = link
        link = link.tb_next
    if not users_last:
        return True
    users_last.tb_next = None
    # pytest makes its entries anew from the links in some places, and uses those that it has in others.
    failure.traceback = type(failure.traceback)(failure.tb)
    return False
