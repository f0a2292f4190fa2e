"""The figure about the autoscaler: the steps, the count, what was read, and each resource's load."""

import math
from collections.abc import Sequence

from ..step_summary import StepSummary
from ..summary import Summary
from .canvas import INK, Canvas, Json, Panel
from .count_chart import count_panel
from .delivery_marks import PALE, STRONG
from .history import History
from .load_chart import load_panels
from .queue_chart import queue_panels
from .readings import reading_panels
from .sizing import sizing_panels
from .wording import TONES, result_tone, text

MAX_BOUNDARIES = 100
_MAX_STEP_BARS = 300


def draw_figure(summary: Summary, history: History) -> Json | None:
    if not (history.lateness or history.loads):
        return None
    canvas = Canvas(history.end, summary.calendar)
    steps = [_steps(canvas, summary.steps, summary.shown_results())] if summary.steps else []
    count = [count_panel(canvas, history, summary.steps)] if history.desired else []
    readings = reading_panels(canvas, history.readings, is_sparse=history.is_foreseen)
    loads = load_panels(canvas, summary, history)
    sizes = sizing_panels(canvas, history.sizing)
    is_scaled = readings or history.decisions.count
    first = [*steps, *queue_panels(canvas, history.queue)]
    panels = [*first, *count, *readings, *sizes, *loads] if is_scaled else [*first, *sizes, *loads, *count]
    boundaries = [step.started.t for step in summary.steps[1:]] if len(summary.steps) <= MAX_BOUNDARIES else []
    return canvas.stack(panels, boundaries) if panels else None


def _steps(canvas: Canvas, steps: Sequence[StepSummary], results: Sequence[str]) -> Panel:
    """A bar for each step or, where they are too many to see, for each few, named after the worst of them."""
    size = math.ceil(len(steps) / _MAX_STEP_BARS)
    bars: dict[str, Json] = {}
    for index in range(0, len(steps), size):
        group = steps[index : index + size]
        with_results = zip(group, results[index : index + size], strict=True)
        worst, result = max(with_results, key=lambda pair: TONES.index(result_tone(pair[1])))
        tone = result_tone(result)
        start = group[0].started.t
        end = group[-1].ended.end if group[-1].ended else canvas.end
        among = f"<br>the worst of steps {index + 1} to {index + len(group)}" if size > 1 else ""
        bar = bars.setdefault(tone, {"base": [], "x": [], "y": [], "text": [], "hovertext": []})
        bar["base"].append(canvas.x(start))
        bar["x"].append(canvas.width(end - start))
        bar["y"].append(0)
        bar["text"].append(text(worst.started.name, 40) if len(steps) <= MAX_BOUNDARIES else "")
        bar["hovertext"].append(f"{text(worst.started.name, 100)}: {result}{among}")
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
    if tone in ("warning", "bad"):
        return {"color": STRONG[tone], "width": 1}
    return {"color": "#fff", "width": 2 if steps <= MAX_BOUNDARIES else 0}
