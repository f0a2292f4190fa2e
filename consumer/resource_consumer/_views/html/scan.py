"""The page of a scan: an overview that can be sorted, and each workload's counts on real dates."""

import math
from collections.abc import Sequence

from ..._core.scan import Counts, ScannedWorkload, format_moment
from ..._core.scores import format_total
from ..scan import describe_changes, details, headline, short_fit
from .canvas import Json
from .lines import BLUE, GREEN, GREY, styled_line
from .page import cell, render_page, row, table
from .wording import text

_MOST_POINTS = 1200  # of a line
_COLUMNS = "rank", "workload", "findings", "model's error", "core-hours a month", "saving", "proposal"
_EXPLANATION = (
    "A core-hour is one CPU core that pods have requested for an hour. Each workload's own history was replayed in a "
    "model of its autoscaler. Settings are proposed only where the model gave the counts that were recorded, and "
    "only if they serve as well as today's."
)


def render_scan(title: str, workloads: Sequence[ScannedWorkload]) -> str:
    tone = "bad" if any(each.cannot_work for each in workloads) else "neutral"
    lines = "".join(f"<p><b>{text(each)}</b></p>" for each in headline(workloads))
    parts = [f"<h1>{text(title, 200)}</h1>", f'<div id="verdict" class="{tone}">{lines}</div>']
    has_history = any(each.fit for each in workloads)
    shown = len(_COLUMNS) if has_history else 3
    rows = [row(_cells(rank, each)[:shown]) for rank, each in enumerate(workloads, start=1)]
    parts.append(table("overview", "Workloads", _COLUMNS[:shown], rows, ["Click a heading to sort by it."]))
    if has_history:
        parts.append(f'<section><p class="note">{_EXPLANATION}</p></section>')
    parts += [_section(rank, each) for rank, each in enumerate(workloads, start=1)]
    figures = {f"counts-{rank}": _figure(each) for rank, each in enumerate(workloads, start=1) if each.recorded}
    return render_page(text(title, 200), "\n".join(parts), figures)


def _cells(rank: int, workload: ScannedWorkload) -> list[str]:
    def figure(value: float | None, shown: str) -> str:
        return f'<td class="figure" data-value="{-1 if value is None else value}">{"" if value is None else shown}</td>'

    tone = "bad" if workload.cannot_work else "warning" if workload.harm else "neutral"
    codes = dict.fromkeys(each.code.replace("_", " ") for each in workload.findings)
    fit = workload.fit
    cost = workload.monthly_core_hours
    saving = workload.monthly_saving
    return [
        figure(-rank, str(rank)),
        cell(f'<a href="#workload-{rank}">{text(workload.full_name, 120)}</a>'),
        cell(" ".join(f'<span class="badge {tone}">{text(each)}</span>' for each in codes)),
        figure(abs(fit.replica_hours_error) if fit else None, short_fit(fit)),
        figure(cost or None, format_total(cost)),
        figure(saving or None, f"{format_total(saving)} ({saving / (cost or 1):.0%})"),
        cell(text(describe_changes(workload.proposal).replace("->", "→")) if workload.proposal else ""),
    ]


def _section(rank: int, workload: ScannedWorkload) -> str:
    items = "".join(f"<li>{text(each)}</li>" for each in details(workload)) or "<li>no findings</li>"
    chart = f'<div id="counts-{rank}" class="lazy"></div>' if workload.recorded else ""
    notes = f'<p class="note">{text("; ".join(workload.notes))}</p>'
    heading = f"<h2>{text(workload.full_name, 200)}</h2>"
    return f'<section id="workload-{rank}">{heading}<ul>{items}</ul>{chart}{notes}</section>'


def _figure(workload: ScannedWorkload) -> Json:
    assert workload.end
    fitted_until = workload.fitted_until or workload.end
    lines = [
        ("recorded", GREY, 4, workload.recorded),
        ("the model, under the same settings", BLUE, 1.5, workload.predicted),
    ]
    lines += [("proposed", GREEN, 1.5, workload.proposal.counts)] if workload.proposal else []
    data = []
    for name, colour, width, counts in lines:
        if points := _thinned(counts):
            points.append((fitted_until if counts is workload.predicted else workload.end, points[-1][1]))
            line: Json = styled_line(name, colour, width) | {"hoverinfo": "y+name"}
            line["line"]["shape"] = "hv"
            data.append(
                line
                | {
                    "x": [format_moment(time).removesuffix(" UTC") for time, _ in points],
                    "y": [count for _, count in points],
                }
            )
    layout = {
        "height": 260,
        "margin": {"l": 48, "r": 12, "t": 28, "b": 40},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#566070"},
        "hovermode": "x",
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": {"type": "date", "title": {"text": "UTC", "standoff": 4}, "automargin": True, "gridcolor": "#eceff3"},
        "yaxis": {"title": {"text": "pods"}, "rangemode": "tozero", "gridcolor": "#eceff3", "fixedrange": True},
    }
    return {"data": data, "layout": layout}


def _thinned(counts: Counts) -> list[tuple[float, int | None]]:
    """Keep the lowest and the highest count of each few changes."""
    if len(counts) <= _MOST_POINTS:
        return [*counts]
    size = math.ceil(2 * len(counts) / _MOST_POINTS)
    groups = (counts[start : start + size] for start in range(0, len(counts), size))
    extremes = ({pick(group, key=lambda each: each[1] or 0) for pick in (min, max)} for group in groups)
    return [point for pair in extremes for point in sorted(pair, key=lambda each: each[0])]
