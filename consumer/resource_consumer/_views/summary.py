"""The figures of a whole run, in memory that grows with its steps and not with its length."""

from bisect import bisect_right

from .._core.calendar import Calendar
from .._core.events import (
    Event,
    LoadForeseen,
    LoadJudged,
    Notice,
    Outcome,
    ReplicaJudged,
    RequestEnded,
    Result,
    RunEnded,
    RunStarted,
    ScaleChanged,
    StepAssessed,
    StepEnded,
    StepStarted,
    TickSent,
    TicksMissed,
    TraceDated,
)
from .._core.replica_count import ReplicaCount
from .._core.scores import ScoreKeeper
from .._core.units import counted
from .percentiles import Percentiles
from .step_summary import StepSummary
from .text import printable

MAX_WARNINGS = 10_000


class Summary:
    """`ended` stays None for the record of a run that was killed."""

    def __init__(self) -> None:
        self.started: RunStarted | None = None
        self.ended: RunEnded | None = None
        self.predicted = False  # then nothing took any time, so there are no timings
        self.steps: list[StepSummary] = []
        self.warnings: dict[str, None] = {}  # each once, in order
        self.keeper = ScoreKeeper()
        self.calendar = Calendar()
        self._count = ReplicaCount()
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
                    if event.failure is not Outcome.LEFT:
                        self.failed_requests += 1
                elif not self.predicted:
                    self.reply_time.add(event.t - event.sent)
            case LoadJudged():
                if index := bisect_right(self.steps, event.start + 1e-6, key=lambda step: step.started.t):
                    self.steps[index - 1].add_interval(event)
            case TickSent() if not event.off_grid:
                self.ticks += 1
                if not self.predicted:
                    self.lateness.add(event.t - event.due)
                if step := self._running_step:
                    for resource, level in event.levels.items():
                        step.add_asked(resource, [level])
            case LoadForeseen():
                if step := self._running_step:
                    for resource, levels in event.levels.items():
                        step.add_asked(resource, levels)
            case TicksMissed():
                self.missed_ticks += event.count
            case StepStarted():
                self.steps.append(StepSummary(event, path=[self._count.desired] if self._count.is_known else []))
            case ScaleChanged():
                is_new = self._count.update(event)
                if is_new and self._running_step:
                    self._running_step.add_count(event.desired)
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
            case TraceDated():
                self.calendar.add(event)
            case Notice(warning=True):
                self._warn(event.message)
            case RunStarted():
                self.started = event
                self.predicted = event.predicted
            case RunEnded():
                self.ended = event

    def _warn(self, message: str, step: int | None = None) -> None:
        if message not in self.warnings and len(self.warnings) < MAX_WARNINGS:
            if step is not None and self.started and len(self.started.steps) > 1:
                message = f"step {step + 1}: {message}"
            self.warnings[message] = None

    def _step(self, index: int) -> StepSummary | None:
        return next((step for step in reversed(self.steps) if step.started.step == index), None)

    @property
    def _running_step(self) -> StepSummary | None:
        return self.steps[-1] if self.steps and not self.steps[-1].ended else None

    def _scenario_has(self, key: str) -> bool:
        return bool(self.started and self.started.scenario and self.started.scenario.get(key))

    @property
    def has_scaled(self) -> bool:
        return any(step.changes for step in self.steps)

    @property
    def asks_for_scores(self) -> bool:
        """Say whether the scores are a point of the run. They are none of a plain load, or of a test of the count."""
        if self.predicted or self._scenario_has("budget") or self._scenario_has("price") or self.keeper.queue:
            return True
        return self.has_scaled and not any(step.started.expected for step in self.steps)

    @property
    def is_decided_by_budget(self) -> bool:
        """Say whether every step passed, and the budget kept the run from passing."""
        if not (self.ended and self.ended.result in (Result.FAILED, Result.INCONCLUSIVE)):
            return False
        return self._scenario_has("budget") and all(step.result == Result.PASSED for step in self.steps)

    def shown_results(self) -> list[str]:
        """Give each step's result. Beside a broken budget, "passed" would read as a second verdict on the run."""
        if self.is_decided_by_budget:
            return ["as expected" if step.started.expected else "completed" for step in self.steps]
        return [step.result for step in self.steps]

    def describe_load(self, step: StepSummary) -> str:
        """A prediction measures nothing, so it gives only what the step asked for."""
        return step.describe_asked() if self.predicted else step.describe_means()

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
