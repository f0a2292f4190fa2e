"""The figures of a whole run, in memory that grows with its steps and not with its length."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import ceil

from ddsketch import DDSketch

from .._core.events import (
    Event,
    LoadJudged,
    Notice,
    Outcome,
    ReplicaJudged,
    RequestEnded,
    Result,
    RunEnded,
    RunStarted,
    StepAssessed,
    StepEnded,
    StepStarted,
    TickSent,
    TicksMissed,
)
from .._core.load import label
from .._core.scores import ScoreKeeper
from .._core.units import counted, format_amount, format_duration
from .scores import EPISODES_SHOWN, describe_overload, describe_scores
from .text import describe_milestones, one_line, printable

MAX_WARNINGS = 10_000
_WARNINGS_SHOWN = 10
_STEPS_SHOWN = 60


class Percentiles:
    """Of durations in seconds, to three significant digits. The maximum is exact."""

    def __init__(self) -> None:
        self._sketch, self._max = DDSketch(relative_accuracy=0.0005), 0.0

    def add(self, seconds: float) -> None:
        ms = round(min(max(0.0, seconds), 3600) * 1000, 3)  # the sketch grows with the range: 1 µs to 1 h
        self._sketch.add(ms)
        self._max = max(self._max, ms)

    def __bool__(self) -> bool:
        return bool(self._sketch.count)

    def __str__(self) -> str:
        return f"median {self._at(50):.2f}ms, p99 {self._at(99):.2f}ms, max {self._max:.2f}ms"

    def _at(self, percent: int) -> float:
        """By nearest rank. The sketch's own rank rounds down, so a short run's p99 would miss its worst value."""
        rank, last = ceil(self._sketch.count * percent / 100) - 0.5, self._sketch.count - 1
        return min(self._sketch.get_quantile_value(rank / last) or 0.0, self._max) if 0 < rank < last else self._max


@dataclass(slots=True)
class _Mean:
    seconds: float = 0.0
    asked: float = 0.0
    measured: float = 0.0


@dataclass(slots=True)
class StepSummary:
    started: StepStarted
    ended: StepEnded | None = None
    assessments: list[str] = field(default_factory=list)
    _means: dict[str, _Mean] = field(default_factory=dict)

    def add(self, total: LoadJudged) -> None:
        if total.outcome.left_out:
            return
        mean, seconds = self._means.setdefault(total.resource, _Mean()), total.end - total.start
        mean.seconds += seconds
        mean.asked += total.asked * seconds
        mean.measured += (total.measured or 0) * seconds

    def means(self) -> str:
        """Measured against due, as the verdict had them. A killed run's record, or an old one, has only intervals."""
        means = {key: (m.measured / m.seconds, m.asked / m.seconds) for key, m in self._means.items() if m.seconds}
        if self.ended and self.ended.due is not None:
            means = {key: (self.ended.measured.get(key, 0), due) for key, due in self.ended.due.items()}
        return ", ".join(
            f"{label(resource)} {format_amount(resource, measured)} of {format_amount(resource, due)}"
            for resource, (measured, due) in means.items()
        )


