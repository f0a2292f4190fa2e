"""The page of a comparison: its tables, and all runs on one time axis."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..._core.comparison import Comparison
from ..._core.units import format_elapsed
from ..summary import Summary
from .canvas import Canvas, Json, Panel
from .history import History
from .lines import BLUE, GREY, ORANGE, RED, TEAL, UNITS, VIOLET, held, outline, styled_line
from .page import cell, render_page, row, table
from .series import Range, Series
from .wording import resource_name, text

_COLOURS = BLUE, ORANGE, TEAL, VIOLET, "#db2777", "#65a30d"


class ShownRun(NamedTuple):
    summary: Summary
    history: History


_Styled: TypeAlias = tuple[str, ShownRun, str]  # with its name and its colour


def render_comparison(title: str, comparison: Comparison, runs: Mapping[str, ShownRun]) -> str:
    predicted = [name for name, run in runs.items() if run.summary.predicted]
    parts = [f"<h1>{text(title, 200)}</h1>", f'<p class="note">{" · ".join(map(text, comparison.notes))}</p>']
    if predicted:
        which = "All of this is" if len(predicted) == len(runs) else f"{text(', '.join(predicted))}:"
        parts.append(f'<p class="predicted">{which} a model\'s prediction.</p>')
    lines = "".join(f"<p><b>{text(each)}</b></p>" for each in comparison.conclusion)
    lines += "".join(f'<p class="message">warning: {text(each)}</p>' for each in comparison.warnings)
    parts.append(f'<div id="verdict" class="neutral">{lines}</div>')
    for number, (heading, (columns, *rows)) in enumerate(comparison.tables):
        cells = [row(cell(text(each)) for each in own) for own in rows]
        parts.append(table(f"table-{number}", heading, [text(each, 100) for each in columns], cells, []))
    figures = {"trade-off": _trade_off(comparison)} if comparison.trade_offs else {}
    figures |= {"chart": _overlay(runs)} if runs else {}
    parts += [f'<section><div id="{key}"></div></section>' for key in figures]
    return render_page(text(title, 200), "\n".join(parts), figures)


def _overlay(runs: Mapping[str, ShownRun]) -> Json:
    canvas = Canvas(max(run.history.end for run in runs.values()))
    styled = [(text(name, 40), run, _COLOURS[index % len(_COLOURS)]) for index, (name, run) in enumerate(runs.items())]
    first, panels = styled[0][1].history, []
    if first.queue.backlog:
        return canvas.stack([*_queue_panels(canvas, styled), _counts(canvas, styled)], [])
    for resource in first.charted_resources():
        unit, per_unit = UNITS.get(resource, ("", 1))
        spans = [(each.start, each.end, each.value.asked) for each in first.loads.get(resource, ())]
        traces = [styled_line("demand", GREY, 1) | outline(canvas, spans, per_unit) | {"fill": "tozeroy"}]
        traces += [
            styled_line(name, colour, 1.5) | held(canvas.until(run.history.end), capacity, per_unit)
            for name, run, colour in styled
            if (capacity := run.history.capacity.get(resource))
        ]
        heading = f"<b>{resource_name(resource)}</b>" + ", and capacity" * bool(traces[1:])
        panels.append(Panel(heading, 200, traces, {"ticksuffix": unit, "exponentformat": "none"}))
    panels.append(_counts(canvas, styled))
    lanes = [_overloads(canvas, index, *each) for index, each in enumerate(styled)]
    axis = {"visible": False, "range": [len(lanes) - 0.5, -0.5]}
    return canvas.stack([*panels, Panel("<b>Overloaded</b>", 18 * len(lanes), lanes, axis)], [])


def _counts(canvas: Canvas, styled: Sequence[_Styled]) -> Panel:
    return Panel("<b>Replicas</b>, desired", 160, _each_run(canvas, styled, lambda history: history.desired))


def _queue_panels(canvas: Canvas, styled: Sequence[_Styled]) -> list[Panel]:
    backlogs = _each_run(canvas, styled, lambda history: history.queue.backlog)
    waits = _each_run(canvas, styled, lambda history: history.queue.wait)
    return [
        Panel("<b>Backlog</b>, items that wait", 160, backlogs, {"exponentformat": "none"}),
        Panel("<b>Wait</b> of the oldest item", 160, waits, {"ticksuffix": "s", "exponentformat": "none"}),
    ]


def _each_run(canvas: Canvas, styled: Sequence[_Styled], series: Callable[[History], Series[Range]]) -> list[Json]:
    return [
        styled_line(name, colour, 1.5) | held(canvas.until(run.history.end), series(run.history))
        for name, run, colour in styled
        if series(run.history)
    ]


def _overloads(canvas: Canvas, lane: int, name: str, run: ShownRun, colour: str) -> Json:
    episodes = run.summary.keeper.overloads()
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "base": [canvas.x(each.start) for each in episodes],
        "x": [canvas.x(each.seconds) for each in episodes],
        "y": [lane] * len(episodes),
        "width": 0.7,
        "marker": {"color": colour, "line": {"color": colour, "width": 1}},
        "hovertext": [f"{name}: for {format_elapsed(each.seconds)}" for each in episodes],
        "hoverinfo": "text",
    }


def _trade_off(comparison: Comparison) -> Json:
    def points(marks: Sequence[str], style: Json) -> Json:
        offers = [each for each in comparison.trade_offs if each.mark in marks]
        return style | {
            "type": "scatter",
            "x": [max(each.service_seconds, 1) for each in offers],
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
        "xaxis": {"type": "log", "title": {"text": f"{comparison.service}, in seconds"}},
        "yaxis": {"title": {"text": comparison.cost}},
    }
    if bound := comparison.service_bound:
        line = {
            "type": "line",
            "x0": bound,
            "x1": bound,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "label": {"text": "budget"},
        }
        layout["shapes"] = [line | {"line": {"color": RED, "width": 1, "dash": "dash"}}]
    return {"data": data, "layout": layout | {"font": {"family": "system-ui, sans-serif", "size": 12}}}
