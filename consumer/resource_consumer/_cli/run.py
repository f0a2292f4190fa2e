"""A run as a process: its event loop, live view and closing summary."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import anyio
from rich.console import Console

from .._core.events import Result
from .._core.settings import Settings
from .._errors import ConfigError, RunError
from .._platforms.base import Platform
from .._runtime.stream import Listener, Stream
from .._scenario.steps import Script
from .._views.live import live_view, open_console, print_summary
from .._views.outputs import Outputs
from .._views.summary import Summary
from .signals import Signals


def conduct(
    script: Script,
    platform: Platform,
    settings: Settings,
    outputs: Outputs,
    inputs: Iterable[object],
    endpoint: AbstractContextManager[Listener] | None = None,
) -> int:
    """Run to the end and return the exit status."""
    console, summary = open_console(), Summary()
    with summarised(summary, console), ExitStack() as stack:
        listeners = [stack.enter_context(endpoint)] if endpoint else []
        listeners += stack.enter_context(outputs.open(summary, inputs))
        with live_view(console) as live:
            stream = Stream(*listeners, live)
            anyio.run(Signals().run, script, platform, settings, stream, backend_options={"use_uvloop": True})
    assert summary.ended
    return summary.ended.exit_status


@contextmanager
def summarised(summary: Summary, console: Console) -> Iterator[None]:
    """The summary comes once the outputs are written, since one that cannot be changes the verdict."""
    with suppress(RunError):  # it is in the summary
        yield
    assert summary.ended
    if summary.ended.result is Result.INVALID and not summary.ticks:
        raise ConfigError(summary.ended.message)
    print_summary(summary, console)
