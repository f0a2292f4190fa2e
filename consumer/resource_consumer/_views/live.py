"""What the command line shows: plain lines, on a terminal a panel below them, and a closing summary."""

import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from .._core.events import (
    AutoscalerRead,
    Event,
    Listener,
    QueueRead,
    ReplicaJudged,
    RequestEnded,
    ScaleChanged,
    StepStarted,
)
from .._core.load import label
from .._core.units import format_amount
from .narrator import Narrator
from .scores import describe_queue
from .summary import Summary
from .summary_lines import summary_lines
from .text import measured_text, one_line, reader_of

_MAX_UNSHOWN = 10_000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which here means a failed expectation


def open_console() -> Console:
    return _Console(highlight=False, soft_wrap=True)


@contextmanager
def unless_unwritable(console: Console) -> Iterator[None]:
    """A closed pipe ends the showing, and not the run: its files and exit status still count."""
    try:
        yield
    except OSError:
        console.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_summary(summary: Summary, console: Console) -> None:
    with unless_unwritable(console):
        console.print(Text("\n").join([Text(), *(Text(*each) for each in summary_lines(summary))]))


@contextmanager
def live_view(console: Console) -> Iterator[Listener]:
    """Writes from a thread, because a paused terminal or a full pipe must not stop the clock."""
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

    def listen(event: Event) -> None:
        if not isinstance(event, RequestEnded | ReplicaJudged) and events.qsize() < _MAX_UNSHOWN:
            events.put(event)

    def show() -> None:
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
        screen = _Screen(console, live if console.is_interactive else None)
        with unless_unwritable(console), live if console.is_interactive else nullcontext():
            while event := events.get():
                screen(event)
                if events.empty():
                    screen.draw()
            screen.draw()

    thread = threading.Thread(target=show, name="live view", daemon=True)
    thread.start()
    try:
        yield listen
    finally:
        events.put(None)
        thread.join()


class _Screen:
    def __init__(self, console: Console, live: Live | None) -> None:
        self._console = console
        self._live = live
        self._lines: list[Text] = []
        self._narrator = Narrator(lambda line, style: self._lines.append(Text(line, style)))
        self._step = ""
        self._scale = ""
        self._queue = ""
        self._readings: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        self._narrator(event)
        if isinstance(event, StepStarted):
            self._step = event.name
        elif isinstance(event, ScaleChanged):
            self._scale = f"replicas: {event.desired} desired, {event.ready} ready"
        elif isinstance(event, QueueRead):
            self._queue = f"    {describe_queue(event)}"
        elif isinstance(event, AutoscalerRead):
            self._readings[event.resource] = f"{reader_of(event)} reads {event.text}"

    def draw(self) -> None:
        if not self._lines:
            return
        if self._live:
            self._live.update(self._panel(), refresh=True)
        self._console.print(*self._lines, sep="\n")
        self._lines.clear()

    def _panel(self) -> Group:
        bars = Table.grid(padding=(0, 2))
        for total in self._narrator.latest:
            colour = "red" if total.outcome.failed else "yellow" if total.outcome.left_out else "green"
            bars.add_row(
                Text(label(total.resource)),
                ProgressBar(
                    abs(total.asked), abs(total.measured or 0), 20, complete_style=colour, finished_style=colour
                ),
                f"{measured_text(total.resource, total.measured)} of {format_amount(total.resource, total.asked)}",
                Text(total.outcome.replace("_", " "), colour),
                Text(one_line(self._readings.get(total.resource, ""))),
            )
        return Group("", Text(one_line(f"{self._step}    {self._scale}{self._queue}"), "bold"), bars)
