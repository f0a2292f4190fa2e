"""What the command line shows while a run goes: plain lines, and on a terminal a panel below them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from .._events import Event, ScaleChanged, StepStarted
from .._load import label
from .._stream import Listener
from .._units import format_amount
from .narrator import Narrator
from .text import measured_text, one_line

_REDRAW_INTERVAL = 0.2


@contextmanager
def live_view(console: Console) -> Iterator[Listener]:
    if not console.is_terminal or console.is_dumb_terminal:
        yield Narrator(lambda line, _style: print(line, file=console.file, flush=True))
        return
    # Redrawn by hand: a refresh thread would compete with the clock.
    with Live(console=console, auto_refresh=False, transient=True) as live:
        panel = _Panel(live)
        try:
            yield panel
        finally:
            panel.draw()


class _Panel:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._lines: list[Text] = []
        self._narrator = Narrator(lambda line, style: self._lines.append(Text(line, style)))
        self._step = ""
        self._scale = ""
        self._drawn_at = 0.0

    def __call__(self, event: Event) -> None:
        self._narrator(event)
        if isinstance(event, StepStarted):
            self._step = event.name
        elif isinstance(event, ScaleChanged):
            self._scale = f"replicas: {event.desired} desired, {event.ready} ready"
        # Nothing follows a set-up message soon enough to show it later.
        if self._lines and (not event.t or time.monotonic() - self._drawn_at > _REDRAW_INTERVAL):
            self.draw()

    def draw(self) -> None:
        self._drawn_at = time.monotonic()
        bars = Table.grid(padding=(0, 2))
        for total in self._narrator.latest:
            colour = "red" if total.outcome.failed else "yellow" if total.outcome.left_out else "green"
            bar = ProgressBar(
                abs(total.asked), abs(total.measured or 0), 30, complete_style=colour, finished_style=colour
            )
            figures = f"{measured_text(total.resource, total.measured)} of {format_amount(total.resource, total.asked)}"
            bars.add_row(Text(label(total.resource)), bar, figures, Text(total.outcome.replace("_", " "), colour))
        self._live.update(Group("", Text(one_line(f"{self._step}    {self._scale}"), "bold"), bars))
        self._live.console.print(*self._lines, sep="\n", end="\n" if self._lines else "")
        self._lines.clear()
