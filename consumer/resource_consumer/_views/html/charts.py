"""The panels: steps, each resource's load, the replica count, each replica's outcomes, and the ticks' lateness."""

import math
from collections.abc import Sequence
from textwrap import wrap

from ..._core.scores import Overload
from ..._core.units import counted, format_amount
from ..summary import StepSummary, Summary
from .canvas import INK, Canvas, Json, Panel
from .history import History
from .lines import BLUE, GREY, TEAL, UNITS, VIOLET, held, outline, styled_line
from .replicas import OTHERS, Replicas
from .series import SEVERITY, Delivery, Range
from .sizing import sizing_panels
from .wording import TONES, moment, outcome_tone, resource_name, result_tone, step_result, text

MAX_BOUNDARIES = 100
_MAX_STEP_BARS = 300
_OVERLOAD = "rgba(220,38,38,0.25)"
_STRONG = {"good": "#15803d", "neutral": GREY, "warning": "#d97706", "bad": "#dc2626"}
_LEGEND = {"good": "delivered", "neutral": "not judged", "warning": "warning", "bad": "not delivered"}
_PALE = {"good": "#c6ecd3", "neutral": "#e5e7eb", "warning": "#fbc96b", "bad": "#f47c7c"}


def draw_figure(summary: Summary, history: History) -> Json | None:
    if not (history.lateness or history.loads):
        return None
    canvas, resources = Canvas(history.end), history.charted_resources()
    panels = [_steps(canvas, summary.steps)] if summary.steps else []
    panels += [_load(canvas, history, resource, summary.keeper.overloads()) for resource in resources]
    panels += sizing_panels(canvas, history.sizing)
    if history.desired:
        panels.append(_replica_count(canvas, history))
    if history.replicas.lanes:
        panels.append(_lanes(canvas, history.replicas, resources))
    if history.lateness and not summary.predicted:
        panels.append(_lateness(canvas, history))
    boundaries = [step.started.t for step in summary.steps[1:]] if len(summary.steps) <= MAX_BOUNDARIES else []
    return canvas.stack(panels, boundaries)


def _steps(canvas: Canvas, steps: Sequence[StepSummary]) -> Panel:
    """A bar for each step or, where they are too many to see, for each few, named after the worst of them."""
    size = math.ceil(len(steps) / _MAX_STEP_BARS)
    bars: dict[str, Json] = {}
    for index in range(0, len(steps), size):
        group = steps[index : index + size]
        worst = max(group, key=lambda step: TONES.index(result_tone(step_result(step))))
        tone = result_tone(step_result(worst))
        start, end = group[0].started.t, group[-1].ended.end if group[-1].ended else canvas.end
        among = f"<br>the worst of steps {index + 1} to {index + len(group)}" if size > 1 else ""
        bar = bars.setdefault(tone, {"base": [], "x": [], "y": [], "text": [], "hovertext": []})
        bar["base"].append(canvas.x(start))
        bar["x"].append(canvas.x(end - start))
        bar["y"].append(0)
        bar["text"].append(text(worst.started.name, 40) if len(steps) <= MAX_BOUNDARIES else "")
        bar["hovertext"].append(f"{text(worst.started.name, 100)}: {step_result(worst)}{among}")
    style = {"type": "bar", "orientation": "h", "width": 1, "hoverinfo": "text", "showlegend": False}
    style |= {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0, "textfont": {"color": INK}}
    # The worst are drawn last and outlined, so that even a very short one shows.
    traces = [
        {**style, **bars[tone], "name": "steps", "marker": {"color": _PALE[tone], "line": _step_edge(tone, len(steps))}}
        for tone in TONES
        if tone in bars
    ]
    return Panel("<b>Steps</b>", 26, traces, {"visible": False, "range": [-0.5, 0.5]})


def _step_edge(tone: str, steps: int) -> Json:
    if tone != "good":
        return {"color": _STRONG[tone], "width": 1}
    return {"color": "#fff", "width": 2 if steps <= MAX_BOUNDARIES else 0}


