"""The panels of a queue: what arrived, what waited, and for how long."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._core.events import LoadForeseen, QueueRead
from .canvas import Canvas, Json, Panel
from .lines import BLUE, ORANGE, VIOLET, held, styled_line
from .series import Range, Series

_PLAIN_NUMBERS = {"exponentformat": "none"}


class QueueHistory:
    """`series` are by the names of their fields in `QueueRead`."""

    def __init__(self) -> None:
        self.arrived = 0
        self.series: dict[str, Series[Range]] = {name: Series() for name in ("arrivals", "backlog", "wait", "capacity")}

    def add_read(self, event: QueueRead) -> None:
        self.arrived = event.arrived
        for name, series in self.series.items():
            series.add(event.t, event.t, Range.of(getattr(event, name)))

    def add_foreseen(self, event: LoadForeseen) -> None:
        for name, series in self.series.items():
            for time, value in zip(event.times, event.queue.get(name, ()), strict=False):
                series.add(time, time, Range.of(value))

    def peak(self, name: str) -> float:
        return max((bucket.value.high for bucket in self.series[name]), default=0)

    def __bool__(self) -> bool:
        return bool(self.series["backlog"])


class DrawnQueue(NamedTuple):
    """One run's queue, with the styles of its two lines."""

    canvas: Canvas
    history: QueueHistory
    backlog_style: Json
    wait_style: Json


def waiting_panels(queues: Sequence[DrawnQueue], backlog_height: int, wait_height: int) -> list[Panel]:
    """Give the panels of the backlog and of the wait, with a line for each queue, unless nothing ever waited."""
    panels = []
    if any(each.history.peak("backlog") for each in queues):
        lines = [each.backlog_style | held(each.canvas, each.history.series["backlog"]) for each in queues]
        panels.append(Panel("<b>Backlog</b>, items that wait", backlog_height, lines, {**_PLAIN_NUMBERS}))
    if any(each.history.peak("wait") for each in queues):
        lines = [each.wait_style | held(each.canvas, each.history.series["wait"]) for each in queues]
        panels.append(Panel("<b>Wait</b> of the oldest item", wait_height, lines, _PLAIN_NUMBERS | {"ticksuffix": "s"}))
    return panels


def queue_panels(canvas: Canvas, queue: QueueHistory) -> list[Panel]:
    backlog_style = styled_line("backlog", BLUE, 1.75) | {"showlegend": False, "fill": "tozeroy"}
    wait_style = styled_line("wait", VIOLET, 1.75) | {"showlegend": False}
    panels = waiting_panels([DrawnQueue(canvas, queue, backlog_style, wait_style)], 110, 80)
    if fastest := queue.peak("arrivals"):
        # Per hour, a slow rate keeps its figures.
        is_slow = fastest < 0.1
        per_unit = 1 / 3600 if is_slow else 1
        rates = [
            styled_line("arriving", BLUE, 1.75) | held(canvas, queue.series["arrivals"], per_unit),
            styled_line("the pods can finish", ORANGE, 1.5) | held(canvas, queue.series["capacity"], per_unit),
        ]
        panels.append(Panel(f"<b>Items</b> {'an hour' if is_slow else 'a second'}", 110, rates, {**_PLAIN_NUMBERS}))
    return panels
