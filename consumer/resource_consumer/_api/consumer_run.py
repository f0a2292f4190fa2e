"""The run behind a `ResourceConsumer`: it keeps the targets, gives each tick its load, and carries out the waits."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Literal
from weakref import WeakSet

from .._core.events import Event, StepEnded, TargetChanged
from .._core.load import CPU, Load, label
from .._core.units import parse_metric_value
from .._errors import ConfigError, DeliveryError
from .._judging.platform_state import PlatformState
from .._run.options import RunOptions
from .._run.session import Session
from .._runtime.tasks import running_loop
from .._scenario.expectation import Expectation
from .._scenario.scenario import Scenario
from .._scenario.shapes import Line
from .._scenario.steps import Step
from .._views.log import log_event
from .._views.text import describe_milestones
from .delivery_checks import DeliveryChecks
from .detached_block import DetachedBlock
from .queue_feed import QueueFeed
from .replicas_seen import CountLog, ReplicasSeen
from .subscription import Subscription


class ConsumerRun:
    """Its setters may be called from any thread, and before the block is entered."""

    block: DetachedBlock

    def __init__(self, scenario: Scenario, options: RunOptions, allow: Collection[str], *, per_replica: bool) -> None:
        self.phase: Literal["new", "entered", "left"] = "new"
        self.settings = options.settings(scenario)
        self.delivery = DeliveryChecks(self.settings, frozenset(allow), per_replica=per_replica)
        self._subscriptions: WeakSet[Subscription] = WeakSet()
        self._session = Session(scenario, options, self.delivery, log_event, self._publish)
        self.platform = self._session.platform
        self.stream = self._session.stream
        self.load = self._session.load
        self.queue = QueueFeed(self._session)
        self._targets = Load({}, per_replica, allow_oom="oom" in allow)
        self._paused = False
        self._absent: frozenset[str] = frozenset()

    def open_block(self) -> DetachedBlock:
        """Make the block that keeps the load, for the caller to enter."""
        if self.phase != "new":
            raise ConfigError("a ResourceConsumer can be entered only once: make a new one")
        self.block = DetachedBlock(self._keep_load())
        self.phase = "entered"
        return self.block

    @asynccontextmanager
    async def _keep_load(self) -> AsyncIterator[None]:
        whole = self.delivery.whole
        with self._session.recording(self.platform.description, self.stream.clock.now):
            try:
                async with self.load.sending(self._load_at, self._prepare):
                    yield
            except BaseException as error:
                shortfall = None if isinstance(error, DeliveryError) else whole.shortfall()
                if shortfall:
                    error.add_note(f"The load had not arrived, which may be why: {shortfall}")
                raise
            finally:
                self.phase = "left"
                self.stream.close(self.load.failure or ConfigError("the ResourceConsumer was left during this wait"))
            if shortfall := whole.shortfall():
                raise shortfall
            if doubt := whole.doubt() or self.delivery.of_target.doubt():
                self.stream.notice(str(doubt), warning=True)
            for warning in whole.warnings():
                self.stream.notice(warning, warning=True)

    def _prepare(self) -> None:
        self.queue.fit(self._as_step(self._targets))
        self.platform.check_external([*self._targets.levels, *self.queue.loads])

    @property
    def seen(self) -> PlatformState:
        if self.phase == "new":
            raise ConfigError("this ResourceConsumer has not seen its target yet: use it inside its block")
        return self._session.state

    def set_level(self, resource: str, level: float, *, now: bool) -> None:
        levels = {**self._targets.levels, resource: level}
        self._change(replace(self._targets, levels=levels), paused=self._paused, now=now)

    def set_external(self, resource: str, value: float | Literal["absent", "failing"], *, now: bool) -> None:
        if self.load.running:
            self.platform.check_external([resource])
        levels = {key: level for key, level in self._targets.levels.items() if key != resource}
        failing = self._targets.failing - {resource}
        self._absent = self._absent | {resource} if value == "absent" else self._absent - {resource}
        if value == "failing":
            levels[resource] = 0
            failing |= {resource}
        elif value != "absent":
            levels[resource] = parse_metric_value(value)
        self._change(replace(self._targets, levels=levels, failing=failing), paused=self._paused, now=now)

    def set_paused(self, paused: bool, *, now: bool) -> None:
        self._change(self._targets, paused=paused, now=now)

    def set_arrival_rate(self, rate: float) -> None:
        self.queue.arrival_rate = rate
        self._on_the_loop(self._feed_queue)

    def enqueue(self, items: int) -> None:
        if self._session.runner:
            raise ConfigError("a scenario is running on this ResourceConsumer: give one of its steps an `enqueue`")
        if not self.load.running:
            self.queue.items += items
        self._on_the_loop(lambda: self._feed_queue(items))

    def _change(self, targets: Load, *, paused: bool, now: bool) -> None:
        self.require_not_left()
        if now and self.settings.protocol == "upstream":
            raise ConfigError("now=True needs leases, since upstream's requests add up: wait for the next tick")
        if paused != self._paused and self._session.runner:
            raise ConfigError("a running scenario cannot be paused or resumed: give it a step with no load instead")
        if both := targets.levels.keys() & self.queue.loads:
            raise ConfigError(f"{label(min(both))} follows from the queue: change the arrival rate, or enqueue")
        changed = targets != self._targets or paused != self._paused
        self._targets = targets
        self._paused = paused
        self._on_the_loop(lambda: self._announce(changed=changed, now=now))

    def _on_the_loop(self, act: Callable[[], None]) -> None:
        """Call `act` on the load's event loop."""
        if not self.load.running:
            return  # the first tick takes whatever has been set by then
        if running_loop() is self.block.loop:
            act()
        else:
            self.block.loop.call_soon_threadsafe(act)

    def _announce(self, *, changed: bool, now: bool) -> None:
        if changed and self.load.running:
            self._feed_queue()  # a pause stops the arrivals
            self.delivery.begin_target(self.load.dispatcher.next_round)
            levels = dict(self._targets.levels)
            self.stream.emit(TargetChanged(t=self.stream.clock.now(), levels=levels, paused=self._paused))
        if now and self.load.running and not self._session.runner:
            self.load.dispatcher.send_off_grid(self._load_to_send())

    def _feed_queue(self, items: int = 0) -> None:
        self.queue.items += items
        if not self._session.runner:
            self.queue.feed(self.stream.clock.now(), is_paused=self._paused)

    @property
    def _targets_in_force(self) -> Load:
        return self._targets.zeroed() if self._paused else self._targets

    def _load_to_send(self) -> Load:
        load = self.load.queue.added_to(self._targets_in_force)
        return load if load.levels else replace(load, levels={CPU: 0})

    def _load_at(self, due: float, round_number: int) -> Load:
        runner = self._session.runner
        load = runner.load_at(due, round_number) if runner else None
        if load:
            self.delivery.leave_out(round_number)
            return load
        self.queue.feed(due, is_paused=self._paused)
        return self._load_to_send()

    async def run_steps(self, scenario: Scenario) -> list[StepEnded]:
        if scenario.period not in (None, self.settings.period):
            fix = f"pass period={scenario.period} to ResourceConsumer"
            raise ConfigError(f"the scenario has a period of its own: {fix}")
        try:
            return await self._session.run_steps(scenario)
        finally:
            self.delivery.begin_target(self.load.dispatcher.next_round)

    async def expect(self, expectation: Expectation) -> ReplicasSeen:
        self.require_running()
        if self._session.runner:
            raise ConfigError("a scenario is running on this ResourceConsumer, with a load of its own: wait for it")
        delivery = self.delivery.of_target
        step = replace(self._as_step(self._targets_in_force), expect=expectation)
        counts = CountLog(self._session.state, self.stream.clock.now())
        with self.stream.listening(counts, details=False):
            verdict, reached_at = await self._session.expect(self.queue.added_to(step), delivery.first_round)
        if verdict.milestones:
            self.stream.notice(describe_milestones(verdict.milestones | delivery.milestones))
        verdict.raise_unless_passed()
        for warning in verdict.warnings:
            self.stream.notice(warning, warning=True)
        return counts.seen_at(reached_at)

    def _as_step(self, load: Load) -> Step:
        shapes = {resource: Line(level, level) for resource, level in load.levels.items()}
        allow = frozenset(self.delivery.of_target.allow)
        return Step("", shapes, 0, load.per_replica, allow, failing=load.failing, absent=self._absent)

    def subscribe(self) -> Subscription:
        self.require_not_left()
        subscription = Subscription()
        self._subscriptions.add(subscription)
        return subscription

    def _publish(self, event: Event) -> None:
        for subscription in self._subscriptions:
            subscription(event)

    def require_not_left(self) -> None:
        if self.load.failure:
            raise self.load.failure
        if self.phase == "left":
            raise ConfigError("this ResourceConsumer has been left, so it sends no load: use it inside its block")

    def require_running(self) -> None:
        if self.load.failure:
            raise self.load.failure
        if not self.load.running:
            raise ConfigError("this ResourceConsumer is not running: use it inside its block")
        if running_loop() is not self.block.loop:
            raise ConfigError(
                "this ResourceConsumer runs on another event loop: use it where it was entered. "
                "Under pytest-asyncio, give the test and the fixture the same loop_scope"
            )
