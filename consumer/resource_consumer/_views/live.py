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

from .._core.events import Event, Listener, Outcome, ReplicaJudged, RequestEnded
from .._core.load import label
from .narrator import Narrator
from .scores import describe_queue
from .summary import Summary
from .summary_lines import summary_lines
from .text import measured_of_asked, one_line, reader_of

_MAX_UNSHOWN = 10_000
_PANEL_REFRESH = 0.5  # seconds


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


def print_summary(summary: Summary, console: Console, *, always_scores: bool = False) -> None:
    lines = [Text(line, style) for line, style in summary_lines(summary, always_scores=always_scores)]
    with unless_unwritable(console):
        console.print(Text("\n").join([Text(), *lines]))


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


def _colour(outcome: Outcome) -> str:
    if outcome.failed:
        return "red"
    return "yellow" if outcome.left_out else "green"


class _Screen:
    def __init__(self, console: Console, live: Live | None) -> None:
        self._console = console
        self._live = live
        self._lines: list[Text] = []
        self._narrator = Narrator(lambda line, style: self._lines.append(Text(line, style)))
        self._now = 0.0
        self._drawn_at = 0.0

    def __call__(self, event: Event) -> None:
        self._now = event.t
        self._narrator(event)

    def draw(self) -> None:
        if self._live and (self._lines or self._now >= self._drawn_at + _PANEL_REFRESH):
            self._drawn_at = self._now
            self._live.update(self._panel(), refresh=True)
        if self._lines:
            self._console.print(*self._lines, sep="\n")
            self._lines.clear()

    def _panel(self) -> Group:
        narrator = self._narrator
        intervals = narrator.intervals
        bars = Table.grid(padding=(0, 2))
        for total in intervals.latest:
            colour = _colour(total.outcome)
            reading = intervals.readings.get(total.resource)
            bars.add_row(
                Text(label(total.resource)),
                ProgressBar(
                    abs(total.asked), abs(total.measured or 0), 20, complete_style=colour, finished_style=colour
                ),
                measured_of_asked(total.resource, total.measured, total.asked),
                Text(total.outcome.replace("_", " "), colour),
                Text(one_line(f"{reader_of(reading)} reads {reading.text}") if reading else ""),
            )
        status = [
            narrator.step.name if narrator.step else "",
            narrator.count.describe(),
            describe_queue(intervals.queue) if intervals.queue else "",
            narrator.progress(self._now),
        ]
        return Group("", Text(one_line("    ".join(filter(None, status))), "bold"), bars)
