"""The panel of each resource's load: what was asked, what the pods took, and what they could have taken."""

from collections.abc import Sequence

from ..._core.calendar import Calendar
from ..._core.overloads import Overload
from ..summary import Summary
from .canvas import Canvas, Json, Panel
from .delivery_marks import LEGEND, describe_amounts, describe_outcome, load_names, mark_style
from .history import History
from .lines import BLUE, ORANGE, PALE_BLUE, TEAL, axis_of_total, held, outline, styled_line
from .series import Bucket, Delivery
from .wording import TONES, outcome_tone, resource_name

_MOST_ROOM = 2  # times the load. A capacity above that would flatten it
_OVERLOAD = "rgba(220,38,38,0.25)"


def load_panels(canvas: Canvas, summary: Summary, history: History) -> list[Panel]:
    """Leave out a resource whose panel would show only zero."""
    return [_panel(canvas, summary, history, each) for each in history.charted_resources() if _has_load(history, each)]


def _has_load(history: History, resource: str) -> bool:
    if history.peak_asked(resource) or history.application.get(resource):
        return True
    deliveries = [bucket.value for bucket in history.loads[resource]]
    return any(each.measured.total or each.worst.outcome.failed for each in deliveries)


def _panel(canvas: Canvas, summary: Summary, history: History, resource: str) -> Panel:
    axis, per_unit = axis_of_total(resource, history.peak_asked(resource))
    buckets = list(history.loads[resource])
    asked = outline(canvas, [(each.start, each.end, each.value.asked) for each in buckets], per_unit)
    measured = outline(canvas, [(each.start, each.end, each.value.measured) for each in buckets], per_unit)
    asked_name, measured_name = load_names(is_predicted=summary.predicted)
    traces = [
        styled_line(asked_name, PALE_BLUE, 5) | asked | {"fill": "tozeroy", "fillcolor": "rgba(148,163,184,0.12)"},
        styled_line(measured_name, BLUE, 1.75) | measured,
        *_marks(canvas, buckets, per_unit, is_predicted=summary.predicted),
    ]
    if capacity := history.capacity.get(resource):
        line = held(canvas, capacity, per_unit)
        traces.append(styled_line("capacity", ORANGE, 1.5) | line)
        if overloads := [each for each in summary.keeper.overloads() if each.resource == resource]:
            traces.insert(0, _shading(canvas, overloads, max(_peak(asked), _peak(line))))
    if own := history.application.get(resource):
        traces.append(styled_line("the application's own", TEAL, 1.75) | held(canvas, own, per_unit))
    peaks = {each["name"]: _peak(each) for each in traces}
    room = peaks.pop("capacity", 0)
    top = _MOST_ROOM * max(peaks.values())
    if 0 < top < room:
        axis["range"] = [0, top]
    return Panel(f"<b>{resource_name(resource)}</b>, total", 130, traces, axis)


def _peak(line: Json) -> float:
    return float(max((y for y in line["y"] if y is not None), default=0))


def _marks(canvas: Canvas, buckets: Sequence[Bucket[Delivery]], per_unit: float, *, is_predicted: bool) -> list[Json]:
    """Give a trace for each tone of outcome. Its marks have the figures that show on hovering."""
    marks: dict[str, Json] = {}
    for bucket in buckets:
        delivery = bucket.value
        tone = outcome_tone(delivery.worst.outcome)
        hover = f"{_span(canvas.calendar, bucket)}<br>{describe_amounts(delivery, is_predicted=is_predicted)}"
        if not is_predicted or delivery.worst.outcome.failed:
            hover += describe_outcome(delivery)
        mark = marks.setdefault(tone, {"x": [], "y": [], "hovertext": []})
        mark["x"].append(canvas.x((bucket.start + bucket.end) / 2))
        mark["y"].append(round((delivery.worst.measured or 0) / per_unit, 3))
        mark["hovertext"].append(hover)
    outcomes = sorted({bucket.value.worst.outcome for bucket in buckets})
    traces = []
    for tone in sorted(marks, key=TONES.index):
        name = ", ".join(outcome.replace("_", " ") for outcome in outcomes if outcome_tone(outcome) == tone)
        traces.append(mark_style(name if len(name) < 40 else LEGEND[tone], tone) | marks[tone])
    return traces


def _shading(canvas: Canvas, overloads: Sequence[Overload], top: float) -> Json:
    """Shade each overload. It is outlined, so that even a very short one shows."""
    x: list[float | str | None] = []
    for each in overloads:
        start, end = canvas.x(each.start), canvas.x(each.end)
        x += [start, start, end, end, start, None]
    area = {"x": x, "y": [0, top, top, 0, 0, None] * len(overloads), "fill": "toself", "fillcolor": _OVERLOAD}
    return styled_line("overloaded", _OVERLOAD, 1) | area


def _span(calendar: Calendar, bucket: Bucket[Delivery]) -> str:
    if bucket.end - bucket.start < 0.5 and not calendar.has_dates:
        return f"{bucket.start:.3f}s to {bucket.end:.3f}s"
    return f"{calendar.format_time(bucket.start)} to {calendar.format_time(bucket.end)}"
