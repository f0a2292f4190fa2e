"""The figures of a whole run, in memory that grows with its steps and not with its length."""

from bisect import bisect_right
from dataclasses import dataclass, field

from .._core.events import (
    Event,
    LoadJudged,
    Notice,
    Outcome,
    ReplicaJudged,
    RequestEnded,
    RunEnded,
    RunStarted,
    ScaleChanged,
    StepAssessed,
    StepEnded,
    StepStarted,
    TickSent,
    TicksMissed,
)
from .._core.load import label
from .._core.scores import ScoreKeeper
from .._core.units import counted, format_amount
from .percentiles import Percentiles
from .text import printable

MAX_WARNINGS = 10_000
_LONGEST_PATH = 8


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
    path: list[int] = field(default_factory=list)  # the desired counts; of a long one, the first few and the last
    changes: int = 0
    _means: dict[str, _Mean] = field(default_factory=dict)

    @property
    def result(self) -> str:
        return self.ended.result if self.ended else "unfinished"

    def note_count(self, count: int) -> None:
        if self.path[-1:] != [count]:
            self.changes += bool(self.path)
            self.path[_LONGEST_PATH - 1 :] = [count]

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
        self._desired: int | None = None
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
                self.steps.append(StepSummary(event, path=[] if self._desired is None else [self._desired]))
            case ScaleChanged():
                self._desired = event.desired
                if self.steps and not self.steps[-1].ended:
                    self.steps[-1].note_count(event.desired)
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

    @property
    def driver_had_trouble(self) -> bool:
        return bool(self.missed_ticks or self.failed_requests)

    def verdict(self) -> str:
        if not self.ended:
            return "INCOMPLETE: the record stops before the run's end"
        remarks = sorted({step.ended.cause for step in self.steps if step.ended and step.ended.cause})
        allowed = f"allowed: {', '.join(remarks).replace('_', ' ')}" if remarks else ""
        message = self.ended.message or allowed
        result = self.ended.result.upper() + (" (a model's prediction)" if self.predicted else "")
        result += f", with {counted(len(self.warnings), 'warning')}" if self.warnings else ""
        return printable(result + (f": {message}" if message else ""))
