"""The panels of a queue: what arrived, what waited, and for how long."""

from ..._core.events import LoadForeseen, QueueRead
from .canvas import Canvas, Panel
from .lines import BLUE, ORANGE, VIOLET, held, styled_line
from .series import Range, Series


class QueueHistory:
    def __init__(self) -> None:
        self.arrived = 0
        self.arrivals: Series[Range] = Series()
        self.backlog: Series[Range] = Series()
        self.wait: Series[Range] = Series()
        self.capacity: Series[Range] = Series()

    def add(self, event: QueueRead | LoadForeseen) -> None:
        named = {"arrivals": self.arrivals, "backlog": self.backlog, "wait": self.wait, "capacity": self.capacity}
        if isinstance(event, QueueRead):
            self.arrived = event.arrived
            times = [event.t]
            values = {name: [getattr(event, name)] for name in named}
        else:
            times = event.times
            values = event.queue
        for name, series in named.items():
            for time, value in zip(times, values.get(name, ()), strict=False):
                series.add(time, time, Range.of(value))


def queue_panels(canvas: Canvas, queue: QueueHistory) -> list[Panel]:
    if not queue.backlog:
        return []
    plain = {"exponentformat": "none"}
    backlog = styled_line("backlog", BLUE, 1.75) | held(canvas, queue.backlog) | {"showlegend": False}
    wait = styled_line("wait", VIOLET, 1.75) | held(canvas, queue.wait) | {"showlegend": False}
    panels = [
        Panel("<b>Backlog</b>, items that wait", 110, [backlog | {"fill": "tozeroy"}], plain),
        Panel("<b>Wait</b> of the oldest item", 80, [wait], plain | {"ticksuffix": "s"}),
    ]
    if any(bucket.value.high for bucket in queue.arrivals):
        # Per hour, a slow rate keeps its figures.
        is_slow = max(bucket.value.high for bucket in queue.arrivals) < 0.1
        per_unit = 1 / 3600 if is_slow else 1
        rates = [
            styled_line("arriving", BLUE, 1.75) | held(canvas, queue.arrivals, per_unit),
            styled_line("the pods can finish", ORANGE, 1.5) | held(canvas, queue.capacity, per_unit),
        ]
        panels.append(Panel(f"<b>Items</b> {'an hour' if is_slow else 'a second'}", 110, rates, plain))
    return panels
