"""The page's text and tables. Whatever came from a user, a server or a record goes through `text`."""

import json
from collections.abc import Iterable, Sequence

from ..._core.calendar import Calendar
from ..._core.events import Result
from ..._core.units import counted, format_elapsed
from ..reactions import describe_path, reaction_parts, seconds_to_milestones
from ..scores import describe_overload, score_parts
from ..step_summary import StepSummary
from ..summary import Summary
from ..text import MILESTONES, measured_of_asked
from .header import MAX_MESSAGE
from .history import History
from .page import cell, row, table
from .replicas import Replicas, ReplicaTotals
from .series import SEVERITY
from .timeline import Timeline
from .wording import outcome_tone, resource_name, result_tone, text

MAX_STEP_ROWS = 300
_EPISODES = 5


def figures(summary: Summary, history: History) -> str:
    if not summary.ticks:
        return ""
    tiles = [*reaction_parts(summary.steps)]
    if summary.asks_for_scores or history.decisions.count or history.capacity:
        tiles += score_parts(summary.keeper.scores())
    if counts := [bucket.value for bucket in history.desired]:
        least = round(min(count.low for count in counts))
        most = round(max(count.high for count in counts))
        span = counted(most, "replica") if least == most else f"{least} to {most} replicas"
        tiles.append((span, f"{round([*history.ready][-1].value.last)} ready at the end"))
    return _tiles([*tiles, (format_elapsed(history.end), _note_on_length(summary))])


def _note_on_length(summary: Summary) -> str:
    planned = max(len(summary.started.steps) if summary.started else 0, len(summary.steps))
    if planned > 1 and not summary.is_decided_by_budget:
        passed = sum(step.result == Result.PASSED for step in summary.steps)
        return f"{passed} of {planned} steps passed"
    return f"from {summary.calendar.format_with_zone(0)}" if summary.calendar.has_dates else "in all"


def driver(summary: Summary, history: History, *, has_chart: bool) -> str:
    parts = []
    if has_chart:
        parts.append('<h2 id="delivery">How the load was delivered</h2>')
    if summary.ticks:
        ticks = f"{counted(summary.ticks, 'tick')}, {summary.missed_ticks} missed"
        requests = f"{counted(summary.requests, 'request')}, {summary.failed_requests} failed"
        replies = f"reply: {summary.reply_time}" if summary.reply_time else "no replies"
        parts.append(_tiles([(ticks, f"lateness: {summary.lateness}"), (requests, replies)]))
    if has_chart:
        parts.append('<section><div id="driver-chart"></div></section>')
    return "\n".join([*parts, _replicas(history.replicas, summary.calendar)])


def _tiles(tiles: Iterable[tuple[str, str]]) -> str:
    each = "".join(f"<div><b>{figure}</b><span>{note}</span></div>" for figure, note in tiles)
    return f'<div class="tiles">{each}</div>'


def decisions(history: History, calendar: Calendar) -> str:
    rows = [
        row(
            [
                _figure(calendar.format_time(each.t)),
                _figure(f"{each.before} → {each.after}"),
                cell(text(each.why or "not known", 600)),
            ]
        )
        for each in history.decisions
    ]
    left_out = history.decisions.count - len(rows)
    notes = [f"Not listed or marked: {counted(left_out, 'change')} from the middle of the run."] if left_out else []
    return table("decisions", "Scaling decisions", ["Time", "Replicas", "Why"], rows, notes)


def charts(summary: Summary, history: History) -> str:
    notes = ["Drag to zoom, double-click to reset, hover for figures."]
    if history.replicas.columns.merged:
        notes.append("Intervals too many to draw are merged, keeping their extremes and their worst outcome.")
    if left_out := len(history.resources()) - len(history.charted_resources()):
        notes.append(f"Not drawn: {counted(left_out, 'resource')} that fared no worse than these.")
    worst = [describe_overload(each, summary.calendar) for each in summary.keeper.overloads()[:_EPISODES]]
    items = "".join(f"<li>{text(each, 300)}</li>" for each in worst)
    listed = f'<ol id="overloads">{items}</ol>' if items else ""
    return f'<section><div id="chart"></div><p class="note">{" ".join(notes)}</p>{listed}</section>'


