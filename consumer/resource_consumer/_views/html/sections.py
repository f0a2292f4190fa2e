"""The page's text and tables. Whatever came from a user, a server or a record goes through `text`."""

import json
from collections.abc import Iterable, Sequence

from ..._core.events import Result
from ..._core.units import counted, format_amount, format_duration, format_elapsed
from ..reactions import describe_path, reaction_parts, seconds_to_milestones
from ..scores import describe_overload, score_parts
from ..summary import StepSummary, Summary
from ..text import MILESTONES
from .history import History
from .page import cell, row, table
from .replicas import Replicas, ReplicaTotals
from .series import SEVERITY
from .timeline import Timeline
from .wording import outcome_tone, resource_name, result_tone, text

MAX_STEP_ROWS = 300
_EPISODES = 5
_MAX_MESSAGE = 20_000
_MEANINGS = {
    Result.PASSED: "Every step passed.",
    Result.FAILED: "The load arrived and an expectation or the budget was not met.",
    Result.INCONCLUSIVE: "The test's conditions did not hold, so the run says nothing about the autoscaler.",
    Result.UNVERIFIED: "The load could not be measured, so the run says nothing about the autoscaler.",
    Result.UNDELIVERED: "The load did not arrive, so the run says nothing about the autoscaler.",
    Result.INVALID: "The input or the set-up was bad.",
    Result.INTERRUPTED: "The run was stopped.",
    Result.BROKEN: "The run itself broke.",
}


def title(summary: Summary) -> str:
    prefix = "A model's prediction: " if summary.predicted else ""
    return f"{prefix}{_result(summary).upper()} · {_name(summary)}"


def header(summary: Summary) -> str:
    started, ended, result = summary.started, summary.ended, _result(summary)
    parts = [f"<h1>{_name(summary)}</h1>"]
    if started:
        facts = [
            started.target,
            started.started_at[:19].replace("T", " ") + " UTC",
            f"a tick every {format_duration(started.period)}",
            f"tolerance {started.tolerance * 100:g}%",
            f"resource-consumer {started.version}",
        ]
        parts.append(f'<p class="note">{" · ".join(text(fact, 200) for fact in facts)}</p>')
    if summary.predicted:
        parts.append(
            '<p class="predicted"><b>Nothing ran.</b> Every figure on this page, the verdict and whatever is '
            "called measured included, is a model's prediction.</p>"
        )
    cause = f" ({text(ended.cause.replace('_', ' '), 100)})" if ended and ended.cause not in ("", result) else ""
    meaning = f"{_MEANINGS[ended.result]} Exit status {ended.exit_status}." if ended else ""
    message = "\n".join(
        filter(None, [summary.verdict().partition(": ")[2], *(f"warning: {w}" for w in summary.warnings)])
    )
    cause += f", with {counted(len(summary.warnings), 'warning')}" if summary.warnings else ""
    parts.append(
        f'<div id="verdict" class="{result_tone(result)}">'
        f"<p><strong>{'PREDICTED: ' if summary.predicted else ''}{result.upper()}{cause}</strong> {meaning}</p>"
        + (f'<p class="message">{text(message, _MAX_MESSAGE)}</p>' if message else "")
        + "</div>"
    )
    return "\n".join(parts)


def figures(summary: Summary, history: History) -> str:
    tiles = [*reaction_parts(summary.steps), *score_parts(summary.keeper.scores())]
    if counts := [bucket.value for bucket in history.desired]:
        least, most = round(min(count.low for count in counts)), round(max(count.high for count in counts))
        span = counted(most, "replica") if least == most else f"{least} to {most} replicas"
        tiles.append((span, f"{round([*history.ready][-1].value.last)} ready at the end"))
    planned = max(len(summary.started.steps) if summary.started else 0, len(summary.steps))
    passed = sum(step.result == Result.PASSED for step in summary.steps)
    tiles.append(
        (format_elapsed(history.end), f"{passed} of {counted(planned, 'step')} passed" if planned else "in all")
    )
    return _tiles(tiles) * bool(summary.ticks)


def driver(summary: Summary, history: History, *, has_chart: bool) -> str:
    ticks = f"{counted(summary.ticks, 'tick')}, {summary.missed_ticks} missed"
    requests = f"{counted(summary.requests, 'request')}, {summary.failed_requests} failed"
    parts = ['<h2 id="delivery">How the load was delivered</h2>'] * has_chart
    if summary.ticks and not summary.predicted:
        replies = f"reply: {summary.reply_time}" if summary.reply_time else "no replies"
        parts.append(_tiles([(ticks, f"lateness: {summary.lateness}"), (requests, replies)]))
    parts += ['<section><div id="driver-chart"></div></section>'] * has_chart
    return "\n".join([*parts, _replicas(history.replicas)])


def _tiles(tiles: Iterable[tuple[str, str]]) -> str:
    each = "".join(f"<div><b>{figure}</b><span>{note}</span></div>" for figure, note in tiles)
    return f'<div class="tiles">{each}</div>'


