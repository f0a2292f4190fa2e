"""The page of a comparison: its tables, and all runs on one time axis."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._core.comparison import Comparison
from ..._core.units import format_duration, format_elapsed
from ..summary import Summary
from .canvas import Canvas, Json, Panel
from .history import History
from .lines import BLUE, GREY, ORANGE, RED, TEAL, VIOLET, axis_of_total, held, outline, styled_line
from .page import cell, notes_section, render_page, row, table
from .queue_chart import DrawnQueue, waiting_panels
from .wording import resource_name, result_tone, text

_COLOURS = BLUE, ORANGE, TEAL, VIOLET, "#db2777", "#65a30d"
_SERVICE_TICKS = 0, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 3 * 3600, 10 * 3600, 24 * 3600, 168 * 3600


class ShownRun(NamedTuple):
    summary: Summary
    history: History


class _DrawnRun(NamedTuple):
    """`canvas` ends where this run does."""

    name: str
    summary: Summary
    history: History
    canvas: Canvas
    colour: str

    @property
    def line(self) -> Json:
        return styled_line(self.name, self.colour, 1.5)


def render_comparison(title: str, comparison: Comparison, runs: Mapping[str, ShownRun]) -> str:
    predicted = [name for name, run in runs.items() if run.summary.predicted]
    parts = [f"<h1>{text(title, 200)}</h1>"]
    if predicted:
        which = "All of this is" if len(predicted) == len(runs) else f"{text(', '.join(predicted))}:"
        parts.append(f'<p class="predicted">{which} a model\'s prediction.</p>')
    lines = f"<p><strong>{text(comparison.verdict)}</strong></p>"
    lines += "".join(f"<p>{text(each)}</p>" for each in comparison.conclusion)
    lines += "".join(f'<p class="message">warning: {text(each)}</p>' for each in comparison.warnings)
    tone = result_tone(comparison.gate) if comparison.gate else "neutral"
    parts.append(f'<div id="verdict" class="{tone}">{lines}</div>')
    parts.append(notes_section("What this rests on", [*map(text, comparison.notes)]))
    for number, (heading, (columns, *rows)) in enumerate(comparison.tables):
        cells = [row(cell(text(each)) for each in own) for own in rows]
        parts.append(table(f"table-{number}", heading, [text(each, 100) for each in columns], cells, []))
    figures = {}
    if comparison.has_trade_off:
        figures["trade-off"] = _trade_off(comparison)
    if runs:
        figures["chart"] = _overlay(runs)
    parts += [f'<section><div id="{key}"></div></section>' for key in figures]
    return render_page(text(title, 200), "\n".join(parts), figures)


def _overlay(runs: Mapping[str, ShownRun]) -> Json:
    # The runs are of one load, so the dates of the first are those of all.
    calendar = next(iter(runs.values())).summary.calendar
    canvas = Canvas(max(run.history.end for run in runs.values()), calendar)
    drawn = [
        _DrawnRun(text(name, 40), *run, canvas.until(run.history.end), _COLOURS[index % len(_COLOURS)])
        for index, (name, run) in enumerate(runs.items())
    ]
    first = drawn[0].history
    counts = [run.line | held(run.canvas, run.history.desired) for run in drawn if run.history.desired]
    count_panel = Panel("<b>Replicas</b>, desired", 160, counts)
    if first.queue:
        queues = [DrawnQueue(run.canvas, run.history.queue, run.line, run.line) for run in drawn if run.history.queue]
        return canvas.stack([*waiting_panels(queues, 160, 160), count_panel], [])
    panels = [_demand(canvas, drawn, resource) for resource in first.charted_resources() if first.peak_asked(resource)]
    panels.append(count_panel)
    lanes = [_overloads(canvas, lane, run) for lane, run in enumerate(drawn)]
    if any(lane["x"] for lane in lanes):
        axis = {"visible": False, "range": [len(lanes) - 0.5, -0.5]}
        panels.append(Panel("<b>Overloaded</b>", 18 * len(lanes), lanes, axis))
    return canvas.stack(panels, [])


def _demand(canvas: Canvas, runs: Sequence[_DrawnRun], resource: str) -> Panel:
    first = runs[0].history
    axis, per_unit = axis_of_total(resource, first.peak_asked(resource))
    spans = [(each.start, each.end, each.value.asked) for each in first.loads[resource]]
    demand = styled_line("demand", GREY, 1) | outline(canvas, spans, per_unit) | {"fill": "tozeroy"}
    capacities = [
        run.line | held(run.canvas, run.history.capacity[resource], per_unit)
        for run in runs
        if run.history.capacity.get(resource)
    ]
    heading = f"<b>{resource_name(resource)}</b>"
    if capacities:
        heading += ", and capacity"
    return Panel(heading, 200, [demand, *capacities], axis)


def _overloads(canvas: Canvas, lane: int, run: _DrawnRun) -> Json:
    episodes = run.summary.keeper.overloads()
    return {
        "type": "bar",
        "orientation": "h",
        "name": run.name,
        "base": [canvas.x(each.start) for each in episodes],
        "x": [canvas.width(each.seconds) for each in episodes],
        "y": [lane] * len(episodes),
        "width": 0.7,
        "marker": {"color": run.colour, "line": {"color": run.colour, "width": 1}},
        "hovertext": [f"{run.name}: for {format_elapsed(each.seconds)}" for each in episodes],
        "hoverinfo": "text",
    }


def _trade_off(comparison: Comparison) -> Json:
    """Plot cost against service. Its seconds span many powers of ten and may be zero, so x is log(1 + seconds)."""

    def points(marks: Sequence[str], style: Json) -> Json:
        offers = [each for each in comparison.trade_offs if each.mark in marks]
        return style | {
            "type": "scatter",
            "x": [math.log1p(each.service_seconds) for each in offers],
            "y": [each.cost for each in offers],
            "text": [each.mark for each in offers],
            "hovertext": [
                f"{text(each.settings)}<br>{comparison.service}: {format_elapsed(each.service_seconds)}"
                for each in offers
            ],
            "hoverinfo": "text+y",
        }

    marked = {"mode": "markers+text", "textposition": "top right", "cliponaxis": False}
    data = [points([""], {"mode": "lines+markers", "line": {"color": GREY, "width": 1}})]
    data += [
        points([mark], marked | {"marker": {"size": 12, "color": c}})
        for mark, c in zip(("today", "proposed"), _COLOURS, strict=False)
    ]
    layout: Json = {"height": 320, "showlegend": False, "margin": {"l": 64, "r": 40, "t": 20, "b": 44}}
    layout |= {
        "xaxis": {
            "title": {"text": comparison.service},
            "tickvals": [*map(math.log1p, _SERVICE_TICKS)],
            "ticktext": [*map(format_duration, _SERVICE_TICKS)],
            "zeroline": False,
        },
        "yaxis": {"title": {"text": comparison.cost}},
    }
    bound = comparison.service_bound
    if bound is not None:
        line = {
            "type": "line",
            "x0": math.log1p(bound),
            "x1": math.log1p(bound),
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "label": {"text": "budget"},
        }
        layout["shapes"] = [line | {"line": {"color": RED, "width": 1, "dash": "dash"}}]
    return {"data": data, "layout": layout | {"font": {"family": "system-ui, sans-serif", "size": 12}}}
