"""The library's front door."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias
from weakref import WeakSet

from .._core.events import Event, StepEnded, TargetChanged
from .._core.load import CPU, EXTERNAL, MEMORY, METRIC, Load, label
from .._core.settings import DEFAULT_PERIOD, DEFAULT_TOLERANCE, Protocol
from .._core.units import (
    Duration,
    parse_count,
    parse_cpu,
    parse_duration,
    parse_external_name,
    parse_memory,
    parse_metric_name,
    parse_metric_value,
    parse_rate,
)
from .._errors import ConfigError, DeliveryError
from .._helm.chart import with_charts_rendered
from .._judging.platform_state import PlatformState
from .._platforms.options import Target
from .._run.options import RunOptions
from .._run.session import Session
from .._runtime.tasks import running_loop
from .._scenario.expectation import DEFAULT_WITHIN, Expectation, parse_range
from .._scenario.manifest_paths import Paths
from .._scenario.reader import ScenarioSource, read_scenario, read_setup
from .._scenario.shapes import Line
from .._scenario.steps import Step
from .._views.log import log_event
from .._views.outputs import FilePath, Outputs
from .._views.text import describe_milestones
from .arguments import Allowance, as_quantity, check_allow
from .detached_block import DetachedBlock
from .queue_feed import QueueFeed
from .replicas_seen import CountLog, ReplicasSeen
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
        allow: "saturation" accepts load held at a limit; "oom" lets memory pass the limit and be killed for it;
            "other_load" lets the waits decide although other drivers or processes add to the load.
        allow_unverified: whether waits accept load that cannot be measured.
        record: a file for the run's events, from which `resource-consumer report` makes a report.
        kube_context: the context of a Kubernetes target. By default, the current one.
        image, workload, hpa: what the target "k8s" deploys. The last two are written as in a scenario.
        manifests: files or folders that supply those two. `workload` may then be the name of one of theirs.
        namespace: an existing one for the target "k8s" to work in.
        inject: add a server to the pods of a k8s:// target, as an ephemeral container of `image`.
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
        allow: Collection[Allowance] = (),
        allow_unverified: bool = False,
        record: FilePath | None = None,
        kube_context: str | None = None,
        image: str | None = None,
        install_metrics_api: bool = False,
        workload: Mapping[str, Any] | str | None = None,
        hpa: Mapping[str, Any] | FilePath | None = None,
        manifests: Paths | None = None,
        namespace: str | None = None,
        inject: bool = False,
    ) -> None:
        check_allow(allow)
        if not isinstance(metrics, Mapping | None):
            raise ConfigError(f"metrics={metrics!r} is not a mapping: write it as {{'QPS': 30}}")
        options = RunOptions(
            target=target,
            replicas=replicas,
            kube_context=kube_context,
            namespace=namespace,
            inject=inject,
            image=image,
            install_metrics_api=install_metrics_api,
            period=period,
            protocol=protocol,
            tolerance=tolerance,
            allow_unverified=allow_unverified,
            outputs=Outputs(record),
        )
        scenario = read_setup(workload, hpa, with_charts_rendered(manifests))
        self._settings = options.settings(scenario)
        self._accounts = TargetAccounts(self._settings, frozenset(allow), per_replica=per_replica)
        self._subscriptions: WeakSet[Subscription] = WeakSet()
        self._session = Session(scenario, options, self._accounts, log_event, self._publish)
        self._platform, self._stream, self._load = self._session.platform, self._session.stream, self._session.load
        self._wanted = Load({}, per_replica, allow_oom="oom" in allow)
        self._paused = False
        self._queue = QueueFeed(self._session)
        self._absent: frozenset[str] = frozenset()
        self._state: Literal["new", "entered", "left"] = "new"
        if cpu is not None:
            self.consume_cpu(cpu)
        if memory is not None:
            self.consume_memory(memory)
        for name, value in (metrics or {}).items():
            self.consume_custom_metric(name, value)

    async def __aenter__(self) -> Self:
        await self._open_block().enter()
        self._block.bind_caller()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._block.leave(error)

    def _open_block(self) -> DetachedBlock:
        if self._state != "new":
            raise ConfigError("a ResourceConsumer can be entered only once: make a new one")
        self._state, self._block = "entered", DetachedBlock(self._keep_load())
        return self._block

    @asynccontextmanager
    async def _keep_load(self) -> AsyncIterator[None]:
        whole = self._accounts.whole
        with self._session.recording(self._platform.description, self._stream.clock.now):
            try:
                async with self._load.sending(self._load_at, self._prepare):
                    yield
            except BaseException as error:
                if not isinstance(error, DeliveryError) and (shortfall := whole.shortfall()):
                    error.add_note(f"The load had not arrived, which may be why: {shortfall}")
                raise
            finally:
                self._state = "left"
                self._stream.close(self._load.failure or ConfigError("the ResourceConsumer was left during this wait"))
            if shortfall := whole.shortfall():
                raise shortfall
            for warning in filter(None, [whole.doubt() or self._accounts.of_target.doubt(), *whole.warnings()]):
                self._stream.notice(str(warning), warning=True)

    def _prepare(self) -> None:
        self._queue.fit(self._as_step(self._wanted))
        self._platform.check_external([*self._wanted.levels, *self._queue.loads])

    @property
    def namespace(self) -> str | None:
        """The namespace of a Kubernetes workload, be it yours or a throwaway one. None for any other target."""
        return self._platform.namespace

    @property
    def workload_name(self) -> str | None:
        """The name of a Kubernetes workload. None for any other target."""
        return self._platform.workload_name

    @property
    def desired_replicas(self) -> int:
        """The count that the target is scaled to, as last seen."""
        return self._seen_state().desired

    @property
    def ready_replicas(self) -> int:
        """How many replicas are ready, as last seen."""
        return self._seen_state().ready

    @property
    def backlog(self) -> int:
        """How many items wait in the queue, as last seen."""
        self._queue.require_queue()
        queue = self._seen_state().queue
        return queue.backlog if queue else 0

    def _seen_state(self) -> PlatformState:
        if self._state == "new":
            raise ConfigError("this ResourceConsumer has not seen its target yet: use it inside its block")
        return self._session.state

    def consume_cpu(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the CPU target, such as "250m". It goes out on the next tick; `now` also sends it at once."""
        self._set(CPU, parse_cpu(as_quantity(amount, "CPU", "m")), now)

    def consume_memory(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the memory target, such as "200Mi". It goes out on the next tick; `now` also sends it at once."""
        self._set(MEMORY, parse_memory(as_quantity(amount, "memory", "Mi")), now)

    def consume_custom_metric(self, name: str, value: float, *, now: bool = False) -> None:
        """Set the target of a gauge that the replicas expose on /metrics."""
        self._set(METRIC + parse_metric_name(name), parse_metric_value(value), now)

    def set_external_metric(self, name: str, value: float | Literal["absent", "failing"], *, now: bool = False) -> None:
        """Set what the external metrics API serves in the workload's namespace. It is paced like any other load."""
        resource = EXTERNAL + parse_external_name(name)
        if self._load.running:
            self._platform.check_external([resource])
        levels = {key: level for key, level in self._wanted.levels.items() if key != resource}
        self._absent = self._absent | {resource} if value == "absent" else self._absent - {resource}
        if value != "absent":
            levels[resource] = 0 if value == "failing" else parse_metric_value(value)
        failing = self._wanted.failing | {resource} if value == "failing" else self._wanted.failing - {resource}
        self._change(replace(self._wanted, levels=levels, failing=failing), self._paused, now)

    def set_arrival_rate(self, rate: float | str) -> None:
        """Set the items that join the queue in each second, or as "6/h". Their load goes out on the ticks."""
        self._require_not_left()
        self._queue.require_queue()
        self._queue.arrival_rate = parse_rate(rate)
        self._on_the_loop(self._feed_queue)

    def enqueue(self, items: int) -> None:
        """Add that many items to the queue at once."""
        self._require_not_left()
        self._queue.require_queue()
        count = parse_count(items)
        if self._session.runner:
            raise ConfigError("a scenario is running on this ResourceConsumer: give one of its steps an `enqueue`")
        if not self._load.running:
            self._queue.items += count
        self._on_the_loop(lambda: self._feed_queue(count))

    def pause(self, *, now: bool = False) -> None:
        """Send zero load from the next tick on. Targets are kept. A queue gets no arrivals, and is worked off."""
        self._change(self._wanted, True, now)

    def resume(self, *, now: bool = False) -> None:
        """Send the targets again from the next tick on."""
        self._change(self._wanted, False, now)

    def events(self) -> AsyncIterator[Event]:
        """Every event from this call on. The iteration ends when the block is left."""
        return self._subscribe()

    async def wait_for_delivery(self, *, within: Duration | None = None) -> None:
        """Wait until the replicas have measured the current targets over one whole interval.

        Raises:
            DeliveryError: with the cause, if they have not `within` this time. The default is four periods
                and 30s, and longer while memory fills.
        """
        self._require_running()
        await self._accounts.wait_for_delivery(self._stream, None if within is None else parse_duration(within))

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
        settled: bool | None = None,
    ) -> ReplicasSeen:
        """Wait for a count, a `range` or (LOW, HIGH) of replicas, and return what was seen and when.

        The keywords are those of a scenario's `expect`, but the count need not stay unless `settled` is true.

        Raises:
            ExpectationError: if the load arrived and the autoscaler did something else.
            DeliveryError: if the load did not arrive or other evidence is missing, whatever the autoscaler did.
        """
        return await self._expect(
            Expectation(
                parse_range(count),
                tuple(map(parse_count, path)),
                None if never_above is None else parse_count(never_above),
                None if never_below is None else parse_count(never_below),
                within=parse_duration(within),
                not_before=parse_duration(not_before),
                hold=parse_duration(hold),
                ready=ready,
                settled=bool(settled),
                bounds_must_stay=settled is not False,
            )
        )

    async def hold_replicas(self, count: Counts, *, duration: Duration) -> ReplicasSeen:
        """Check that the desired count is `count` now and for all of `duration`. Raises as `wait_for_replicas`."""
        counts = parse_range(count)
        hold = parse_duration(duration)
        return await self._expect(Expectation(never_below=counts.low, never_above=counts.high, hold=hold))

    async def wait_for_backlog(
        self, at_most: int = 0, *, within: Duration = DEFAULT_WITHIN, hold: Duration = 0
    ) -> ReplicasSeen:
        """Wait until at most that many items wait, and the pods keep up with the arrivals. Raises as the above."""
        self._queue.require_queue()
        most = parse_count(at_most)
        return await self._expect(Expectation(backlog=most, within=parse_duration(within), hold=parse_duration(hold)))

    async def run_scenario(self, scenario: ScenarioSource) -> list[StepEnded]:
        """Run a scenario's steps on these replicas from the next tick on, then go back to the targets.

        Returns and raises as the function `run_scenario`, which can also start the scenario's workload.
        """
        self._require_running()
        read = read_scenario(scenario)
        if read.period not in (None, self._settings.period):
            raise ConfigError(f"the scenario has a period of its own: pass period={read.period} to ResourceConsumer")
        try:
            return await self._session.run_steps(read)
        finally:
            self._accounts.turn_to(self._load.dispatcher.next_round)

    async def _expect(self, expectation: Expectation) -> ReplicasSeen:
        self._require_running()
        if self._session.runner:
            raise ConfigError("a scenario is running on this ResourceConsumer, with a load of its own: wait for it")
        account = self._accounts.of_target
        step = replace(self._as_step(self._wanted.zeroed() if self._paused else self._wanted), expect=expectation)
        counts = CountLog(self._session.state, self._stream.clock.now())
        with self._stream.listening(counts, details=False):
            verdict, reached_at = await self._session.expect(self._queue.added_to(step), account.first_round)
        if verdict.milestones:
            self._stream.notice(describe_milestones(verdict.milestones | account.milestones))
        verdict.raise_unless_passed()
        for warning in verdict.warnings:
            self._stream.notice(warning, warning=True)
        return counts.seen_at(reached_at)

    def _as_step(self, load: Load) -> Step:
        shapes = {resource: Line(level, level) for resource, level in load.levels.items()}
        allow = frozenset(self._accounts.of_target.allow)
        return Step("", shapes, 0, load.per_replica, allow, failing=load.failing, absent=self._absent)

    def _set(self, resource: str, level: float, now: bool) -> None:
        self._change(replace(self._wanted, levels={**self._wanted.levels, resource: level}), self._paused, now)

    def _change(self, wanted: Load, paused: bool, now: bool) -> None:
        self._require_not_left()
        if now and self._settings.protocol == "upstream":
            raise ConfigError("now=True needs leases, since upstream's requests add up: wait for the next tick")
        if paused != self._paused and self._session.runner:
            raise ConfigError("a running scenario cannot be paused or resumed: give it a step with no load instead")
        if both := wanted.levels.keys() & self._queue.loads:
            raise ConfigError(f"{label(min(both))} follows from the queue: change the arrival rate, or enqueue")
        changed, self._wanted, self._paused = (wanted, paused) != (self._wanted, self._paused), wanted, paused
        self._on_the_loop(lambda: self._announce(changed, now))

    def _on_the_loop(self, act: Callable[[], None]) -> None:
        """Before the first tick there is nothing to do: that takes what has been set."""
        if self._load.running and running_loop() is self._block.loop:
            act()
        elif self._load.running:
            self._block.loop.call_soon_threadsafe(act)

    def _announce(self, changed: bool, now: bool) -> None:
        if changed and self._load.running:
            self._feed_queue()  # a pause stops the arrivals
            self._accounts.turn_to(self._load.dispatcher.next_round)
            levels = dict(self._wanted.levels)
            self._stream.emit(TargetChanged(t=self._stream.clock.now(), levels=levels, paused=self._paused))
        if now and self._load.running and not self._session.runner:
            self._load.dispatcher.send_off_grid(self._target())

    def _target(self) -> Load:
        load = self._load.queue.added_to(self._wanted.zeroed() if self._paused else self._wanted)
        return load if load.levels else replace(load, levels={CPU: 0})

    def _feed_queue(self, items: int = 0) -> None:
        self._queue.items += items
        if not self._session.runner:
            self._queue.feed(self._stream.clock.now(), is_paused=self._paused)

    def _load_at(self, due: float, round_number: int) -> Load:
        if self._session.runner and (load := self._session.runner.load_at(due, round_number)):
            self._accounts.leave_out(round_number)
            return load
        self._queue.feed(due, is_paused=self._paused)
        return self._target()

    def _subscribe(self) -> Subscription:
        self._require_not_left()
        subscription = Subscription()
        self._subscriptions.add(subscription)
        return subscription

    def _publish(self, event: Event) -> None:
        for subscription in self._subscriptions:
            subscription(event)

    def _require_not_left(self) -> None:
        if self._load.failure:
            raise self._load.failure
        if self._state == "left":
            raise ConfigError("this ResourceConsumer has been left, so it sends no load: use it inside its block")

    def _require_running(self) -> None:
        if self._load.failure:
            raise self._load.failure
        if not self._load.running:
            raise ConfigError("this ResourceConsumer is not running: use it inside its block")
        if running_loop() is not self._block.loop:
            raise ConfigError(
                "this ResourceConsumer runs on another event loop: use it where it was entered. "
                "Under pytest-asyncio, give the test and the fixture the same loop_scope"
            )
