"""Steps on the modelled cluster, in a plain loop. It stands where a live run has its clock, requests and platform."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from .._core.events import (
    Event,
    Listener,
    ReplacementChanged,
    ReplicaChanged,
    RequestEnded,
    RequestsChanged,
    ScaleChanged,
    StepStarted,
    TickSent,
)
from .._core.load import CPU, EXTERNAL, STORE_NAME, Load
from .._core.scores import Overload, ScoreKeeper, Scores
from .._core.settings import RESHARE_GAP, Settings
from .._core.units import TIME_ROUNDING
from .._judging.budget_check import BudgetCheck
from .._judging.delivery.judge import Judge, Round
from .._judging.delivery.meter import CPU_WINDOW
from .._judging.platform_state import PlatformState
from .._judging.reading_check import USUAL_LAG
from .._judging.step_runner import StepRunner
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .cluster import Cluster
from .fast_forward import FastForward
from .findings import foreseen_findings
from .pods import Batch
from .size import Size
from .workload import ClusterObserver

_MOST_DETAILED_TICKS, _MOST_DETAILED_SHARES = 1500, 60_000
_LEAST_TICKS_TO_HURRY = 12
_SCORED = ("evicted", "resized", "oom_killed")


def is_long(seconds: float, settings: Settings) -> bool:
    return seconds / settings.period > _MOST_DETAILED_TICKS


def fits_in_detail(seconds: float, settings: Settings, pods: int) -> bool:
    return not is_long(seconds, settings) and seconds / settings.period * pods <= _MOST_DETAILED_SHARES


class Interrupted(BaseException):
    """Nobody waits for the result any more."""


class Simulator(ClusterObserver):
    """If `detailed`, it gives every event of a live run. Otherwise it skips what it can.

    `counts` has the time and the desired count at each change, if there is no listener to tell.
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
        self._keeper = ScoreKeeper()
        self.counts: list[tuple[float, int]] = []
        self.budget = BudgetCheck(scenario) if scenario.budget.bounds else None
        self._cluster = Cluster(scenario, seed, self)
        self.state = PlatformState(self._cluster.workload.autoscaler)
        self.state.take_timings(scenario.timings)
        self._scenario, self._ticks_judged = scenario, 0
        self._detailed = detailed
        self._fast_forward: FastForward | None = None
        self._pod = scenario.pod
        self._settings = settings
        self._listener = listener
        self._interrupted = interrupted
        self._runner: StepRunner | None = None
        self._tick = self._round = self._replicas = 0
        self._joined_at = 0.0  # when a pod last had its first load
        self._reshared_at = -math.inf
        self._linked: list[str] = []
        self._replacement: ReplacementChanged | None = None  # to follow the tick that begins its step
        self._recent: tuple[Round, ...] = ()  # those that a mean of CPU may reach back to
        self._has_vpa, self._described = bool(scenario.autoscalers.vpa), scenario.pod
        self._tells_each_pod = detailed or any(step.expect and step.expect.requests for step in scenario.steps)
        self._sent_sizes: Mapping[Size, int] = {}  # of the pods that the last tick went to
        self._killed = 0  # since then

    def fork(self) -> "Simulator":
        twin = copy.copy(self)
        twin.state, twin._cluster = self.state.copy(), self._cluster.fork(twin)
        twin.state.autoscaler, twin.counts = twin._cluster.workload.autoscaler, []
        twin.budget, twin._keeper = copy.deepcopy((self.budget, self._keeper))
        return twin

    def run(self, steps: Sequence[Step], *, load_follows: bool = False) -> StepRunner:
        period, cluster = self._settings.period, self._cluster
        if not self._runner:
            self.state.has_vpa = self._has_vpa
            cluster.start()
        runner = self._runner = StepRunner(steps, self.state, self._settings, self._emit, load_follows=load_follows)
        self._judge = Judge(self._settings, self.state, self._emit)
        sent: Round | None = None
        with runner.concluding(lambda: self.now):
            while not self._interrupted():
                skipping = False
                if self.now >= self._tick * period - TIME_ROUNDING:
                    if (load := runner.load_at(self._tick * period, self._round)) is None:
                        break
                    self._tick += 1
                    sent = self._send(load, sent)
                    if self._replacement:
                        cluster.replace_pods(self.now, self._replacement.kill)
                        self._replacement = None
                    if not self._detailed and (last := self._end_of_the_middle(runner)):
                        self._hurry(runner, last)
                        sent = None
                        continue
                    skipping = not self._detailed and self._only_repeats(runner)
                if runner.is_done(self.now):
                    break
                if self._must_reshare(runner):
                    load = runner.current.step.load_at((self._tick - 1) * period - runner.current.check.start)
                    sent = self._send(load, sent, reshared=True)
                    continue
                deadline, next_tick = runner.next_deadline(self.now), self._tick * period
                self.now = cluster.advance(deadline if skipping and deadline < math.inf else min(deadline, next_tick))
                self._tick = max(self._tick, math.ceil(self.now / period - TIME_ROUNDING))
            else:
                raise Interrupted
            self._report_requests([])
            if sent and not sent.leaves_a_sliver(self.now, period):
                self._close(sent)
        return runner

    def _must_reshare(self, runner: StepRunner) -> bool:
        if not self._cluster.workload.needs_resharing(self.now) or self._reshared_at == self.now:
            return False
        if self._tick * self._settings.period - self.now <= RESHARE_GAP:
            return False
        return not all(resource.startswith(EXTERNAL) for resource in runner.current.step.levels_at(0))

    def _end_of_the_middle(self, runner: StepRunner) -> int:
        """The step's own tick up to which nothing needs judging, or 0. Its beginning and its end give the verdict."""
        step, check, period = runner.current.step, runner.current.check, self._settings.period
        ending = max(3 * period, 2 * CPU_WINDOW, 2 * USUAL_LAG if step.expect else 0)
        until = check.expectation.watches_until - check.start if check.expectation else math.inf
        last = math.floor((min(step.duration, until) - ending) / period)
        if last - (self.now - check.start) / period < _LEAST_TICKS_TO_HURRY or step.per_replica or self.state.replacing:
            return 0
        waits = check.expectation and not check.expectation.is_only_watching
        return last if check.delivery.is_steady and not waits else 0

    def _hurry(self, runner: StepRunner, last: int) -> None:
        check, period, cluster = runner.current.check, self._settings.period, self._cluster
        origin = round(check.start / period)
        self._fast_forward = FastForward(cluster, self._pod, runner.current.step, origin, period, self._tell)
        watched = check.expectation

        def must_stop(now: float) -> object:
            return self._interrupted() or (watched and not watched.is_only_watching)

        cluster.workload.hurried = True
        self.now, tick = self._fast_forward.run(self.now, self._tick - origin, last, must_stop)
        self._tick, self._fast_forward, cluster.workload.hurried = origin + tick, None, False
        self._recent = ()
        self._joined_at = self._tick * period
        self._replicas = cluster.pods.ready

    @property
    def work(self) -> float:
        """Done so far, in ticks that are judged."""
        return self._ticks_judged + self._cluster.loops_run / 5 + 10

    def _only_repeats(self, runner: StepRunner) -> bool:
        check, settled = runner.current.check, self.now - self._settings.period - CPU_WINDOW
        return (
            self._cluster.workload.changed_at < settled
            and runner.current.step.is_level_from(settled - check.start)
            and check.delivery.arriving
        )

    def _send(self, load: Load, previous: Round | None, *, reshared: bool = False) -> Round:
        now, replicas = self.now, self._cluster.pods.ready
        this_round = Round(self._round, self._tick - 1, now, load, replicas)
        self._ticks_judged += 1
        self._reshared_at = now if reshared else self._reshared_at
        self._cluster.workload.hold(now, load)
        self._emit(
            TickSent(
                t=now,
                round=this_round.number,
                tick=this_round.tick,
                due=now,
                replicas=replicas,
                levels=load.totals(replicas),
                off_grid=reshared,
                reshared=reshared,
                container=load.container,
            )
        )
        if self._detailed:
            own, external = load.divide()
            names = self._names(load) if own.levels else []
            self._report_requests(names + [STORE_NAME] * (bool(external.levels) or STORE_NAME in self._linked))
        if previous:
            self._close(previous)
        recent = self._recent
        while len(recent) > 1 and recent[1].sent < now - CPU_WINDOW:
            recent = recent[1:]
        self._recent = (*recent, this_round)
        self._joined_at = now if replicas > self._replicas else self._joined_at
        self._sent_to, self._replicas, self._killed = self._linked, replicas, 0
        pods = self._cluster.pods
        self._sent_sizes = pods.sizes(ready=True) if self._cluster.workload.has_sizes else {pods.admitted: replicas}
        self._round += 1
        return this_round

    def _names(self, load: Load) -> list[str]:
        suffix = "" if self._pod.find(load.container) is self._pod.default else f"/{load.container}"
        return [f"pod-{number}{suffix}" for number in self._cluster.pods.numbers()]

    def _report_requests(self, receivers: list[str]) -> None:
        for name in dict.fromkeys(receivers + self._linked):
            self._emit(RequestEnded(t=self.now, round=self._round, replica=name, sent=self.now))
        self._linked = receivers

    def _close(self, sent: Round) -> None:
        """End the interval that `sent` began. It takes in any ticks that were skipped."""
        container = self._pod.find(sent.load.container)
        assert container
        limits = tuple((tuple(size.limits[container.name].items()), count) for size, count in self._sent_sizes.items())
        shares = sent.load.per_replica, limits, tuple(container.baseline.items()), self._settings
        for resource, level in sent.load.levels.items():
            # A real server's CPU is a mean over a window, which may reach back into earlier rounds.
            window = self._cpu_window() if resource == CPU else [sent]
            names = [STORE_NAME] if resource.startswith(EXTERNAL) else self._sent_to
            level = self._mean_cpu(window) if len(window) > 1 else level
            too_soon = resource == CPU and self.now - CPU_WINDOW + TIME_ROUNDING < self._joined_at
            total, each = foreseen_findings(resource, level, *shares, too_soon=too_soon, killed=self._killed)
            named = list(zip(names, each, strict=False)) if self._detailed else []
            self._judge.publish(self.now, sent, self.now, total, named, window[0].number)

    def _cpu_window(self) -> Sequence[Round]:
        old_enough = sum(each.sent <= self.now - CPU_WINDOW + TIME_ROUNDING for each in self._recent)
        return self._recent[max(old_enough - 1, 0) :]

    def _mean_cpu(self, window: Sequence[Round]) -> int:
        times = [*(each.sent for each in window), self.now]
        used = sum(each.load.cpu * (end - start) for each, (start, end) in zip(window, pairwise(times), strict=True))
        return round(used / (self.now - times[0])) if self.now > times[0] else window[-1].load.cpu

    def pods_changed(self, now: float, numbers: range, change: str) -> None:
        self._killed += len(numbers) * (change == "oom_killed")
        is_told = self._tells_each_pod or change in _SCORED
        # The judging of start-up needs to know when the newest pod came.
        for number in numbers if is_told else numbers[-1:] if self._pod.default.startup else ():
            self._emit(ReplicaChanged(t=now, replica=f"pod-{number}", change=change))

    def sized(self, now: float, batch: Batch) -> None:
        pod = batch.size.pod
        for number in batch.numbers if self._has_vpa and self._tells_each_pod else ():
            for name, container in (("", pod.default), *((each.name, each) for each in pod.containers)):
                self._emit(
                    RequestsChanged(t=now, replica=f"pod-{number}", container=name, requests={**container.requests})
                )
        self._describe_if_resized(now)

    def _describe_if_resized(self, now: float) -> None:
        if self._has_vpa and self._runner and self._cluster.workload.mean_pod is not self._described:
            self._describe_pods(now, self._runner.current.step.container)

    def _describe_pods(self, now: float, container: str) -> None:
        self._described = self._cluster.workload.mean_pod
        self._emit(self._scenario.describe_pod(now, self._described, container, has_vpa=self._has_vpa))

    def scale_changed(self, now: float, desired: int, ready: int) -> None:
        if not self._listener and desired != (self.counts[-1][1] if self.counts else None):
            self.counts.append((now, desired))
        self._emit(ScaleChanged(t=now, desired=desired, ready=ready))
        self._describe_if_resized(now)

    def replaced(self, now: float) -> None:
        self._emit(ReplacementChanged(t=now, under_way=False))

    def note(self, event: Event) -> None:
        self._emit(event)

    def _emit(self, event: Event) -> None:
        if self._fast_forward:
            self._fast_forward.tell(event.t)
        self._tell(event)
        if type(event) is StepStarted and self._runner:
            step = self._runner.steps[event.step]
            if not event.step or step.container != self._runner.steps[event.step - 1].container:
                self._describe_pods(event.t, step.container)

    def scores(self) -> Scores:
        return self._keeper.scores()

    def longest_overload(self) -> Overload | None:
        return next(iter(self._keeper.overloads()), None)

    def _tell(self, event: Event) -> None:
        self._keeper(event)
        if not self.first_part and event.t >= self.split_at:
            self.first_part = self.scores()
        if self.budget:
            self.budget(event)
        if self._listener:
            self._listener(event)
        if type(event) is ReplacementChanged and event.under_way:
            self._replacement = event
        self.state(event)
        if self._runner:
            self._runner(event)
