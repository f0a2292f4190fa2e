"""The library's main class: its documented methods, and the parsing of their arguments."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias

from .._core.events import Event, StepEnded
from .._core.load import CPU, EXTERNAL, MEMORY, METRIC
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
from .._errors import ConfigError
from .._helm.chart import with_charts_rendered
from .._platforms.options import Target
from .._run.options import RunOptions
from .._scenario.expectation import DEFAULT_WITHIN, Expectation, parse_range
from .._scenario.manifest_paths import Paths
from .._scenario.reader import ScenarioSource, read_scenario, read_setup
from .._views.outputs import FilePath, Outputs
from .arguments import Allowance, as_quantity, check_allow
from .consumer_run import ConsumerRun
from .replicas_seen import ReplicasSeen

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
        self._run = ConsumerRun(scenario, options, allow, per_replica=per_replica)
        self._platform = self._run.platform
        if cpu is not None:
            self.consume_cpu(cpu)
        if memory is not None:
            self.consume_memory(memory)
        for name, value in (metrics or {}).items():
            self.consume_custom_metric(name, value)

    async def __aenter__(self) -> Self:
        block = self._run.open_block()
        await block.enter()
        block.bind_caller()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._run.block.leave(error)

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
        return self._run.seen.desired

    @property
    def ready_replicas(self) -> int:
        """How many replicas are ready, as last seen."""
        return self._run.seen.ready

    @property
    def backlog(self) -> int:
        """How many items wait in the queue, as last seen."""
        self._run.queue.require_queue()
        queue = self._run.seen.queue
        return queue.backlog if queue else 0

    def consume_cpu(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the CPU target, such as "250m". It goes out on the next tick; `now` also sends it at once."""
        self._run.set_level(CPU, parse_cpu(as_quantity(amount, "CPU", "m")), now=now)

    def consume_memory(self, amount: str | Literal[0], *, now: bool = False) -> None:
        """Set the memory target, such as "200Mi". It goes out on the next tick; `now` also sends it at once."""
        self._run.set_level(MEMORY, parse_memory(as_quantity(amount, "memory", "Mi")), now=now)

    def consume_custom_metric(self, name: str, value: float, *, now: bool = False) -> None:
        """Set the target of a gauge that the replicas expose on /metrics."""
        self._run.set_level(METRIC + parse_metric_name(name), parse_metric_value(value), now=now)

    def set_external_metric(self, name: str, value: float | Literal["absent", "failing"], *, now: bool = False) -> None:
        """Set what the external metrics API serves in the workload's namespace. It is paced like any other load."""
        self._run.set_external(EXTERNAL + parse_external_name(name), value, now=now)

    def set_arrival_rate(self, rate: float | str) -> None:
        """Set the items that join the queue in each second, or as "6/h". Their load goes out on the ticks."""
        self._run.require_not_left()
        self._run.queue.require_queue()
        self._run.set_arrival_rate(parse_rate(rate))

    def enqueue(self, items: int) -> None:
        """Add that many items to the queue at once."""
        self._run.require_not_left()
        self._run.queue.require_queue()
        self._run.enqueue(parse_count(items))

    def pause(self, *, now: bool = False) -> None:
        """Send zero load from the next tick on. Targets are kept. A queue gets no arrivals, and is worked off."""
        self._run.set_paused(True, now=now)

    def resume(self, *, now: bool = False) -> None:
        """Send the targets again from the next tick on."""
        self._run.set_paused(False, now=now)

    def events(self) -> AsyncIterator[Event]:
        """Every event from this call on. The iteration ends when the block is left."""
        return self._run.subscribe()

    async def wait_for_delivery(self, *, within: Duration | None = None) -> None:
        """Wait until the replicas have measured the current targets over one whole interval.

        Raises:
            DeliveryError: with the cause, if they have not `within` this time. The default is four periods
                and 30s, and longer while memory fills.
        """
        self._run.require_running()
        seconds = None if within is None else parse_duration(within)
        await self._run.delivery.wait_for_delivery(self._run.stream, seconds)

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
        return await self._run.expect(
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
        return await self._run.expect(Expectation(never_below=counts.low, never_above=counts.high, hold=hold))

    async def wait_for_backlog(
        self, at_most: int = 0, *, within: Duration = DEFAULT_WITHIN, hold: Duration = 0
    ) -> ReplicasSeen:
        """Wait until at most that many items wait, and the pods keep up with the arrivals. Raises as the above."""
        self._run.queue.require_queue()
        expectation = Expectation(
            backlog=parse_count(at_most), within=parse_duration(within), hold=parse_duration(hold)
        )
        return await self._run.expect(expectation)

    async def run_scenario(self, scenario: ScenarioSource) -> list[StepEnded]:
        """Run a scenario's steps on these replicas from the next tick on, then go back to the targets.

        Returns and raises as the function `run_scenario`, which can also start the scenario's workload.
        """
        self._run.require_running()
        return await self._run.run_steps(read_scenario(scenario))
