"""Moves through steps on the grid, and gives each its verdict once its last reading is in."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from .._core.events import (
    Event,
    Listener,
    LoadJudged,
    Notice,
    ReplacementChanged,
    Result,
    ScaleChanged,
    StepEnded,
    StepStarted,
    ThrottlingFound,
    TraceDated,
)
from .._core.load import ARRIVALS, Load
from .._core.settings import Settings
from .._scenario.between_ticks import state_traces
from .._scenario.shapes import Samples
from .._scenario.steps import Step
from .._workload.queue.keeper import QueueKeeper
from .platform_state import PlatformState
from .step_check import StepCheck
from .verdict import Verdict


@dataclass(slots=True)
class RunningStep:
    index: int
    step: Step
    check: StepCheck
    is_read: bool = False  # its last interval has been judged

    def ends_with(self, judged: LoadJudged) -> bool:
        """Say whether this is the last resource of the step's last interval."""
        if judged.round + 1 != self.check.delivery.end_round:
            return False
        return judged.resource == list(self.step.levels_at(0))[-1]


class StepRunner:
    """Gives each tick its load, and listens to the events. A live run and the simulator drive it alike."""

    current: RunningStep

    def __init__(
        self,
        steps: Sequence[Step],
        state: PlatformState,
        queue: QueueKeeper,
        settings: Settings,
        emit: Listener,
        *,
        load_follows: bool,
    ) -> None:
        """Unless other `load_follows`, the last step need not end on a tick: the release takes its last reading."""
        self.verdicts: list[StepEnded] = []
        self.steps = steps
        self._state = state
        self._queue = queue
        self._settings = settings
        self._emit = emit
        self._load_follows = load_follows
        self._awaiting_verdict: deque[RunningStep] = deque()
        self._started = False
        self._out_of_steps = False
        self._is_test = False
        # A step starts from the count, and the HPA's memory, that the steps before it left.
        self._scaled_by_other: ScaleChanged | None = None
        self._disturbance = ""

    def load_at(self, due: float, round_number: int) -> Load | None:
        if self._out_of_steps:
            return None
        if not self._started:
            self._is_test = any(step.expect for step in self.steps)
            return self._begin(0, due, round_number)
        current = self.current
        current.check.read_queue_if_due(self._queue, due)
        self._queue.feed(current.step.queue, due, current.step.arrivals_at(due - current.check.start))
        if not current.check.is_over(due, may_confirm_later=current.index + 1 < len(self.steps)):
            return self._queue.added_to(current.step.load_at(due - current.check.start))
        current.check.close(due)
        current.check.delivery.end_round = round_number
        self._out_of_steps = self._is_last(due)
        return None if self._out_of_steps else self._begin(current.index + 1, due, round_number)

    def _begin(self, index: int, due: float, round_number: int) -> Load:
        step = self.steps[index]
        if step.replaces_pods:  # the platform acts on this
            self._emit(ReplacementChanged(t=due, under_way=True, kill=step.kill))
        trace = step.fine_traces.get(ARRIVALS) or Samples([], [])
        self._queue.feed(step.queue, due, step.arrivals_at(0), step.enqueue)
        self._queue.replay(due, trace.times, trace.values, trace.factor)
        load = self._queue.added_to(step.load_at(0))
        check = StepCheck(step, load, due, round_number, self._state, self._settings, is_test=self._is_test)
        self.current = RunningStep(index, step, check)
        self._started = True
        self._awaiting_verdict.append(self.current)
        expected = step.expect.figures() if step.expect else {}
        self._emit(StepStarted(t=due, step=index, name=step.name, expected=expected))
        for event in state_traces(step, due):
            self._emit(event)
        for start, end in step.throttled:
            self._emit(ThrottlingFound(t=due, start=due + start, seconds=end - start))
        for date in step.trace_dates:
            self._emit(TraceDated(t=due, date=date.seconds, zone=date.zone))
        for remark in step.remarks:
            self._emit(Notice(t=due, message=remark))
        return load

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged) and event.by and self._started:
            self._scaled_by_other = event
            self._disturbance = f"{event.by} scaled the workload to {event.desired}"
        elif event is self._state.last_rescale:
            self._scaled_by_other = None
        for running in self._awaiting_verdict:
            running.check(event)
            if isinstance(event, LoadJudged) and running.ends_with(event):
                running.is_read = True
        waiting = self._awaiting_verdict
        while waiting and waiting[0].is_read and not self._awaits_fresh_read(waiting[0]):
            self._conclude(event.t)

    def _awaits_fresh_read(self, running: RunningStep) -> bool:
        return not self._out_of_steps and running.check.wants_confirmation

    def _is_last(self, now: float) -> bool:
        return self.current.index == len(self.steps) - 1 or self.current.check.is_lost(now)

    def end_if_lost(self, now: float) -> None:
        """Let no load follow a step that is lost, as in a run of all steps."""
        if self._started and self.current.check.is_over(now) and self.current.check.is_lost(now):
            self._load_follows = False

    def is_done(self, now: float) -> bool:
        running = self._started and not self._out_of_steps
        if running:
            self.current.check.read_queue_if_due(self._queue, now)
        if running and self.current.check.is_over(now) and self._is_last(now) and not self._load_follows:
            self.current.check.close(now)
            self._queue.read(now)
            self._out_of_steps = True
        return self._out_of_steps and not (self._load_follows and self._awaiting_verdict)

    @property
    def wants_confirmation(self) -> bool:
        return any(map(self._awaits_fresh_read, self._awaiting_verdict))

    def next_deadline(self, now: float) -> float:
        return self.current.check.next_deadline(now) if self._started else float("inf")

    @contextmanager
    def concluding(self, now: Callable[[], float]) -> Iterator[None]:
        """Give every open step its verdict as the block ends. One that is not yet over shares the block's error."""
        cut_short = None
        try:
            yield
        except BaseException as error:
            cut_short = Verdict.of(error)
            raise
        finally:
            while self._awaiting_verdict:
                self._conclude(now(), cut_short)

    def raise_worst(self) -> None:
        worst = max(self.verdicts, key=lambda verdict: list(Result).index(verdict.result))
        prefix = f"step {worst.step + 1} ({worst.name}): " if len(self.steps) > 1 else ""
        Verdict(worst.result, worst.cause, worst.message).raise_unless_passed(prefix)

    def _conclude(self, now: float, cut_short: Verdict | None = None) -> None:
        running = self._awaiting_verdict.popleft()
        end = running.check.end
        if cut_short and end is None:
            verdict = cut_short
        else:
            verdict = running.check.verdict(self._disturbance, self._scaled_by_other)
        self._disturbance = running.check.disturbance() or self._disturbance
        ended = StepEnded(
            t=now,
            step=running.index,
            name=running.step.name,
            start=running.check.start,
            end=now if end is None else end,
            result=verdict.result,
            cause=str(verdict.cause),
            message=verdict.message,
            milestones=verdict.milestones,
            measured={resource: measured for resource, (measured, _) in verdict.means.items()},
            due={resource: round(due, 6) for resource, (_, due) in verdict.means.items()},
            warnings=list(verdict.warnings),
        )
        self.verdicts.append(ended)
        self._emit(ended)
