"""The figure about the autoscaler: the steps, the count, what was read, and each resource's load."""

import math
from collections.abc import Sequence

from ..._core.overloads import Overload
from ..._core.units import format_elapsed
from ..summary import StepSummary, Summary
from .canvas import INK, Canvas, Json, Panel
from .count_chart import count_panel
from .delivery_marks import LEGEND, PALE, STRONG, describe_amounts, describe_outcome, mark_style
from .history import History
from .lines import BLUE, ORANGE, PALE_BLUE, TEAL, UNITS, held, outline, styled_line
from .queue_chart import queue_panels
from .readings import reading_panels
from .sizing import sizing_panels
from .wording import TONES, outcome_tone, resource_name, result_tone, text

MAX_BOUNDARIES = 100
_MAX_STEP_BARS = 300
_MOST_ROOM = 2  # times the load. A capacity above that would flatten it
_OVERLOAD = "rgba(220,38,38,0.25)"


def draw_figure(summary: Summary, history: History) -> Json | None:
    if not (history.lateness or history.loads):
        return None
    canvas = Canvas(history.end)
    steps = [_steps(canvas, summary.steps)] if summary.steps else []
    count = [count_panel(canvas, history, summary.steps)] if history.desired else []
    readings = reading_panels(canvas, history.readings, is_sparse=history.is_foreseen)
    loads = [_load(canvas, history, each, summary.keeper.overloads()) for each in history.charted_resources()]
    sizes = sizing_panels(canvas, history.sizing)
    is_scaled = readings or history.decisions.count
    first = [*steps, *queue_panels(canvas, history.queue)]
    panels = [*first, *count, *readings, *sizes, *loads] if is_scaled else [*first, *sizes, *loads, *count]
    boundaries = [step.started.t for step in summary.steps[1:]] if len(summary.steps) <= MAX_BOUNDARIES else []
    return canvas.stack(panels, boundaries) if panels else None


def _steps(canvas: Canvas, steps: Sequence[StepSummary]) -> Panel:
    """A bar for each step or, where they are too many to see, for each few, named after the worst of them."""
    size = math.ceil(len(steps) / _MAX_STEP_BARS)
    bars: dict[str, Json] = {}
    for index in range(0, len(steps), size):
        group = steps[index : index + size]
        worst = max(group, key=lambda step: TONES.index(result_tone(step.result)))
        tone = result_tone(worst.result)
        start, end = group[0].started.t, group[-1].ended.end if group[-1].ended else canvas.end
        among = f"<br>the worst of steps {index + 1} to {index + len(group)}" if size > 1 else ""
        bar = bars.setdefault(tone, {"base": [], "x": [], "y": [], "text": [], "hovertext": []})
        bar["base"].append(canvas.x(start))
        bar["x"].append(canvas.x(end - start))
        bar["y"].append(0)
        bar["text"].append(text(worst.started.name, 40) if len(steps) <= MAX_BOUNDARIES else "")
        bar["hovertext"].append(f"{text(worst.started.name, 100)}: {worst.result}{among}")
    style = {"type": "bar", "orientation": "h", "width": 1, "hoverinfo": "text", "showlegend": False}
    style |= {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0, "textfont": {"color": INK}}
    # The worst are drawn last and outlined, so that even a very short one shows.
    traces = [
        {**style, **bars[tone], "name": "steps", "marker": {"color": PALE[tone], "line": _step_edge(tone, len(steps))}}
        for tone in TONES
        if tone in bars
    ]
    return Panel("<b>Steps</b>", 26, traces, {"visible": False, "range": [-0.5, 0.5]})


def _step_edge(tone: str, steps: int) -> Json:
    if tone != "good":
        return {"color": STRONG[tone], "width": 1}
    return {"color": "#fff", "width": 2 if steps <= MAX_BOUNDARIES else 0}


def _load(canvas: Canvas, history: History, resource: str, overloads: Sequence[Overload]) -> Panel:
    unit, per_unit = UNITS.get(resource, ("", 1))
    traces = []
    if buckets := list(history.loads.get(resource, ())):
        asked = outline(canvas, [(b.start, b.end, b.value.asked) for b in buckets], per_unit)
        measured = outline(canvas, [(b.start, b.end, b.value.measured) for b in buckets], per_unit)
        traces += [
            {**styled_line("asked", PALE_BLUE, 5), **asked, "fill": "tozeroy", "fillcolor": "rgba(148,163,184,0.12)"},
            {**styled_line("measured", BLUE, 1.75), **measured},
        ]
        marks: dict[str, Json] = {}
        for bucket in buckets:
            delivery, tone = bucket.value, outcome_tone(bucket.value.worst.outcome)
            mark = marks.setdefault(tone, {"x": [], "y": [], "hovertext": []})
            mark["x"].append(canvas.x((bucket.start + bucket.end) / 2))
            mark["y"].append(round((delivery.worst.measured or 0) / per_unit, 3))
            mark["hovertext"].append(
                f"{_span(bucket.start, bucket.end)}<br>{describe_amounts(delivery)}{describe_outcome(delivery)}"
            )
        outcomes = sorted({bucket.value.worst.outcome for bucket in buckets})
        for tone in sorted(marks, key=TONES.index):
            name = ", ".join(outcome.replace("_", " ") for outcome in outcomes if outcome_tone(outcome) == tone)
            traces.append({**mark_style(name if len(name) < 40 else LEGEND[tone], tone), **marks[tone]})
    if capacity := history.capacity.get(resource):
        line = held(canvas, capacity, per_unit)
        top = max(y for trace in (*traces[:1], line) for y in trace["y"] if y is not None)
        traces.append({**styled_line("capacity", ORANGE, 1.5), **line})
        traces[:0] = _shading(canvas, [each for each in overloads if each.resource == resource], top)
    if own := history.application.get(resource):
        traces.append({**styled_line("the application's own", TEAL, 1.75), **held(canvas, own, per_unit)})
    axis: Json = {"ticksuffix": unit, "exponentformat": "none"}
    peaks = {each["name"]: max((y for y in each["y"] if y is not None), default=0) for each in traces}
    room = peaks.pop("capacity", 0)
    if 0 < (top := _MOST_ROOM * max(peaks.values(), default=0)) < room:
        axis["range"] = [0, top]
    return Panel(f"<b>{resource_name(resource)}</b>, total", 130, traces, axis)


def _shading(canvas: Canvas, overloads: Sequence[Overload], top: float) -> list[Json]:
    """Outlined, so that even a very short one shows."""
    x: list[float | None] = []
    for each in overloads:
        start, end = canvas.x(each.start), canvas.x(each.start + each.seconds)
        x += [start, start, end, end, start, None]
    area = {"x": x, "y": [0, top, top, 0, 0, None] * len(overloads), "fill": "toself", "fillcolor": _OVERLOAD}
    return [{**styled_line("overloaded", _OVERLOAD, 1), **area}] * bool(overloads)


def _span(start: float, end: float) -> str:
    return f"{format_elapsed(start)} to {format_elapsed(end)}" if end - start >= 0.5 else f"{start:.3f}s to {end:.3f}s"
