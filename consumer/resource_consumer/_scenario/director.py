"""Moves through a script on the grid, and gives each step its verdict once its last reading is in."""

import math
from collections import deque

from .._delivery.ledger import Ledger
from .._errors import DeliveryError
from .._events import Event, LoadJudged, Outcome, Result, StepEnded, StepStarted
from .._load import Load
from .._settings import Settings
from .._stream import Stream
from .steps import Script, Step

_ROUNDING = 1e-9


class _RunningStep:
    def __init__(self, index: int, step: Step, start: float, first_round: int, settings: Settings) -> None:
        self.index = index
        self.step = step
        self.start = start
        self.end = math.inf
        self.ledger = Ledger(settings, first_round, step.allow)
        self.last_resource = list(step.load_at(0).levels)[-1]

    def is_over(self, now: float) -> bool:
        return now >= self.start + self.step.duration - _ROUNDING

    def verdict(self) -> tuple[Result, str, str]:
        if doubt := self.ledger.doubt():
            return result_of(doubt), doubt.cause, str(doubt)
        return Result.PASSED, *self.ledger.remark()


def result_of(error: DeliveryError) -> Result:
    return Result.UNVERIFIED if error.cause == Outcome.UNVERIFIED else Result.UNDELIVERED


class Director:
    """Both a program for the pacer and a listener on the stream."""

    def __init__(self, script: Script, settings: Settings, stream: Stream) -> None:
        self.verdicts: list[StepEnded] = []
        self._steps = script.steps
        self._settings = settings
        self._stream = stream
        self._current: _RunningStep | None = None
        self._awaiting_verdict: deque[_RunningStep] = deque()
        self._out_of_steps = False

    def load_at(self, due: float, round_number: int) -> Load | None:
        current = self._current
        if self._out_of_steps:
            return None
        if current and not current.is_over(due):
            return current.step.load_at(due - current.start)
        if current:
            current.end, current.ledger.end_round = due, round_number
            if self._is_last(current):
                self._out_of_steps = True
                self._stream.wake()
                return None
        index = current.index + 1 if current else 0
        step = self._steps[index]
        self._current = _RunningStep(index, step, due, round_number, self._settings)
        self._awaiting_verdict.append(self._current)
        self._stream.emit(StepStarted(t=due, step=index, name=step.name))
        return step.load_at(0)

    def __call__(self, event: Event) -> None:
        for running in self._awaiting_verdict:
            running.ledger(event)
        if isinstance(event, LoadJudged) and self._awaiting_verdict:
            oldest = self._awaiting_verdict[0]
            if event.round + 1 == oldest.ledger.end_round and event.resource == oldest.last_resource:
                self._conclude(*oldest.verdict())

    def _is_last(self, running: _RunningStep) -> bool:
        return running.index == len(self._steps) - 1

    async def wait_for_last_step(self) -> None:
        """The last step need not end on a tick: releasing the load takes its last reading."""
        clock = self._stream.clock
        await self._stream.wait_until(lambda: self._current and self._is_last(self._current), math.inf)
        last = self._current
        assert last
        await self._stream.wait_until(lambda: self._out_of_steps, last.start + last.step.duration)
        await clock.sleep_until(min(last.end, last.start + last.step.duration))
        last.end = min(last.end, clock.now())

    async def wait_for_verdicts(self) -> None:
        await self._stream.wait_until(lambda: self._out_of_steps and not self._awaiting_verdict, math.inf)

    def finish(self, cut_short: tuple[Result, str, str] | None = None) -> None:
        """Conclude the steps that are still open. One that had not reached its end gets `cut_short`."""
        while self._awaiting_verdict:
            running = self._awaiting_verdict[0]
            self._conclude(*(cut_short if cut_short and running.end == math.inf else running.verdict()))

    def _conclude(self, result: Result, cause: str, message: str) -> None:
        running = self._awaiting_verdict.popleft()
        now = self._stream.clock.now()
        verdict = StepEnded(
            t=now,
            step=running.index,
            name=running.step.name,
            start=running.start,
            end=min(running.end, now),
            result=result,
            cause=str(cause),
            message=message,
        )
        self.verdicts.append(verdict)
        self._stream.emit(verdict)
