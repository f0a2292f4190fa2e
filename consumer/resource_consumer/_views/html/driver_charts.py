"""The panels about the driver: each replica's outcomes, and the ticks' lateness."""

from collections.abc import Sequence

from ..._core.units import counted
from ..summary import Summary
from .canvas import Canvas, Json, Panel
from .delivery_marks import LEGEND, PALE, describe_amounts, describe_outcome, mark_style
from .history import History
from .lines import GREY, styled_line
from .replicas import OTHERS, Replicas
from .series import SEVERITY, Delivery
from .wording import TONES, outcome_tone, resource_name, text


def draw_driver_figure(summary: Summary, history: History) -> Json | None:
    if summary.predicted:
        return None
    canvas = Canvas(history.end, summary.calendar)
    panels = [_lanes(canvas, history.replicas, history.charted_resources())] if history.replicas.lanes else []
    if history.lateness:
        panels.append(_lateness(canvas, history))
    return canvas.stack(panels, []) if panels else None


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
        "colorscale": [[index / (len(TONES) - 1), PALE[tone]] for index, tone in enumerate(TONES)],
        "showscale": False,
        "ygap": 2,
        "text": hovers,
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    legend = [
        {**mark_style(name, tone), "x": [None], "y": [None], "showlegend": True}
        | {"marker": {"color": PALE[tone], "symbol": "square", "size": 11}}
        for tone, name in LEGEND.items()
    ]
    axis = {"tickvals": list(range(len(lanes))), "ticktext": list(lanes.values()), "tickfont": {"size": 11}}
    axis |= {"range": [len(lanes) - 0.5, -0.5], "showgrid": False, "zeroline": False}
    return Panel("<b>Each replica</b>", max(24, 16 * len(lanes)), [trace, *legend], axis)


def _cell_text(cell: Sequence[Delivery], worst: Delivery, *, shared: bool) -> str:
    name = text(getattr(worst.worst, "replica", ""), 100)
    heading = name if not shared else f"worst: {name}" if worst.worst.outcome.failed else "each of the others"
    lines = [f"{resource_name(delivery.worst.resource)} {describe_amounts(delivery)}" for delivery in cell]
    return "<br>".join([heading, *lines]) + describe_outcome(worst)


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
        traces.append({**mark_style("missed", "bad"), "x": times, "y": [0] * len(stalls), "hovertext": hovers})
    return Panel("<b>Tick lateness</b>", 80, traces, {"ticksuffix": "ms", "nticks": 4})
