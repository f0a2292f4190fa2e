"""The top of a run's page: its name, what ran, and the verdict."""

from ..._core.events import Result, RunEnded, RunStarted
from ..._core.units import counted, format_duration
from ..summary import Summary
from .wording import result_tone, text

MAX_MESSAGE = 20_000
_MEANINGS = {
    Result.PASSED: "Every step passed.",
    Result.FAILED: "The load arrived and an expectation was not met.",
    Result.INCONCLUSIVE: "The test's conditions did not hold, so the run says nothing about the autoscaler.",
    Result.UNVERIFIED: "The load could not be measured, so the run says nothing about the autoscaler.",
    Result.UNDELIVERED: "The load did not arrive, so the run says nothing about the autoscaler.",
    Result.INVALID: "The input or the set-up was bad.",
    Result.INTERRUPTED: "The run was stopped.",
    Result.BROKEN: "The run itself broke.",
}
_PREDICTED_MEANINGS = _MEANINGS | {
    Result.PASSED: "Every step would pass.",
    Result.FAILED: "An expectation would not be met.",
    Result.INCONCLUSIVE: "The test's conditions would not hold, so it would say nothing about the autoscaler.",
    Result.UNDELIVERED: "The pods could not take the load, so the test would say nothing about the autoscaler.",
    Result.INTERRUPTED: "The prediction was stopped.",
    Result.BROKEN: "The prediction itself broke.",
}


def title(summary: Summary) -> str:
    prefix = "A model's prediction: " if summary.predicted else ""
    return f"{prefix}{_result(summary).upper()} · {_name(summary)}"


def header(summary: Summary) -> str:
    parts = [f"<h1>{_name(summary)}</h1>"]
    if summary.started:
        parts.append(f'<p class="note">{" · ".join(text(fact, 200) for fact in _facts(summary.started))}</p>')
    if summary.predicted:
        parts.append('<p class="predicted"><b>Nothing ran.</b> All of this page is a model\'s prediction.</p>')
    return "\n".join([*parts, _verdict(summary)])


def _facts(started: RunStarted) -> list[str]:
    when = started.started_at[:19].replace("T", " ") + " UTC"
    version = f"resource-consumer {started.version}"
    if started.predicted:
        return [f"predicted on {when}", version]
    period = f"a tick every {format_duration(started.period)}"
    return [started.target, when, period, f"tolerance {started.tolerance * 100:g}%", version]


def _verdict(summary: Summary) -> str:
    ended = summary.ended
    result = _result(summary)
    headline = f"PREDICTED: {result.upper()}" if summary.predicted else result.upper()
    if ended and ended.cause not in ("", result):
        headline += f" ({text(ended.cause.replace('_', ' '), 100)})"
    if summary.warnings:
        headline += f", with {counted(len(summary.warnings), 'warning')}"
    meaning = f"{_meaning(summary, ended)} Exit status {ended.exit_status}." if ended else ""
    lines = [summary.verdict().partition(": ")[2], *(f"warning: {each}" for each in summary.warnings)]
    message = text("\n".join(filter(None, lines)), MAX_MESSAGE)
    details = f'<p class="message">{message}</p>' if message else ""
    return (
        f'<div id="verdict" class="{result_tone(result)}"><p><strong>{headline}</strong> {meaning}</p>{details}</div>'
    )


def _meaning(summary: Summary, ended: RunEnded) -> str:
    if ended.result is Result.FAILED and summary.is_decided_by_budget:
        return "The budget would not be kept." if summary.predicted else "The load arrived and the budget was not kept."
    meanings = _PREDICTED_MEANINGS if summary.predicted else _MEANINGS
    return meanings[ended.result]


def _name(summary: Summary) -> str:
    return text(summary.started.name, 200) if summary.started and summary.started.name else "resource-consumer run"


def _result(summary: Summary) -> str:
    return summary.ended.result if summary.ended else "incomplete"
