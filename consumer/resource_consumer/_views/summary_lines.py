"""The summary at a run's end, for the terminal: what the autoscaler did, and then how the driver fared."""

from collections.abc import Iterator

from .._core.events import Result
from .._core.units import counted, format_duration
from .reactions import describe_path, describe_reaction
from .scores import EPISODES_SHOWN, describe_overload, describe_scores
from .step_summary import StepSummary
from .summary import Summary
from .text import one_line, printable

_WARNINGS_SHOWN = 10
_STEPS_SHOWN = 60


def summary_lines(summary: Summary, *, always_scores: bool = False) -> Iterator[tuple[str, str]]:
    """Give each line with a rich style. The verdict is last, where it stays in sight."""
    yield from ((line, "") for line in _steps(summary))
    if summary.ticks and (always_scores or summary.asks_for_scores):
        yield describe_scores(summary.keeper.scores()), "bold"
        for overload in summary.keeper.overloads()[:EPISODES_SHOWN]:
            yield f"  {one_line(describe_overload(overload, summary.calendar))}", ""
    yield from ((line, "yellow" if summary.driver_had_trouble else "dim") for line in driver_lines(summary))
    yield from ((line, "yellow") for line in _warnings(summary))
    yield summary.verdict(), "bold green" if summary.ended and summary.ended.result is Result.PASSED else "bold red"


def _steps(summary: Summary) -> Iterator[str]:
    def dullness(index: int) -> tuple[bool, bool]:
        step = summary.steps[index]
        return step.result == Result.PASSED, not any("warning" in line for line in step.assessments)

    shown = [*range(len(summary.steps))]
    if len(shown) > _STEPS_SHOWN:
        shown = sorted(sorted(shown, key=dullness)[: _STEPS_SHOWN // 4])
        yield f"{len(shown)} of {len(summary.steps)} steps; the record has all:"
    results = summary.shown_results()
    for index in shown:
        yield from _step_lines(summary, summary.steps[index], results[index])


def _step_lines(summary: Summary, step: StepSummary, result: str) -> Iterator[str]:
    ended = step.ended
    parts = [f"{result} in {format_duration(round(ended.end - ended.start, 1))}" if ended else result]
    if summary.has_scaled:
        parts.append(describe_path(step))
    load = summary.describe_load(step)
    if load and load != step.started.name:
        parts.append(load)
    elif not load and step.result != Result.INTERRUPTED:
        parts.append("nothing measured")
    yield one_line(f"{step.started.name}: {'; '.join(filter(None, parts))}")
    if reaction := describe_reaction(step):
        yield f"  {reaction}"
    if ended and ended.message and not (summary.ended and ended.message in summary.ended.message):
        yield from (f"  {line}" for line in printable(ended.message).splitlines())
    yield from (f"  {one_line(line)}" for line in step.assessments)


def driver_lines(summary: Summary) -> Iterator[str]:
    if not summary.ticks or summary.predicted:
        return
    ticks = f"{counted(summary.ticks, 'tick')}, {summary.missed_ticks} missed"
    yield f"driver: {ticks}; {counted(summary.requests, 'request')}, {summary.failed_requests} failed"
    if summary.driver_had_trouble:
        yield f"  lateness {summary.lateness}" + (f"; reply time {summary.reply_time}" if summary.reply_time else "")


def _warnings(summary: Summary) -> list[str]:
    """Give the warnings that no step's lines have."""
    shown = {line.removeprefix("warning: ") for step in summary.steps for line in step.assessments}
    rest = [text for text in summary.warnings if not {text, text.partition(": ")[2]} & shown]
    if len(rest) > _WARNINGS_SHOWN:
        rest[_WARNINGS_SHOWN:] = [f"and {len(rest) - _WARNINGS_SHOWN} more"]
    return [f"warning: {one_line(text)}" for text in rest]