class Summary:
    """`ended` stays None for the record of a run that was killed."""

    def __init__(self) -> None:
        self.started: RunStarted | None = None
        self.ended: RunEnded | None = None
        self.predicted = False  # then nothing took any time, so there are no timings
        self.steps: list[StepSummary] = []
        self.warnings: dict[str, None] = {}  # each once, in order
        self.keeper = ScoreKeeper()
        self.ticks = 0
        self.missed_ticks = 0
        self.requests = 0
        self.failed_requests = 0
        self.lateness = Percentiles()
        self.reply_time = Percentiles()

    def __call__(self, event: Event) -> None:
        if type(event) not in (RequestEnded, ReplicaJudged):  # most of a run's events, and nothing to it
            self.keeper(event)
        match event:
            case RequestEnded():
                self.requests += 1
                if event.failure:
                    self.failed_requests += event.failure is not Outcome.LEFT
                elif not self.predicted:
                    self.reply_time.add(event.t - event.sent)
            case LoadJudged():
                if index := bisect_right(self.steps, event.start + 1e-6, key=lambda step: step.started.t):
                    self.steps[index - 1].add(event)
            case TickSent() if not event.off_grid:
                self.ticks += 1
                if not self.predicted:
                    self.lateness.add(event.t - event.due)
            case TicksMissed():
                self.missed_ticks += event.count
            case StepStarted():
                self.steps.append(StepSummary(event))
            case StepEnded():
                if step := self._step(event.step):
                    step.ended = event
                for warning in event.warnings:
                    self._warn(warning, event.step)
            case StepAssessed():
                if step := self._step(event.step):
                    step.assessments.append(("warning: " if event.warning else "") + event.message)
                if event.warning:
                    self._warn(event.message, event.step)
            case Notice(warning=True):
                self._warn(event.message)
            case RunStarted():
                self.started, self.predicted = event, event.predicted
            case RunEnded():
                self.ended = event

    def _warn(self, message: str, step: int | None = None) -> None:
        if message not in self.warnings and len(self.warnings) < MAX_WARNINGS:
            several = step is not None and self.started and len(self.started.steps) > 1
            self.warnings[f"step {(step or 0) + 1}: {message}" if several else message] = None

    def _step(self, index: int) -> StepSummary | None:
        return next((step for step in reversed(self.steps) if step.started.step == index), None)

    def step_lines(self) -> list[str]:
        lines, shown = [], self.steps
        if len(shown) > _STEPS_SHOWN:  # those that have something to say come first
            dullness = {
                id(s): (
                    bool(s.ended and s.ended.result is Result.PASSED),
                    not any("warning" in line for line in s.assessments),
                )
                for s in shown
            }
            shown = sorted(
                sorted(shown, key=lambda s: dullness[id(s)])[: _STEPS_SHOWN // 4], key=lambda s: s.started.step
            )
            lines.append(f"{len(shown)} of {len(self.steps)} steps; the record has all:")
        for step in shown:
            result = step.ended.result if step.ended else "unfinished"
            seconds = f" in {format_duration(round(step.ended.end - step.ended.start, 1))}" if step.ended else ""
            lines.append(one_line(f"{step.started.name}: {result}{seconds}; {step.means() or 'nothing measured'}"))
            if step.ended and step.ended.milestones:
                lines.append(f"  {describe_milestones(step.ended.milestones)}")
            if step.ended and step.ended.message and not (self.ended and step.ended.message in self.ended.message):
                lines += [f"  {line}" for line in printable(step.ended.message).splitlines()]
            lines += [f"  {one_line(line)}" for line in step.assessments]
        return lines

    def warning_lines(self) -> list[str]:
        """Those that no step's lines have."""
        shown = {line.removeprefix("warning: ") for step in self.steps for line in step.assessments}
        rest = [text for text in self.warnings if not {text, text.partition(": ")[2]} & shown]
        more = [f"and {len(rest) - _WARNINGS_SHOWN} more"] * (len(rest) > _WARNINGS_SHOWN)
        return [f"warning: {one_line(text)}" for text in rest[:_WARNINGS_SHOWN] + more]

    def score_lines(self) -> list[str]:
        if not self.ticks:
            return []
        worst = [f"  {one_line(describe_overload(each))}" for each in self.keeper.overloads()[:EPISODES_SHOWN]]
        return [describe_scores(self.keeper.scores()), *worst]

    def pacing_lines(self) -> list[str]:
        if not self.ticks or self.predicted:
            return []
        replies = f"; reply time {self.reply_time}" if self.reply_time else ""
        return [
            f"{counted(self.ticks, 'tick')}, {self.missed_ticks} missed; lateness {self.lateness}",
            f"{counted(self.requests, 'request')}, {self.failed_requests} failed{replies}",
        ]

    def verdict(self) -> str:
        if not self.ended:
            return "INCOMPLETE: the record stops before the run's end"
        remarks = sorted({step.ended.cause for step in self.steps if step.ended and step.ended.cause})
        allowed = f"allowed: {', '.join(remarks).replace('_', ' ')}" if remarks else ""
        message = self.ended.message or allowed
        result = self.ended.result.upper() + (" (a model's prediction)" if self.predicted else "")
        result += f", with {counted(len(self.warnings), 'warning')}" if self.warnings else ""
        return printable(result + (f": {message}" if message else ""))
