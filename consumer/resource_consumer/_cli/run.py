"""The `run` command: a session with its event loop and live view."""

import asyncio
from contextlib import AbstractContextManager, ExitStack

import anyio

from .._core.events import Listener
from .._run.session import Session
from .._views.live import live_view, open_console
from .closing import Results, run_and_summarise
from .signals import ending_on_signals


def run_live(session: Session, endpoint: AbstractContextManager[Listener] | None, results: Results) -> int:
    console = open_console()

    async def until_signalled() -> None:
        loop = asyncio.get_running_loop()
        with anyio.CancelScope() as scope, ending_on_signals(session, lambda: loop.call_soon_threadsafe(scope.cancel)):
            await session.run()

    def run() -> None:
        with ExitStack() as stack:
            views = [stack.enter_context(view) for view in (endpoint, live_view(console)) if view]
            with session.stream.listening(*views):
                anyio.run(until_signalled, backend_options={"use_uvloop": True})

    return run_and_summarise(session, run, console, results)
