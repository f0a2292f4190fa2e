"""From series to the lines of a panel."""

from collections.abc import Iterable

from ..._core.load import CPU, MEMORY
from ..._core.units import CORE, MIB
from .canvas import Canvas, Json
from .series import Range, Series

BLUE, VIOLET, TEAL, GREY = "#2563eb", "#9333ea", "#0d9488", "#8793a5"
GREEN, ORANGE, RED, PALE_BLUE = "#15803d", "#d97706", "#dc2626", "#b4c0d2"
UNITS = {CPU: ("m", 1), MEMORY: ("Mi", MIB)}


def axis_of_total(resource: str, peak: float) -> tuple[Json, int]:
    """Give the axis for a load that reaches `peak`, and the amount that one unit on it stands for."""
    if resource == CPU and peak >= CORE:
        return {"title": {"text": "cores", "standoff": 4}, "exponentformat": "none"}, CORE
    suffix, per_unit = UNITS.get(resource, ("", 1))
    return {"ticksuffix": suffix, "exponentformat": "none"}, per_unit


def styled_line(name: str, colour: str, width: float, dash: str = "solid") -> Json:
    line = {"color": colour, "width": width, "dash": dash, "simplify": False}
    return {"type": "scatter", "mode": "lines", "name": name, "line": line, "hoverinfo": "skip"}


def outline(canvas: Canvas, spans: Iterable[tuple[float, float, Range]], per_unit: float) -> Json:
    """A line that is level over each interval. Where several were merged, it passes through both extremes."""
    points: list[tuple[float, float | None]] = []
    for start, end, values in spans:
        if not values.count:
            points.append((start, None))
            continue
        points.append((start, values.first))
        if values.low != values.high:
            middle = (start + end) / 2
            points += [(middle, values.low), (middle, values.high)]
        points.append((end, values.last))
    return {
        "x": [canvas.x(t) for t, _ in points],
        "y": [None if value is None else round(value / per_unit, 3) for _, value in points],
    }


def held(canvas: Canvas, series: Series[Range], per_unit: float = 1) -> Json:
    """A step line: each value holds until the next, and the last until the run's end."""
    buckets = list(series)
    spans = []
    for bucket, until in zip(buckets, [*(bucket.start for bucket in buckets[1:]), canvas.end], strict=True):
        if bucket.value.low < bucket.value.high:
            spans += [(bucket.start, bucket.end, bucket.value), (bucket.end, until, Range.of(bucket.value.last))]
        else:
            spans.append((bucket.start, until, bucket.value))
    return {**outline(canvas, spans, per_unit), "hoverinfo": "y+name"}
