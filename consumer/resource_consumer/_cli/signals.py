"""Ending a run on a signal: tidily at the first, at once at the second."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Protocol

# `timeout` signals its child and then the child's group. Nobody means that as "stop again".
_ECHO_SECONDS = 0.5


class Stoppable(Protocol):
    signal: int  # the signal that is ending the run, or 0


@contextmanager
def ending_on_signals(run: Stoppable, cancel: Callable[[], object] = lambda: None) -> Iterator[None]:
    """The handlers are Python's and not the event loop's, which would hear nothing during a long computation."""
    first_at = 0.0

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal first_at
        if run.signal and time.monotonic() < first_at + _ECHO_SECONDS:
            return
        if run.signal:
            with suppress(OSError):
                os.write(sys.stderr.fileno(), b"stopped again: not waiting for the clean-up\n")
            os._exit(128 + run.signal)
        first_at = time.monotonic()
        run.signal = number
        cancel()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup has it ignored
        numbers.append(signal.SIGHUP)
    with ExitStack() as restore:
        for number in numbers:
            previous = signal.signal(number, handle)
            restore.callback(signal.signal, number, previous)
        try:
            yield
        finally:
            if run.signal:  # an echo that came after the handlers have gone would kill the process
                time.sleep(max(first_at + _ECHO_SECONDS - time.monotonic(), 0))
