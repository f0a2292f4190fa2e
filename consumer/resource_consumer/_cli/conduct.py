"""A run as a process: its event loop, signals, live view and closing summary."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import anyio
from rich.console import Console

from .._errors import ConfigError, ResourceConsumerError, RunError
from .._events import Result
from .._platforms.base import Platform
from .._runner import run_script
from .._scenario.steps import Script
from .._settings import Settings
from .._stream import Listener, Stream
from .._views.live import live_view, open_console, print_summary
from .._views.outputs import Outputs
from .._views.summary import Summary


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
            anyio.run(run_until_signalled, script, platform, settings, stream, backend_options={"use_uvloop": True})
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


async def run_until_signalled(script: Script, platform: Platform, settings: Settings, stream: Stream) -> None:
    status = 0

    async def watch_signals() -> None:
        nonlocal status
        async for number in signals:
            if status:
                print("stopped again: not waiting for the clean-up", file=sys.stderr, flush=True)
                os._exit(status)
            status = 128 + number
            run_scope.cancel()

    run_scope = anyio.CancelScope()
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # as under nohup
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hang_up) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch_signals)
            # The error is in the stream, where the summary finds it.
            with run_scope, suppress(ResourceConsumerError):
                await run_script(script, platform, settings, stream, lambda: status)
            tasks.cancel_scope.cancel()
