"""Takes our own frames out of a verdict's traceback, so that it ends at the user's line."""

import pytest

from .._errors import ConfigError, DeliveryError, ExpectationError

# With those through which a wait is handed to the load's thread. A RunError keeps them all, since it may be our bug.
_HIDDEN = {"resource_consumer", "anyio", "asyncio", "concurrent", "contextlib", "threading"}
_RUNNERS = {"_pytest", "pluggy", "pytest_asyncio"}


def hide_our_frames(failure: pytest.ExceptionInfo[BaseException]) -> bool:
    """Return whether the failure is a verdict of ours that no line of the user's has raised."""
    error = failure.value
    if not isinstance(error, ConfigError | DeliveryError | ExpectationError):
        return False
    packages = {id(entry): entry.frame.f_globals.get("__name__", "").partition(".")[0] for entry in failure.traceback}
    failure.traceback = failure.traceback.filter(lambda entry: packages[id(entry)] not in _HIDDEN)
    return set(packages.values()) <= _HIDDEN | _RUNNERS
