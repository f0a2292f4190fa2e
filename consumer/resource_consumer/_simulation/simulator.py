"""Steps on the modelled cluster, in a plain loop. It stands where a live run has its session and its clock."""

import copy
import math
from collections.abc import Callable, Sequence

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.events import (
    Event,
    Listener,
    QueueRead,
    ReplacementChanged,
    ScaleChanged,
    StepStarted,
)
from .._core.load import EXTERNAL
from .._core.overloads import Overload
from .._core.scores import Scores
from .._core.settings import RESHARE_GAP, Settings
from .._core.units import MAX_REPLICAS, TIME_ROUNDING
from .._judging.budget_check import BudgetCheck
from .._judging.delivery.judge import Judge
from .._judging.delivery.meter import CPU_WINDOW
from .._judging.platform_state import PlatformState
from .._judging.reading_check import USUAL_LAG
from .._judging.step_runner import StepRunner
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .cluster import Cluster
from .engine.advance import backlog_needs_judging
from .engine.state import Severity
from .rounds import Rounds
from .stretch import Stretch

_MOST_DETAILED_TICKS, _MOST_DETAILED_SHARES = 1500, 60_000
_SHORTEST_STRETCH = 12  # ticks
_ROUNDS_KEPT = 4000
_SYNCS_AT_A_TIME = 4096  # between two looks at whether the run has been interrupted


def is_long(seconds: float, settings: Settings) -> bool:
    return seconds / settings.period > _MOST_DETAILED_TICKS


def fits_in_detail(seconds: float, settings: Settings, pods: int) -> bool:
    return not is_long(seconds, settings) and seconds / settings.period * pods <= _MOST_DETAILED_SHARES


class Interrupted(BaseException):
    """Nobody waits for the result any more."""


