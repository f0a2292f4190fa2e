"""The library's front door."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias
from weakref import WeakSet

from .._core.events import Event, StepEnded, TargetChanged
from .._core.load import CPU, EXTERNAL, MEMORY, METRIC, Load
from .._core.settings import DEFAULT_PERIOD, DEFAULT_TOLERANCE, Protocol, Settings
from .._core.units import (
    Duration,
    parse_count,
    parse_cpu,
    parse_duration,
    parse_external_name,
    parse_memory,
    parse_metric_name,
    parse_metric_value,
    parse_period,
    parse_tolerance,
)
from .._errors import ConfigError, DeliveryError
from .._judging.delivery.account import ALLOWANCES
from .._judging.expectation_check import ExpectationCheck
from .._judging.platform_state import PlatformState
from .._judging.step_check import StepCheck
from .._judging.step_runner import StepRunner
from .._platforms.setup import Setup
from .._platforms.targets import Target, choose_platform
from .._run.background_load import BackgroundLoad
from .._run.session import raise_worst, run_ended
from .._runtime.stream import Stream
from .._scenario.expectation import DEFAULT_WITHIN, Expectation, parse_range
from .._scenario.reader import ScenarioSource, read_scenario, read_setup
from .._scenario.steps import Script
from .._views.log import log_event
from .._views.outputs import FilePath, Outputs
from .._views.summary import Summary
from .._views.text import describe_milestones
from .subscription import Subscription
from .target_accounts import TargetAccounts

Counts: TypeAlias = int | range | tuple[int, int]


class ResourceConsumer:
    """Keeps a load on `target` for as long as its `async with` block lasts.

    Tick 0 goes out on entry, and tick k exactly k periods later, whatever happens in between. Leaving releases
    the load, and raises `DeliveryError` if it is known not to have arrived.

    Args:
        target: an address, several addresses or a way to find replicas. None starts local servers.
        period: the time between ticks.
        protocol: "lease", "upstream", or "auto" to find out for each replica.
        cpu, memory, metrics: the first targets. CPU and memory are Kubernetes quantities.
        per_replica: whether targets are for each replica instead of totals.
        tolerance: how far a measurement may be from its target, as 0.05 or "5%".
        replicas: how many servers to start, when the consumer starts them.
        allow: "saturation" accepts load held at a limit; "oom" lets memory pass the limit and be killed for it.
        allow_unverified: whether waits accept load that cannot be measured.
        record: a file for the run's events, from which `resource-consumer report` makes a report.
        kube_context: the context of a Kubernetes target. By default, the current one.
        image, workload, hpa: what the target "k8s" deploys. The last two are written as in a scenario.
        install_metrics_api: serve the custom and external metrics APIs from `image` while the block lasts.

    Raises:
        ConfigError: for a bad argument.
    """

    def __init__(
        self,
        target: Target = None,
        *,
        period: Duration = DEFAULT_PERIOD,
        protocol: Protocol = "auto",
        cpu: str | Literal[0] | None = None,
        memory: str | Literal[0] | None = None,
        metrics: Mapping[str, float] | None = None,
        per_replica: bool = False,
        tolerance: float | str = DEFAULT_TOLERANCE,
        replicas: int | None = None,
        allow: Collection[Literal["saturation", "oom"]] = (),
        allow_unverified: bool = False,
        record: FilePath | None = None,
        kube_context: str | None = None,
        image: str | None = None,
        install_metrics_api: bool = False,
        workload: Mapping[str, Any] | None = None,
        hpa: Mapping[str, Any] | FilePath | None = None,
    ) -> None:
        if not isinstance(allow, Collection) or isinstance(allow, str) or not set(allow) <= set(ALLOWANCES):
            raise ConfigError(f"allow={allow!r} is not valid: give a list with 'saturation', 'oom' or both")
        if not isinstance(metrics, Mapping | None):
            raise ConfigError(f"metrics={metrics!r} is not a mapping: write it as {{'QPS': 30}}")
        self._settings = Settings(parse_period(period), protocol, parse_tolerance(tolerance), allow_unverified)
        setup = Setup.of(
            read_setup(workload, hpa),
            Script([]),
            replicas=replicas,
            kube_context=kube_context,
            image=image,
            install_metrics_api=install_metrics_api,
        )
        self._platform = choose_platform(target, setup)
        self._wanted = Load({}, per_replica, allow_oom="oom" in allow)
        self._paused = False
        self._state: Literal["new", "entered", "left"] = "new"
        self._record = record
        self._director: StepRunner | None = None
        self._observations = PlatformState()
        self._books = TargetAccounts(self._settings, frozenset(allow))
        self._subscriptions: WeakSet[Subscription] = WeakSet()
        self._stream = Stream(self._observations, self._books, log_event, self._publish)
        self._engine = BackgroundLoad(
            self._platform,
            self._settings,
            self._stream,
            self._load_at,
            lambda: self._platform.check_external(self._wanted.levels),
        )
        self._resources = ExitStack()
        if cpu is not None:
            self.consume_cpu(cpu)
        if memory is not None:
            self.consume_memory(memory)
        for name, value in (metrics or {}).items():
            self.consume_custom_metric(name, value)

    async def __aenter__(self) -> Self:
        if self._state != "new":
            raise ConfigError("a ResourceConsumer can be entered only once: make a new one")
        self._state = "entered"
        self._loop = asyncio.get_running_loop()
        try:
            if self._record is not None:
                for listener in self._resources.enter_context(Outputs(self._record).open(Summary())):
                    self._resources.enter_context(self._stream.listening(listener))
            self._engine.announce()
            await self._engine.__aenter__()
        except BaseException as error:
            self._end(error)
            raise
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            await self._engine.__aexit__(kind, error, traceback)
            shortfall = self._books.whole.shortfall()
            if shortfall and error is None:
                raise shortfall
            if shortfall and error and not isinstance(error, DeliveryError):
                error.add_note(f"The load had not arrived, which may be why: {shortfall}")
            if error is None and (doubt := self._books.whole.doubt() or self._books.of_target.doubt()):
                self._stream.notice(str(doubt), warning=True)
        except BaseException as own_error:
            error = own_error
            raise
        finally:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        self._state = "left"
        self._stream.close(self._engine.failure or ConfigError("the ResourceConsumer was left during this wait"))
        with self._resources:
            self._stream.emit(run_ended(error, self._stream.clock.now()))

    def consume_cpu(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the CPU target, such as "250m". It goes out on the next tick; `now` also sends it at once."""
        self._set(CPU, parse_cpu(_as_quantity(amount, "CPU", "m")), now)

    def consume_memory(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the memory target, such as "200Mi". It goes out on the next tick; `now` also sends it at once."""
        self._set(MEMORY, parse_memory(_as_quantity(amount, "memory", "Mi")), now)

    def consume_custom_metric(self, name: str, value: float, *, now: bool = False) -> None:
        """Set the target of a gauge that the replicas expose on /metrics."""
        self._set(METRIC + parse_metric_name(name), parse_metric_value(value), now)

    def set_external_metric(self, name: str, value: float | Literal["absent", "failing"], *, now: bool = False) -> None:
        """Set what the external metrics API serves in the workload's namespace. It is paced like any other load."""
        resource = EXTERNAL + parse_external_name(name)
        if self._engine.running:
            self._platform.check_external([resource])
        levels = {key: level for key, level in self._wanted.levels.items() if key != resource}
        if value != "absent":
            levels[resource] = 0 if value == "failing" else parse_metric_value(value)
        failing = self._wanted.failing | {resource} if value == "failing" else self._wanted.failing - {resource}
        self._change(replace(self._wanted, levels=levels, failing=failing), self._paused, now)

    def pause(self, *, now: bool = False) -> None:
        """Send zero load from the next tick on. Targets are kept, and can still be changed."""
        self._change(self._wanted, True, now)

    def resume(self, *, now: bool = False) -> None:
        """Send the targets again from the next tick on."""
        self._change(self._wanted, False, now)

    def events(self) -> AsyncIterator[Event]:
        """Every event from this call on. The iteration ends when the block is left."""
        self._require_not_left()
        subscription = Subscription()
        self._subscriptions.add(subscription)
        return subscription

    async def wait_for_delivery(self, *, within: Duration | None = None) -> None:
        """Wait until the replicas have measured the current targets over one whole interval.

        Raises:
            DeliveryError: with the cause, if they have not `within` this time (by default four periods and 30s).
        """
        self._require_running()
        seconds = 4 * self._settings.period + 30 if within is None else parse_duration(within)
        await self._books.wait_for_delivery(self._stream, seconds)

    async def wait_for_replicas(
        self,
        count: Counts,
        *,
        within: Duration = DEFAULT_WITHIN,
        not_before: Duration = 0,
        hold: Duration = 0,
        never_above: int | None = None,
        never_below: int | None = None,
        path: Sequence[int] = (),
        ready: bool = True,
    ) -> None:
        """Wait for a count, a `range` or (LOW, HIGH) of replicas. The keywords are those of a scenario's `expect`.

        Raises:
            ExpectationError: if the load arrived and the autoscaler did something else.
            DeliveryError: if the load did not arrive, whatever the autoscaler did.
        """
        await self._expect(
            Expectation(
                parse_range(count),
                tuple(map(parse_count, path)),
                None if never_above is None else parse_count(never_above),
                None if never_below is None else parse_count(never_below),
                within=parse_duration(within),
                not_before=parse_duration(not_before),
                hold=parse_duration(hold),
                ready=ready,
            )
        )

    async def hold_replicas(self, count: Counts, *, duration: Duration) -> None:
        """Check that the desired count is `count` now and for all of `duration`. Raises as `wait_for_replicas`."""
        counts = parse_range(count)
        await self._expect(Expectation(never_below=counts.low, never_above=counts.high, hold=parse_duration(duration)))

    async def run_scenario(self, scenario: ScenarioSource) -> list[StepEnded]:
        """Run a scenario's steps on these replicas from the next tick on, then go back to the targets.

        Returns and raises as the function `run_scenario`, which can also start the scenario's workload.
        """
        self._require_running()
        model, script = read_scenario(scenario)
        if model.period not in (None, self._settings.period):
            raise ConfigError(f"the scenario has a period of its own: pass period={model.period} to ResourceConsumer")
        if self._director:
            raise ConfigError("a scenario is already running on this ResourceConsumer: wait for it")
        director = StepRunner(script, self._platform, self._observations, self._settings, self._stream)
        director.prepare()
        self._director = director
        try:
            with self._stream.listening(director):
                await director.wait_for_verdicts()
        finally:
            self._director = None
            self._books.turn_to(self._engine.dispatcher.next_round)
        raise_worst(director.verdicts, len(script.steps))
        return director.verdicts

    async def _expect(self, expectation: Expectation) -> None:
        self._require_running()
        now = self._stream.clock.now()
        self._platform.warn_if_unscaled([expectation], self._stream)
        period, unsent = self._settings.period, "load_sent" not in self._books.of_target.milestones
        monitor = ExpectationCheck(expectation, self._observations, now, load_due=(now // period + 1) * period * unsent)
        trial = StepCheck(now, 0, self._books.of_target, monitor, self._observations, self._settings)
        with self._stream.listening(monitor):
            await trial.wait_until_over(self._stream)
        verdict = trial.verdict(self._stream.clock.now())
        if verdict.milestones:
            self._stream.notice(describe_milestones(verdict.milestones))
        verdict.raise_unless_passed()
        if weakness := trial.weakness(self._stream.clock.now()):
            self._stream.notice(weakness, warning=True)

    def _set(self, resource: str, level: float, now: bool) -> None:
        self._change(replace(self._wanted, levels={**self._wanted.levels, resource: level}), self._paused, now)

    def _change(self, wanted: Load, paused: bool, now: bool) -> None:
        self._require_not_left()
        if now and self._settings.protocol == "upstream":
            raise ConfigError("now=True needs leases, since upstream's requests add up: wait for the next tick")
        changed = (wanted, paused) != (self._wanted, self._paused)
        for resource, level in self._wanted.levels.items():
            if paused or wanted.levels.get(resource, 0) < level:
                self._books.whole.give_up(resource)
        self._wanted, self._paused = wanted, paused
        if not self._engine.running:
            return
        if changed:
            self._books.turn_to(self._engine.dispatcher.next_round)
            self._stream.emit(TargetChanged(t=self._stream.clock.now(), levels=dict(wanted.levels), paused=paused))
        if now and not self._director:
            self._engine.dispatcher.send_off_grid(self._target())

    def _target(self) -> Load:
        load = self._wanted if self._wanted.levels else replace(self._wanted, levels={CPU: 0})
        return load.zeroed() if self._paused else load

    def _load_at(self, due: float, round_number: int) -> Load:
        if self._director and (load := self._director.load_at(due, round_number)):
            self._books.leave_out(round_number)
            return load
        return self._target()

    def _publish(self, event: Event) -> None:
        for subscription in self._subscriptions:
            subscription(event)

    def _require_not_left(self) -> None:
        if self._engine.failure:
            raise self._engine.failure
        if self._state == "left":
            raise ConfigError("this ResourceConsumer has been left, so it sends no load: use it inside its block")

    def _require_running(self) -> None:
        if self._engine.failure:
            raise self._engine.failure
        if not self._engine.running:
            raise ConfigError("this ResourceConsumer is not running: use it inside `async with`")
        if asyncio.get_running_loop() is not self._loop:
            raise ConfigError(
                "this ResourceConsumer runs on another event loop: use it where it was entered. "
                "Under pytest, run the test with anyio's plugin and not with pytest-asyncio"
            )


def _as_quantity(amount: object, resource: str, likely_unit: str) -> object:
    if isinstance(amount, int | float) and amount != 0:
        raise ConfigError(f"{resource} {amount!r} has no unit: write a string, such as '{amount}{likely_unit}'")
    return amount
