"""The panel of the replica count: what each step expected and by when, and why the count changed."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

from ..._core.events import Result
from ..._core.moves import Move
from ..._core.units import format_elapsed
from ..step_summary import StepSummary
from .canvas import INK, Canvas, Json, Panel
from .history import History
from .lines import BLUE, GREEN, PALE_BLUE, RED, held, styled_line
from .wording import text

_MOST_STEPS = 300
_EXPECTED = "rgba(37,99,235,0.13)"
_HALF_BAND = 0.3  # replicas, so that one count has a band too


def count_panel(canvas: Canvas, history: History, steps: Sequence[StepSummary]) -> Panel:
    expecting = [step for step in steps if step.started.expected]
    expecting = expecting if len(expecting) <= _MOST_STEPS else expecting[-1:]  # only the last can have failed
    traces = [
        *_expected(canvas, expecting),
        {**styled_line("desired", PALE_BLUE, 5), **held(canvas, history.desired)},
        {**styled_line("ready", GREEN, 1.75), **held(canvas, history.ready)},
        *_deadlines(canvas, expecting),
        *_decisions(canvas, [*history.decisions]),
    ]
    most = max(y for trace in traces for y in trace["y"] if y is not None)
    return Panel("<b>Replicas</b>", 160 if traces[2:] else 80, traces, {"dtick": 1} if most <= 7 else {})


def _end(canvas: Canvas, step: StepSummary) -> float:
    return step.ended.end if step.ended else canvas.end


def _expected(canvas: Canvas, steps: Sequence[StepSummary]) -> Iterator[Json]:
    band: Json = {"x": [], "y": []}
    bounds: Json = {"x": [], "y": []}
    for step in steps:
        expected = step.started.expected
        start = canvas.x(step.started.t)
        end = canvas.x(_end(canvas, step))
        if "low" in expected and "high" in expected:
            low, high = expected["low"] - _HALF_BAND, expected["high"] + _HALF_BAND
            first = canvas.x(min(step.started.t + expected.get("not_before", 0), _end(canvas, step)))
            band["x"] += [first, first, end, end, first, None]
            band["y"] += [low, high, high, low, low, None]
        for key, side in (("never_above", 1), ("never_below", -1)):
            if key in expected:
                bounds["x"] += [start, end, None]
                bounds["y"] += [*[expected[key] + side * _HALF_BAND] * 2, None]
    if band["x"]:
        yield styled_line("expected", _EXPECTED, 0) | band | {"fill": "toself", "fillcolor": _EXPECTED}
    if bounds["x"]:
        yield styled_line("bounds", RED, 1, "dot") | bounds


def _deadlines(canvas: Canvas, steps: Sequence[StepSummary]) -> Iterator[Json]:
    """Mark each deadline. One after its step's end is drawn at that end, or it would seem to be another step's."""
    marks: list[tuple[float, float, bool, str, str]] = []
    for step in steps:
        expected = step.started.expected
        end = _end(canvas, step)
        if {"low", "high", "within"} <= expected.keys() and not (
            step.path and expected["low"] <= step.path[0] <= expected["high"]
        ):
            due = step.started.t + expected["within"]
            count = (expected["low"] + expected["high"]) / 2
            colour = BLUE if step.result == Result.PASSED else RED
            marks.append(
                (min(due, end), count, due > end + 1e-3, f"within {format_elapsed(expected['within'])}", colour)
            )
    if marks:
        times, counts, are_later, labels, colours = zip(*marks, strict=True)
        symbols = ["triangle-right" if later else "line-ns" for later in are_later]
        yield {
            "type": "scatter",
            "name": "deadline",
            "mode": "markers+text" if len(marks) <= 8 else "markers",
            "x": [*map(canvas.x, times)],
            "y": counts,
            "text": labels,
            "textposition": "top left",
            "textfont": {"color": colours, "size": 11},
            "cliponaxis": False,
            "marker": {
                "symbol": symbols,
                "size": [8 if later else 20 for later in are_later],
                "color": colours,
                "line": {"color": colours, "width": 2},
            },
            "hoverinfo": "text",
        }


def _decisions(canvas: Canvas, decisions: Sequence[Move]) -> Iterator[Json]:
    def describe(each: Move) -> str:
        # Plotly does not wrap a label.
        return "<br>".join([f"<b>{each.before} to {each.after}</b>", *map(text, wrap(each.why, 50, max_lines=6))])

    if decisions:
        yield {
            "type": "scatter",
            "name": "decision",
            "mode": "markers",
            "x": [canvas.x(each.t) for each in decisions],
            "y": [each.after for each in decisions],
            "marker": {"color": INK, "size": 7 if len(decisions) <= 50 else 3},
            "hovertext": [*map(describe, decisions)],
            "hoverinfo": "text",
        }
