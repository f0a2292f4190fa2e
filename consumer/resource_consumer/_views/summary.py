"""The figures of a whole run, in memory that grows with its steps and not with its length."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import ceil

from ddsketch import DDSketch

from .._core.events import (
    Event,
    LoadJudged,
    RequestEnded,
    RunEnded,
    RunStarted,
    StepAssessed,
    StepEnded,
    StepStarted,
    TickSent,
    TicksMissed,
)
from .._core.load import label
from .._core.units import format_amount, format_duration
from .text import counted, describe_milestones, one_line, printable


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
        """Measured against asked, over the step's judged intervals."""
        return ", ".join(
            f"{label(resource)} {format_amount(resource, mean.measured / mean.seconds)} "
            f"of {format_amount(resource, mean.asked / mean.seconds)}"
            for resource, mean in self._means.items()
            if mean.seconds
        )


class Summary:
    """`ended` stays None for the record of a run that was killed."""

    def __init__(self) -> None:
        self.started: RunStarted | None = None
        self.ended: RunEnded | None = None
        self.predicted = False  # then nothing took any time, so there are no timings
        self.steps: list[StepSummary] = []
        self.ticks = 0
        self.missed_ticks = 0
        self.requests = 0
        self.failed_requests = 0
        self.lateness = Percentiles()
        self.reply_time = Percentiles()

    def __call__(self, event: Event) -> None:
        match event:
            case RequestEnded():
                self.requests += 1
                if event.failure:
                    self.failed_requests += 1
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
            case StepAssessed():
                if step := self._step(event.step):
                    step.assessments.append(("warning: " if event.warning else "") + event.message)
            case RunStarted():
                self.started, self.predicted = event, event.predicted
            case RunEnded():
                self.ended = event

    def _step(self, index: int) -> StepSummary | None:
        return next((step for step in reversed(self.steps) if step.started.step == index), None)

    def step_lines(self) -> list[str]:
        lines = []
        for step in self.steps:
            result = step.ended.result if step.ended else "unfinished"
            seconds = f" in {format_duration(round(step.ended.end - step.ended.start, 1))}" if step.ended else ""
            lines.append(one_line(f"{step.started.name}: {result}{seconds}; {step.means() or 'nothing measured'}"))
            if step.ended and step.ended.milestones:
                lines.append(f"  {describe_milestones(step.ended.milestones)}")
            if step.ended and step.ended.message and not (self.ended and step.ended.message in self.ended.message):
                lines += [f"  {line}" for line in printable(step.ended.message).splitlines()]
            lines += [f"  {one_line(line)}" for line in step.assessments]
        return lines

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
        return printable(result + (f": {message}" if message else ""))