def _load(canvas: Canvas, history: History, resource: str, overloads: Sequence[Overload]) -> Panel:
    unit, per_unit = UNITS.get(resource, ("", 1))
    traces = []
    if buckets := list(history.loads.get(resource, ())):
        asked = outline(canvas, [(b.start, b.end, b.value.asked) for b in buckets], per_unit)
        measured = outline(canvas, [(b.start, b.end, b.value.measured) for b in buckets], per_unit)
        traces += [
            {**styled_line("asked", "#b4c0d2", 5), **asked, "fill": "tozeroy", "fillcolor": "rgba(148,163,184,0.12)"},
            {**styled_line("measured", BLUE, 1.75), **measured},
        ]
        marks: dict[str, Json] = {}
        for bucket in buckets:
            delivery, tone = bucket.value, outcome_tone(bucket.value.worst.outcome)
            mark = marks.setdefault(tone, {"x": [], "y": [], "hovertext": []})
            mark["x"].append(canvas.x((bucket.start + bucket.end) / 2))
            mark["y"].append(round((delivery.worst.measured or 0) / per_unit, 3))
            mark["hovertext"].append(f"{_span(bucket.start, bucket.end)}<br>{_figures(delivery)}{_why(delivery)}")
        outcomes = sorted({bucket.value.worst.outcome for bucket in buckets})
        for tone in sorted(marks, key=TONES.index):
            name = ", ".join(outcome.replace("_", " ") for outcome in outcomes if outcome_tone(outcome) == tone)
            traces.append({**_marks(name if len(name) < 40 else _LEGEND[tone], tone), **marks[tone]})
    if capacity := history.capacity.get(resource):
        line = held(canvas, capacity, per_unit)
        top = max(y for trace in (*traces[:1], line) for y in trace["y"] if y is not None)
        traces.append({**styled_line("capacity", _STRONG["warning"], 1.5), **line})
        traces[:0] = _shading(canvas, [each for each in overloads if each.resource == resource], top)
    if own := history.application.get(resource):
        traces.append({**styled_line("the application's own", TEAL, 1.75), **held(canvas, own, per_unit)})
    if readings := history.readings.get(resource):
        traces.append({**styled_line("autoscaler read", VIOLET, 1.75, "dash"), **held(canvas, readings, per_unit)})
    return Panel(
        f"<b>{resource_name(resource)}</b>, total", 150, traces, {"ticksuffix": unit, "exponentformat": "none"}
    )


def _shading(canvas: Canvas, overloads: Sequence[Overload], top: float) -> list[Json]:
    """Outlined, so that even a very short one shows."""
    x: list[float | None] = []
    for each in overloads:
        start, end = canvas.x(each.start), canvas.x(each.start + each.seconds)
        x += [start, start, end, end, start, None]
    area = {"x": x, "y": [0, top, top, 0, 0, None] * len(overloads), "fill": "toself", "fillcolor": _OVERLOAD}
    return [{**styled_line("overloaded", _OVERLOAD, 1), **area}] * bool(overloads)


def _replica_count(canvas: Canvas, history: History) -> Panel:
    traces = [
        {**styled_line("desired", "#b4c0d2", 5), **held(canvas, history.desired)},
        {**styled_line("ready", _STRONG["good"], 1.75), **held(canvas, history.ready)},
    ]
    most = max(bucket.value.high for bucket in (*history.desired, *history.ready))
    return Panel("<b>Replicas</b>", 100, traces, {"dtick": 1} if most <= 5 else {})