def steps(summary: Summary) -> str:
    def dullness(index: int) -> tuple[bool, bool]:
        step = summary.steps[index]
        return step.result == Result.PASSED, not (step.ended and step.ended.milestones)

    indexes = sorted(sorted(range(len(summary.steps)), key=dullness)[:MAX_STEP_ROWS])
    milestones = _milestones([summary.steps[index] for index in indexes], is_predicted=summary.predicted)
    headings = ["#", "Step", "Result", "Count", *(text(MILESTONES.get(key, key), 40) for key in milestones)]
    headings += ["Start", "Lasted", "Load" if summary.predicted else "Mean measured of asked"]
    results = summary.shown_results()
    rows = [_step_row(summary, summary.steps[index], results[index], milestones) for index in indexes]

    unreached = list(enumerate(summary.started.steps if summary.started else []))[len(summary.steps) :]
    for index, name in unreached[: MAX_STEP_ROWS - len(rows)]:
        cells = [_figure(str(index + 1)), cell(text(name, 200)), _badge("not reached", "neutral")]
        rows.append(row([*cells, cell("") * (len(headings) - len(cells))]))
    notes = ["Milestones are times since the step's load began."] if milestones else []
    if left_out := len(summary.steps) + len(unreached) - len(rows):
        notes.append(f"Not listed: {counted(left_out, 'step')}. Room goes first to those that did not pass.")
    return table("steps", "Steps", headings, rows, notes)


def _milestones(shown: Sequence[StepSummary], *, is_predicted: bool) -> list[str]:
    """Give the milestones that get a column, in the order in which they should come."""
    reached = dict.fromkeys(key for step in shown if step.ended for key in step.ended.milestones)
    hidden = ("load_sent", "load_delivered") if is_predicted else ("load_sent",)
    return [key for key in {**MILESTONES, **reached} if key in reached and key not in hidden]


def _step_row(summary: Summary, step: StepSummary, result: str, milestones: Sequence[str]) -> str:
    def milestone(seconds: float) -> str:
        return format_elapsed(seconds) if summary.predicted else f"{seconds:+.3f}s"

    ended = step.ended
    times = seconds_to_milestones(step)
    message = f'<div class="message">{text(ended.message)}</div>' if ended and ended.message else ""
    message += "".join(f'<div class="message">{text(line)}</div>' for line in step.assessments)
    return row(
        [
            _figure(str(step.started.step + 1)),
            cell(text(step.started.name, 200)),
            _badge(result, result_tone(result)),
            _figure(describe_path(step).replace("->", "→")),
            *(_figure(milestone(times[key]) if key in times else "") for key in milestones),
            _figure(summary.calendar.format_time(step.started.t)),
            _figure(format_elapsed(ended.end - ended.start) if ended else ""),
            cell(text(summary.describe_load(step) or "nothing measured", 400) + message),
        ]
    )


def _replicas(seen: Replicas, calendar: Calendar) -> str:
    ranked = sorted(seen.totals.items(), key=lambda item: (-SEVERITY[item[1].worst.outcome], -item[1].failures))
    headings = ["Replica", "Worst outcome", "Failed readings", "First read", "Last read", "Mean measured of asked"]
    notes = ["The worst come first."] if len(ranked) > 1 else []
    if seen.dropped_any:
        notes.append("There were too many to list: those that failed and the latest are kept.")
    rows = [_replica_row(name, totals, calendar) for name, totals in ranked]
    return table("replicas", "Replicas", headings, rows, notes)


def _replica_row(name: str, totals: ReplicaTotals, calendar: Calendar) -> str:
    worst = totals.worst
    means = ", ".join(
        f"{resource_name(resource)} {measured_of_asked(resource, measured / count, asked / count)}"
        for resource, (count, asked, measured) in totals.sums.items()
    )
    detail = ""
    if worst.detail:
        detail = f'<div class="message">at {calendar.format_time(worst.t)}: {text(worst.detail, 300)}</div>'
    return row(
        [
            cell(text(name, 260)),
            _badge(worst.outcome.replace("_", " "), outcome_tone(worst.outcome)),
            _figure(str(totals.failures)),
            _figure(calendar.format_time(totals.first)),
            _figure(calendar.format_time(totals.last)),
            cell((means or "nothing measured") + detail),
        ]
    )


def timeline(events: Timeline, calendar: Calendar) -> str:
    def time(t: float) -> str:
        return calendar.format_time(t) if calendar.has_dates or t >= 3600 else f"{t:.3f}s"

    rows = [
        row(
            [
                _figure(time(entry.t)),
                cell(text(entry.subject, 260) + (f" and {entry.others} more" if entry.others else "")),
                _badge(text(entry.what, 60), "warning" if entry.warning else "neutral"),
                cell(f'<div class="message">{text(entry.message, 1000)}</div>'),
            ]
        )
        for entry in events.entries()
    ]
    left_out = events.count - len(rows)
    notes = [f"Not listed: {counted(left_out, 'event')} from the middle of the run."] if left_out else []
    return table("timeline", "Timeline", ["Time", "Subject", "What", "Detail"], rows, notes)


def scenario(summary: Summary) -> str:
    if not (summary.started and summary.started.scenario):
        return ""
    source = text(json.dumps(summary.started.scenario, indent=2, ensure_ascii=False), MAX_MESSAGE)
    return f"<section><details><summary>Scenario</summary><pre>{source}</pre></details></section>"


def _figure(content: str) -> str:
    return f'<td class="figure">{content}</td>'


def _badge(content: str, tone: str) -> str:
    return f'<td><span class="badge {tone}">{content}</span></td>'
