"""A live run, from set-up to verdict. The command line, the library and the fixtures all go through it."""

import anyio.lowlevel

from .._core.events import Listener, StepEnded
from .._errors import ConfigError
from .._judging.platform_state import PlatformState
from .._judging.step_runner import StepRunner
from .._platforms.targets import choose_platform
from .._scenario.checks import check_metric_names, refuse
from .._scenario.scenario import Scenario
from .background_load import BackgroundLoad
from .options import RunOptions
from .recorded_run import RecordedRun


class Session(RecordedRun):
    def __init__(self, scenario: Scenario, options: RunOptions, *listeners: Listener) -> None:
        self.state = PlatformState()
        super().__init__(scenario, options, self.state, *listeners)
        self.platform = choose_platform(scenario, options)
        self.load = BackgroundLoad(self.platform, self.settings, self.stream)
        self.runner: StepRunner | None = None

    async def run(self) -> list[StepEnded]:
        """The whole scenario. Returns each step's verdict if all passed, or raises the error that outranks the rest."""
        runner = self._new_runner(load_follows=False)
        with self.recording(self.platform.description, self.stream.clock.now):
            with self.stream.listening(runner, details=False), runner.concluding(self.stream.clock.now):
                async with self.load.sending(runner.load_at, lambda: self._prepare(runner, self.scenario)):
                    await self._wait_for(runner)
            await anyio.lowlevel.checkpoint()  # a signal may have come meanwhile
            runner.raise_worst()
        return runner.verdicts

    async def run_steps(self, scenario: Scenario) -> list[StepEnded]:
        """On a load that is already being sent. Its program gives way to `runner` for as long as that has steps."""
        if self.runner:
            raise ConfigError("a scenario is already running on this ResourceConsumer: wait for it")
        runner = self._new_runner(load_follows=True)
        self._prepare(runner, scenario)
        self.runner = runner
        try:
            with self.stream.listening(runner), runner.concluding(self.stream.clock.now):
                await self._wait_for(runner)
        finally:
            self.runner = None
        runner.raise_worst()
        return runner.verdicts

    def _new_runner(self, *, load_follows: bool) -> StepRunner:
        return StepRunner((), self.state, self.settings, self.stream.emit, load_follows=load_follows)

    def _prepare(self, runner: StepRunner, scenario: Scenario) -> None:
        """Once the platform is open: work out the loads that depend on it, and refuse what it cannot do."""
        runner.steps = steps = scenario.resolve(self.platform.autoscaler)
        self.platform.check_steps(steps)
        self.platform.warn_if_unscaled((step.expect for step in steps), self.stream)
        refuse(check_metric_names(steps, self.platform.autoscaler))

    async def _wait_for(self, runner: StepRunner) -> None:
        while not runner.is_done(now := self.stream.clock.now()):
            await self.stream.wait_for_event(runner.next_deadline(now))