def _lanes(canvas: Canvas, replicas: Replicas, resources: Sequence[str]) -> Panel:
    columns = list(replicas.columns)
    lanes = {lane: text(name, 24) for name, lane in replicas.lanes.items()}
    if any(lane == OTHERS for column in columns for lane, _ in column.value):
        lanes[OTHERS] = "worst of the others"
    tones: list[list[int | None]] = [[] for _ in lanes]
    hovers: list[list[str]] = [[] for _ in lanes]
    for column in columns:
        for row, lane in enumerate(lanes):
            cell = [column.value[lane, resource] for resource in resources if (lane, resource) in column.value]
            worst = max(cell, key=lambda delivery: SEVERITY[delivery.worst.outcome], default=None)
            tones[row].append(TONES.index(outcome_tone(worst.worst.outcome)) if worst else None)
            hovers[row].append(_cell_text(cell, worst, shared=lane == OTHERS) if worst else "")
    trace = {
        "type": "heatmap",
        "name": "each replica",
        "x": [*(canvas.x(column.start) for column in columns), canvas.x(columns[-1].end)] if columns else [],
        "z": tones,
        "zmin": 0,
        "zmax": len(TONES) - 1,
        "colorscale": [[index / (len(TONES) - 1), _PALE[tone]] for index, tone in enumerate(TONES)],
        "showscale": False,
        "ygap": 2,
        "text": hovers,
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    legend = [
        {**_marks(name, tone), "x": [None], "y": [None], "showlegend": True}
        | {"marker": {"color": _PALE[tone], "symbol": "square", "size": 11}}
        for tone, name in _LEGEND.items()
    ]
    axis = {"tickvals": list(range(len(lanes))), "ticktext": list(lanes.values()), "tickfont": {"size": 11}}
    axis |= {"range": [len(lanes) - 0.5, -0.5], "showgrid": False, "zeroline": False}
    return Panel("<b>Each replica</b>", max(24, 16 * len(lanes)), [trace, *legend], axis)


def _cell_text(cell: Sequence[Delivery], worst: Delivery, *, shared: bool) -> str:
    name = text(getattr(worst.worst, "replica", ""), 100)
    heading = name if not shared else f"worst: {name}" if worst.worst.outcome.failed else "each of the others"
    lines = [f"{resource_name(delivery.worst.resource)} {_figures(delivery)}" for delivery in cell]
    return "<br>".join([heading, *lines]) + _why(worst)


def _lateness(canvas: Canvas, history: History) -> Panel:
    ticks = list(history.lateness)
    late = {
        **styled_line("worst of merged ticks" if history.lateness.merged else "sent after due", GREY, 1.25),
        "x": [canvas.x(bucket.start) for bucket in ticks],
        "y": [round(bucket.value.high * 1000, 3) for bucket in ticks],
        "mode": "lines+markers" if len(ticks) <= 100 else "lines",
        "marker": {"size": 4},
        "hoverinfo": "y",
    }
    traces = [late]
    if stalls := list(history.missed):
        hovers = [f"missed {counted(round(bucket.value.total), 'tick')}" for bucket in stalls]
        times = [canvas.x(bucket.start) for bucket in stalls]
        traces.append({**_marks("missed", "bad"), "x": times, "y": [0] * len(stalls), "hovertext": hovers})
    return Panel("<b>Tick lateness</b>", 80, traces, {"ticksuffix": "ms", "nticks": 4})


def _marks(name: str, tone: str) -> Json:
    """Marks of the mild tones are invisible: they are there to be hovered over."""
    shown = tone in ("warning", "bad")
    marker = {"color": _STRONG[tone], "size": 7, "opacity": int(shown)}
    trace = {"type": "scatter", "mode": "markers", "name": name, "marker": marker, "hoverinfo": "text"}
    return {**trace, "showlegend": shown}


def _span(start: float, end: float) -> str:
    return f"{moment(start)} to {moment(end)}" if end - start >= 0.5 else f"{start:.3f}s to {end:.3f}s"


def _figures(delivery: Delivery) -> str:
    def amounts(values: Range) -> str:
        extremes = (format_amount(delivery.worst.resource, value) for value in (values.low, values.high))
        return " to ".join(dict.fromkeys(extremes)) if values.count else "nothing"

    return f"asked {amounts(delivery.asked)}, measured {amounts(delivery.measured)}"


def _why(delivery: Delivery) -> str:
    worst = delivery.worst
    # Plotly does not wrap a label.
    detail = wrap(worst.detail, 70, max_lines=3) if worst.detail else []
    return "<br>".join(["", f"<b>{worst.outcome.replace('_', ' ')}</b>", *map(text, detail)])
