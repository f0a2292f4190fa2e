"""Moves through a script on the grid, and gives each step its verdict once its last reading is in."""

import math
import re
from collections import deque
from dataclasses import dataclass

from .._core.events import Event, LoadJudged, StepEnded, StepStarted
from .._core.load import EXTERNAL, Load, label
from .._core.settings import Settings
from .._errors import ConfigError
from .._platforms.base import Platform
from .._runtime.stream import Stream
from .._scenario.steps import Script, Step
from .delivery.account import DeliveryAccount
from .expectation_check import ExpectationCheck
from .platform_state import PlatformState
from .step_check import StepCheck, Verdict


@dataclass(slots=True)
class _RunningStep:
    index: int
    step: Step
    trial: StepCheck
    end: float | None = None


class StepRunner:
    """Both a program for the pacer and a listener on the stream."""

    def __init__(
        self, script: Script, platform: Platform, observations: PlatformState, settings: Settings, stream: Stream
    ) -> None:
        self.verdicts: list[StepEnded] = []
        self._script = script
        self._platform = platform
        self._observations = observations
        self._settings = settings
        self._stream = stream
        self._steps: list[Step] = []
        self._current: _RunningStep | None = None
        self._awaiting_verdict: deque[_RunningStep] = deque()
        self._out_of_steps = False

    def prepare(self) -> None:
        """Once the platform is open: work out the loads that depend on it, and refuse what it cannot do."""
        self._steps = self._script.resolve(self._platform.autoscaler)
        self._platform.check_steps(self._steps)
        self._platform.warn_if_unscaled((step.expect for step in self._steps), self._stream)
        self._refuse_misspelt_metrics()

    def _refuse_misspelt_metrics(self) -> None:
        """A load that the HPA never reads would let any hold pass."""
        autoscaler = self._platform.autoscaler
        read = {metric.load for metric in autoscaler.spec.metrics} if autoscaler else set()
        driven = {resource for step in self._steps for resource in step.shapes}
        undriven = {re.sub("[-_.]", "", label(resource)).lower(): resource for resource in read - driven}
        for resource in driven - read:
            if meant := undriven.get(re.sub("[-_.]", "", label(resource)).lower()):
                key = "external" if meant.startswith(EXTERNAL) else "metrics"
                raise ConfigError(f"no HPA metric reads {label(resource)}: did you mean {label(meant)}, under `{key}`?")

    def load_at(self, due: float, round_number: int) -> Load | None:
        current = self._current
        if self._out_of_steps:
            return None
        if current is None:
            return self._begin(0, due, round_number)
        if current.end is None and not current.trial.is_over(due):
            return current.step.load_at(due - current.trial.start)
        current.end = due if current.end is None else current.end
        current.trial.ledger.end_round = round_number
        if self._is_last(current, due):
            self._out_of_steps = True
            self._stream.wake()
            return None
        return self._begin(current.index + 1, due, round_number)

    def _begin(self, index: int, due: float, round_number: int) -> Load:
        step = self._steps[index]
        monitor = ExpectationCheck(step.expect, self._observations, due, step.container) if step.expect else None
        ledger = DeliveryAccount(self._settings, round_number, step.allow)
        trial = StepCheck(due, step.duration, ledger, monitor, self._observations, self._settings)
        self._current = _RunningStep(index, step, trial)
        self._awaiting_verdict.append(self._current)
        self._stream.emit(StepStarted(t=due, step=index, name=step.name))
        return step.load_at(0)

    def __call__(self, event: Event) -> None:
        for running in self._awaiting_verdict:
            running.trial.ledger(event)
            if running.trial.monitor and running.end is None:
                running.trial.monitor(event)
        if isinstance(event, LoadJudged) and self._awaiting_verdict:
            oldest = self._awaiting_verdict[0]
            last_interval = event.round + 1 == oldest.trial.ledger.end_round
            if last_interval and event.resource == list(oldest.step.levels_at(0))[-1]:
                self._conclude()

    def _is_last(self, running: _RunningStep, now: float) -> bool:
        return running.index == len(self._steps) - 1 or running.trial.is_lost(now)

    async def wait_for_last_step(self) -> None:
        """The last step need not end on a tick: releasing the load takes its last reading."""
        while not self._out_of_steps:
            current, now = self._current, self._stream.clock.now()
            assert current
            if self._is_last(current, now) and current.trial.is_over(now):
                current.end = now
                return
            await self._stream.wait_for_event(current.trial.next_deadline(now))

    async def wait_for_verdicts(self) -> None:
        await self._stream.wait_until(lambda: self._out_of_steps and not self._awaiting_verdict, math.inf)

    def finish(self, cut_short: Verdict | None = None) -> None:
        """Conclude the steps that are still open. One that had not reached its end gets `cut_short`."""
        while self._awaiting_verdict:
            self._conclude(cut_short)

    def _conclude(self, cut_short: Verdict | None = None) -> None:
        running = self._awaiting_verdict.popleft()
        now = self._stream.clock.now()
        end = now if running.end is None else running.end
        verdict = cut_short if cut_short and running.end is None else running.trial.verdict(end)
        ended = StepEnded(
            t=now,
            step=running.index,
            name=running.step.name,
            start=running.trial.start,
            end=end,
            result=verdict.result,
            cause=str(verdict.cause),
            message=verdict.message,
            milestones=verdict.milestones,
        )
        self.verdicts.append(ended)
        self._stream.emit(ended)
