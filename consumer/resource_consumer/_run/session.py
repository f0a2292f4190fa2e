"""A live run, from set-up to verdict. The command line, the library and the fixtures all go through it."""

from collections.abc import Callable
from dataclasses import replace

import anyio.lowlevel

from .._core.events import CountConfirmed, Event, Listener, ReplacementChanged, StepEnded, StepStarted, TickSent
from .._errors import ConfigError
from .._judging.budget_check import BudgetCheck
from .._judging.platform_state import PlatformState
from .._judging.step_check import StepCheck
from .._judging.step_runner import StepRunner
from .._judging.verdict import Verdict
from .._platforms.targets import choose_platform
from .._scenario.checks import check_budget, check_load_is_read, refuse
from .._scenario.fill import check_fill
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .._scenario.workload_checks import check_memory
from .._workload.template import PodTemplate
from .background_load import BackgroundLoad
from .options import RunOptions
from .recorded_run import RecordedRun

_CONFIRMATION_PATIENCE = 5.0


class Session(RecordedRun):
    def __init__(self, scenario: Scenario, options: RunOptions, *listeners: Listener) -> None:
        self.state = PlatformState(lambda: self.platform.autoscaler)
        super().__init__(scenario, options, self.state, *listeners, self._act_on)
        self.platform = choose_platform(scenario, options)
        self.files += self.platform.files
        self.load = BackgroundLoad(self.platform, self.settings, self.stream, self.state)
        self.state.take_timings(scenario.timings)
        self.runner: StepRunner | None = None
        self._described: str | None = None  # the container that the scores go by
        self._described_pod: PodTemplate | None = None

    async def run(self) -> list[StepEnded]:
        """Run the whole scenario. Return each step's verdict if all passed, or raise the worst error."""
        runner = self._new_runner(load_follows=False)
        budget = BudgetCheck(self.scenario)
        own = self.platform.has_own_autoscaler
        with self.recording(self.platform.description, self.stream.clock.now, own_autoscaler=own):
            with self.stream.listening(runner, budget, details=False), runner.concluding(self.stream.clock.now):
                async with self.load.sending(runner.load_at, lambda: self._prepare(runner, self.scenario)):
                    await self._wait_until(runner.is_done, runner)
                    if self.scenario.budget.bounds:
                        await self._confirm()  # the scores rest on the watches
            await anyio.lowlevel.checkpoint()  # a signal may have come meanwhile
            runner.raise_worst()
            if self.scenario.budget.bounds:
                budget.verdict().raise_unless_passed()
        return runner.verdicts

    async def run_steps(self, scenario: Scenario) -> list[StepEnded]:
        """Run steps on a load that is already being sent, whose program gives way to `self.runner` meanwhile."""
        if self.runner:
            raise ConfigError("a scenario is already running on this ResourceConsumer: wait for it")
        if scenario.budget.bounds:
            raise ConfigError("a budget is for a whole run: pass this scenario to the function run_scenario")
        runner = self._new_runner(load_follows=True)
        self._prepare(runner, scenario)
        self.runner = runner
        try:
            with self.stream.listening(runner), runner.concluding(self.stream.clock.now):
                await self._wait_until(runner.is_done, runner)
        finally:
            self.runner = None
        runner.raise_worst()
        return runner.verdicts

    def _act_on(self, event: Event) -> None:
        if isinstance(event, ReplacementChanged) and event.under_way:
            self.platform.replace_pods(event.kill)
        elif isinstance(event, StepStarted):
            steps = self.runner.steps if self.runner else self.scenario.steps
            self._describe_pod_if_changed(event.t, steps[event.step].container)
        elif isinstance(event, TickSent):
            self._describe_pod_if_changed(event.t, self._described or "")

    def _describe_pod_if_changed(self, now: float, container: str) -> None:
        has_vpa = self.platform.has_vpa
        if container != self._described or (has_vpa and self._pod != self._described_pod):
            self._described = container
            self._described_pod = self._pod
            self.stream.emit(self.scenario.describe_pod(now, self._pod, container, has_vpa=has_vpa))

    @property
    def _pod(self) -> PodTemplate:
        return self.platform.pod or self.scenario.pod

    @property
    def _working_pod(self) -> PodTemplate:
        """Give the pod with the application's own grace period, since a stand-in is stopped sooner."""
        return replace(self._pod, grace=self.scenario.pod.grace) if self.platform.has_own_autoscaler else self._pod

    def with_queue(self, step: Step) -> Step:
        """Fit the library's queue, if it has one, to the open platform."""
        (fitted,) = self.scenario.with_queue([step], self.platform.autoscaler, self._working_pod)
        return fitted

    def _new_runner(self, *, load_follows: bool) -> StepRunner:
        return StepRunner((), self.state, self.load.queue, self.settings, self.stream.emit, load_follows=load_follows)

    def _prepare(self, runner: StepRunner, scenario: Scenario) -> None:
        """Once the platform is open: work out the loads that depend on it, and refuse what it cannot do."""
        hpa = self.platform.autoscaler or self.platform.borrowed_autoscaler
        runner.steps = steps = scenario.resolve(hpa, self.settings.period, self._working_pod)
        self.platform.check_steps(steps)
        has_vpa = self.platform.has_vpa
        unread = check_load_is_read(steps, hpa, has_vpa=has_vpa, has_budget=bool(scenario.budget.bounds))
        refuse([*unread, *check_budget(scenario, self._pod, has_vpa=has_vpa)])
        refuse(check_fill(steps, self.platform.autoscaler, self.state.desired, self.settings.period))
        self.platform.check_expectations((step.expect for step in steps), self.stream)
        self.state.has_vpa = self.platform.has_vpa
        self.warn_about(steps)

    async def expect(self, step: Step, load_since: int) -> tuple[Verdict, float]:
        """Judge a wait of the library's as a step, on the load that has been sent from round `load_since` on.

        Returns its verdict, and the time at which the count was reached.
        """
        assert step.expect
        clock = self.stream.clock
        period = self.settings.period
        next_round = self.load.dispatcher.next_round
        called = clock.now()
        await self._confirm()  # or what the caller has just done to the workload would seem to happen during the wait
        self.platform.check_expectations([step.expect], self.stream)
        refuse(check_load_is_read([step], self.platform.autoscaler, has_vpa=self.platform.has_vpa))
        if self.platform.has_own_autoscaler and self.scenario.is_from_manifests:
            refuse(check_memory(self.scenario, [step]))
        load_due = (called // period + 1) * period if load_since >= next_round else 0.0
        first_round = max(load_since, next_round - 1)
        load = self.load.queue.added_to(step.load_at(0))
        check = StepCheck(step, load, called, first_round, self.state, self.settings, load_due=load_due)
        check.delivery.load_since = load_since
        has_hold = bool(step.expect.hold)

        def is_over(now: float) -> bool:
            check.read_queue_if_due(self.load.queue, now)
            # A hold rests on the load up to its very end.
            is_read_to_end = check.delivery.judged_until >= check.decided_at - period / 10 or check.delivery.is_out
            return check.is_over(now) and (is_read_to_end or not has_hold or check.is_lost(now))

        with self.stream.listening(check, details=False):
            await self._wait_until(is_over, check)
        check.close(clock.now())
        assert check.expectation
        return check.verdict(), check.expectation.timing.reached_at or called

    async def _wait_until(self, is_done: Callable[[float], bool], check: StepRunner | StepCheck) -> None:
        while True:
            now = self.stream.clock.now()
            if is_done(now):
                return
            if not check.wants_confirmation:
                await self.stream.wait_for_event(check.next_deadline(now))
            elif not await self._confirm():
                await anyio.sleep(0.5)

    async def _confirm(self) -> bool:
        """Read the count afresh, past the watches, and say whether that worked."""
        began = self.stream.clock.now()
        with anyio.move_on_after(_CONFIRMATION_PATIENCE):
            if self.state.confirmed_at < began and await self.platform.confirm():
                self.stream.emit(CountConfirmed(t=self.stream.clock.now(), since=began))
        return self.state.confirmed_at >= began