def decisions(history: History) -> str:
    rows = [
        row(
            [
                _figure(format_elapsed(each.t)),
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
    worst = "".join(f"<li>{text(describe_overload(each), 300)}</li>" for each in summary.keeper.overloads()[:_EPISODES])
    listed = f'<ol id="overloads">{worst}</ol>' * bool(worst)
    return f'<section><div id="chart"></div><p class="note">{" ".join(notes)}</p>{listed}</section>'


def steps(summary: Summary) -> str:
    def dullness(step: StepSummary) -> tuple[bool, bool]:
        return step.result == Result.PASSED, not (step.ended and step.ended.milestones)

    shown = sorted(sorted(summary.steps, key=dullness)[:MAX_STEP_ROWS], key=lambda step: step.started.step)
    reached = dict.fromkeys(key for step in shown if step.ended for key in step.ended.milestones)
    milestones = [key for key in {**MILESTONES, **reached} if key in reached and key != "load_sent"]
    headings = ["#", "Step", "Result", "Count", *(text(MILESTONES.get(key, key), 40) for key in milestones)]
    headings += ["Start", "Lasted", "Mean measured of due"]
    rows = [_step_row(step, milestones) for step in shown]

    unreached = list(enumerate(summary.started.steps if summary.started else []))[len(summary.steps) :]
    for index, name in unreached[: MAX_STEP_ROWS - len(rows)]:
        cells = [_figure(str(index + 1)), cell(text(name, 200)), _badge("not reached", "neutral")]
        rows.append(row([*cells, cell("") * (len(headings) - len(cells))]))
    notes = ["Milestones are times since the step's load was sent."] if milestones else []
    if left_out := len(summary.steps) + len(unreached) - len(rows):
        notes.append(f"Not listed: {counted(left_out, 'step')}. Room goes first to those that did not pass.")
    return table("steps", "Steps", headings, rows, notes)


def _step_row(step: StepSummary, milestones: Sequence[str]) -> str:
    ended, result = step.ended, step.result
    times = seconds_to_milestones(step)
    message = f'<div class="message">{text(ended.message)}</div>' if ended and ended.message else ""
    message += "".join(f'<div class="message">{text(line)}</div>' for line in step.assessments)
    return row(
        [
            _figure(str(step.started.step + 1)),
            cell(text(step.started.name, 200)),
            _badge(result, result_tone(result)),
            _figure(describe_path(step).replace("->", "→")),
            *(_figure(f"{times[key]:+.3f}s" if key in times else "") for key in milestones),
            _figure(format_elapsed(step.started.t)),
            _figure(format_elapsed(ended.end - ended.start) if ended else ""),
            cell(text(step.means() or "nothing measured", 400) + message),
        ]
    )


def _replicas(seen: Replicas) -> str:
    ranked = sorted(seen.totals.items(), key=lambda item: (-SEVERITY[item[1].worst.outcome], -item[1].failures))
    headings = ["Replica", "Worst outcome", "Failed readings", "First read", "Last read", "Mean measured of asked"]
    notes = ["The worst come first."] if len(ranked) > 1 else []
    if seen.dropped_any:
        notes.append("There were too many to list: those that failed and the latest are kept.")
    return table("replicas", "Replicas", headings, [_replica_row(*item) for item in ranked], notes)


def _replica_row(name: str, totals: ReplicaTotals) -> str:
    worst = totals.worst
    means = ", ".join(
        f"{resource_name(resource)} {format_amount(resource, measured / count)} "
        f"of {format_amount(resource, asked / count)}"
        for resource, (count, asked, measured) in totals.sums.items()
    )
    detail = (
        f'<div class="message">at {format_elapsed(worst.t)}: {text(worst.detail, 300)}</div>' if worst.detail else ""
    )
    return row(
        [
            cell(text(name, 260)),
            _badge(worst.outcome.replace("_", " "), outcome_tone(worst.outcome)),
            _figure(str(totals.failures)),
            _figure(format_elapsed(totals.first)),
            _figure(format_elapsed(totals.last)),
            cell((means or "nothing measured") + detail),
        ]
    )


def timeline(events: Timeline) -> str:
    rows = [
        row(
            [
                _figure(f"{entry.t:.3f}s"),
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
    source = text(json.dumps(summary.started.scenario, indent=2, ensure_ascii=False), _MAX_MESSAGE)
    return f"<section><details><summary>Scenario</summary><pre>{source}</pre></details></section>"


def _name(summary: Summary) -> str:
    return text(summary.started.name, 200) if summary.started and summary.started.name else "resource-consumer run"


def _result(summary: Summary) -> str:
    return summary.ended.result if summary.ended else "incomplete"


def _figure(content: str) -> str:
    return f'<td class="figure">{content}</td>'


def _badge(content: str, tone: str) -> str:
    return f'<td><span class="badge {tone}">{content}</span></td>'