class Simulator:
    """If `detailed`, it gives every event of a live run. Otherwise it judges only the ticks that a verdict needs.

    `first_part` has the scores up to the time `split_at`, once that has come.
    """

    def __init__(
        self,
        scenario: Scenario,
        settings: Settings,
        seed: int,
        listener: Listener | None = None,
        interrupted: Callable[[], object] = bool,
        *,
        detailed: bool = False,
    ) -> None:
        self.now = 0.0
        self.split_at = math.inf
        self.first_part: Scores | None = None
        each_pod = detailed or any(step.expect and step.expect.requests for step in scenario.steps)
        self._cluster = Cluster(scenario, settings.period, seed, self._emit, tells_each_pod=each_pod)
        self.budget = BudgetCheck(scenario, self._cluster) if scenario.budget.bounds else None
        self.state = PlatformState(self._autoscaler)
        self.state.is_predicted = True
        self.state.take_timings(scenario.timings)
        self._scenario = scenario
        self._settings = settings
        self._listener = listener
        self._interrupted = interrupted
        self._detailed = detailed
        self._runner: StepRunner | None = None
        self._stretch: Stretch | None = None
        self._rounds = Rounds(self._cluster, settings, self._emit, detailed=detailed)
        self._tick = 0  # the next
        self._replacement: ReplacementChanged | None = None  # to follow the tick that begins its step

    def fork(self) -> "Simulator":
        twin = copy.copy(self)
        twin._cluster = self._cluster.fork(twin._emit)
        twin._rounds = self._rounds.fork(twin._cluster, twin._emit)
        twin.budget = self.budget and self.budget.fork(twin._cluster)
        twin.state = self.state.copy()
        twin.state.autoscaler = twin._autoscaler
        return twin

    @property
    def counts(self) -> list[tuple[float, int]]:
        """Give the time and the desired count at the start and at each change."""
        return [(each.time, each.desired) for each in self._cluster.state.counts]

    @property
    def work(self) -> float:
        """Count what has been done outside the engine, in ticks that are judged."""
        return self._rounds.count + self._cluster.turns_outside / 5 + 10

    def scores(self) -> Scores:
        return self._cluster.scores()

    @property
    def queue(self) -> QueueRead | None:
        return self._cluster.queue

    def longest_overload(self) -> Overload | None:
        return self._cluster.longest_overload()

    def run(self, steps: Sequence[Step], *, load_follows: bool = False) -> StepRunner:
        period = self._settings.period
        if not self._runner:
            self.state.has_vpa = bool(self._scenario.autoscalers.vpa)
            self._cluster.start()
        queue = self._cluster.queue_keeper(self._emit)
        runner = self._runner = StepRunner(
            steps, self.state, queue, self._settings, self._emit, load_follows=load_follows
        )
        judge = Judge(self._settings, self.state, self._emit)
        with runner.concluding(lambda: self.now):
            while not self._interrupted():
                only_repeats = False
                if self.now >= self._tick * period - TIME_ROUNDING:
                    load = runner.load_at(self._tick * period, self._rounds.count)
                    if load is None:
                        break
                    self._rounds.send(judge, load, self._tick)
                    self._tick += 1
                    if self._replacement:
                        self._cluster.replace_pods(self._replacement.kill)
                        self._replacement = None
                    if not self._detailed and self._run_stretch(runner):
                        continue
                    only_repeats = not self._detailed and self._only_repeats(runner)
                if load_follows:
                    runner.end_if_lost(self.now)
                if runner.is_done(self.now):
                    break
                if self._must_reshare(runner):
                    load = runner.current.step.load_at((self._tick - 1) * period - runner.current.check.start)
                    load = self._cluster.with_queue_metric(queue.reshared(load, self.now))
                    self._rounds.send(judge, load, self._tick - 1, reshared=True)
                    continue
                deadline = runner.next_deadline(self.now)
                self._advance(deadline if only_repeats and deadline < math.inf else min(deadline, self._tick * period))
            else:
                raise Interrupted
            self._rounds.release(judge)
        return runner

    def _autoscaler(self) -> Hpa | None:
        return self._cluster.autoscaler

    def _advance(self, until: float) -> None:
        """Go on to `until`, or to a sooner event."""
        self.now = self._cluster.advance(until if self.first_part else min(until, self.split_at))
        self._tick = max(self._tick, math.ceil(self.now / self._settings.period - TIME_ROUNDING))
        if not self.first_part and self.now >= self.split_at:
            self.first_part = self.scores()

    def _must_reshare(self, runner: StepRunner) -> bool:
        if not self._rounds.needs_resharing:
            return False
        if self._tick * self._settings.period - self.now <= RESHARE_GAP:
            return False
        return not all(resource.startswith(EXTERNAL) for resource in runner.current.step.levels_at(0))

    def _only_repeats(self, runner: StepRunner) -> bool:
        """Say whether the next ticks would be judged as the last one was, until something happens."""
        check = runner.current.check
        settled = self.now - self._settings.period - CPU_WINDOW
        is_level = runner.current.step.is_level_from(settled - check.start)
        return self._rounds.changed_at < settled and is_level and check.delivery.arriving

    def _end_of_the_middle(self, runner: StepRunner) -> int:
        """Give the tick up to which nothing needs judging, or 0. A step's beginning and its end give its verdict."""
        step = runner.current.step
        check = runner.current.check
        period = self._settings.period
        ending = max(3 * period, 2 * CPU_WINDOW, self._cluster.state.sync_period, 2 * USUAL_LAG if step.expect else 0)
        until = check.expectation.watches_until - check.start if check.expectation else math.inf
        if not (check.expectation and check.expectation.awaits_backlog):
            until = min(step.duration, until)
        last = round(check.start / period) + math.floor((until - ending) / period)
        if last - self.now / period < _SHORTEST_STRETCH or self.state.replacing:
            return 0
        waits = check.expectation and not check.expectation.is_only_watching
        return last if check.delivery.is_steady and not waits else 0

    def _run_stretch(self, runner: StepRunner) -> bool:
        """Go on until the load or the expectation needs judging again. Say whether any time has passed."""
        last = self._end_of_the_middle(runner)
        if not last:
            return False
        state = self._cluster.state
        period = self._settings.period
        expectation = runner.current.check.expectation
        start = self.now
        self._stretch = Stretch(self._cluster, self.state.shares.reach)
        awaits_backlog = bool(expectation and expectation.awaits_backlog)
        self._watch(runner.current.step, awaits_backlog=awaits_backlog)
        while self.now < last * period and not self._interrupted():
            self._advance(min(last * period, self.now + _SYNCS_AT_A_TIME * state.sync_period))
            if len(state.load.rounds) > _ROUNDS_KEPT:
                self._tell_of_stretch()
            is_tick = self.now >= self._tick * period - TIME_ROUNDING
            if is_tick and backlog_needs_judging(state):
                self._cluster.tell_last_sync()
                break
            is_held_back = state.watch.load_must_fit and state.load.is_held_back
            if is_held_back or (expectation and not expectation.is_only_watching):
                break
        self._tell_of_stretch()
        self._stretch = None
        self._watch(None)
        if self.now == start:
            return False
        if (state.pods.desired, state.pods.ready) != (self.state.desired, self.state.ready):
            self._emit(ScaleChanged(t=self.now, desired=state.pods.desired, ready=state.pods.ready))
        self._cluster.catch_up()
        self._rounds.skip_to(self._tick * period)
        return True

    def _watch(self, step: Step | None, *, awaits_backlog: bool = False) -> None:
        """Say what stops the engine, in a stretch of that step or else outside one.

        In a stretch, a move of the count stops it only if somebody has a use for each.
        """
        watch = self._cluster.state.watch
        watch.wanted = Severity.READING
        watch.least, watch.most = 0, MAX_REPLICAS
        watch.load_must_fit = False
        watch.most_waiting = math.inf
        watch.awaited_backlog = -1
        if not step:
            return
        expected = step.expect
        counts_moves = self._listener or self.state.has_vpa or "oom" in step.allow or (expected and expected.has_goal)
        watch.wanted = Severity.CHANGE if counts_moves else Severity.TROUBLE
        watch.load_must_fit = "saturation" not in step.allow
        if expected:
            watch.least = expected.never_below or 0
            watch.most = MAX_REPLICAS if expected.never_above is None else expected.never_above
        if expected and expected.backlog is not None:
            if awaits_backlog:
                watch.awaited_backlog = expected.backlog
            elif expected.count_must_stay or expected.hold:
                watch.most_waiting = expected.backlog

    def _emit(self, event: Event) -> None:
        self._tell_of_stretch()
        self._tell(event)
        self._rounds(event)
        if isinstance(event, StepStarted) and self._runner:
            self._cluster.play(self._runner.steps[event.step], self._tick)
        elif isinstance(event, ReplacementChanged) and event.under_way:
            self._replacement = event

    def _tell_of_stretch(self) -> None:
        if self._stretch:
            for event in self._stretch.events(self.state.desired, self.state.ready):
                self._tell(event)

    def _tell(self, event: Event) -> None:
        if self.budget:
            self.budget(event)
        if self._listener:
            self._listener(event)
        self.state(event)
        if self._runner:
            self._runner(event)
