"""The library's front door."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import ExitStack
from types import TracebackType
from typing import Literal, Self
from weakref import WeakSet

from ._delivery.ledger import ALLOWANCES, Ledger
from ._engine import Engine
from ._errors import ConfigError, DeliveryError
from ._events import Event, TargetChanged
from ._load import CPU, MEMORY, METRIC, Load
from ._platforms.targets import Target, choose_platform
from ._scenario.runner import run_ended
from ._settings import DEFAULT_PERIOD, DEFAULT_TOLERANCE, Protocol, Settings
from ._stream import Stream
from ._units import (
    Duration,
    format_duration,
    parse_cpu,
    parse_duration,
    parse_memory,
    parse_metric_name,
    parse_metric_value,
    parse_period,
    parse_tolerance,
)
from ._views.log import log_event
from ._views.subscription import Subscription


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
    ) -> None:
        if isinstance(allow, str) or not set(allow) <= set(ALLOWANCES):
            raise ConfigError(f"allow={allow!r} is not valid: give a list with 'saturation', 'oom' or both")
        self._settings = Settings(parse_period(period), protocol, parse_tolerance(tolerance), allow_unverified)
        self._platform = choose_platform(target, replicas=replicas)
        self._per_replica = per_replica
        self._allow = frozenset(allow)
        self._levels: dict[str, float] = {}
        self._paused = False
        self._state: Literal["new", "entered", "left"] = "new"
        self._ledger = Ledger(self._settings, allow=self._allow)
        self._subscriptions: WeakSet[Subscription] = WeakSet()
        self._stream = Stream(self._ledger, log_event, self._publish)
        self._engine = Engine(self._platform, self._settings, self._stream, self._load_at)
        self._first_round_of_target = 0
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
        try:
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
            shortfall = self._ledger.shortfall()
            if shortfall and error is None:
                raise shortfall
            if shortfall and error and not isinstance(error, DeliveryError):
                error.add_note(f"The load had not arrived, which may be why: {shortfall}")
            if error is None and (doubt := self._ledger.doubt()):
                self._stream.notice(str(doubt), warning=True)
        except BaseException as own_error:
            error = own_error
            raise
        finally:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        self._state = "left"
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

    def pause(self, *, now: bool = False) -> None:
        """Send zero load from the next tick on. Targets are kept, and can still be changed."""
        self._change(self._levels, True, now)

    def resume(self, *, now: bool = False) -> None:
        """Send the targets again from the next tick on."""
        self._change(self._levels, False, now)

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
        ledger = self._new_ledger()
        with self._stream.listening(ledger):
            deadline = self._stream.clock.now() + seconds
            await self._stream.wait_until(lambda: ledger.arriving or ledger.unverified(), deadline)
        if ledger.arriving and not ledger.unverified():
            return
        if unverified := ledger.unverified():
            raise unverified
        waited = f"the load did not arrive within {format_duration(seconds)}"
        if problem := ledger.current_problem():
            raise DeliveryError(f"{waited}: {problem}", problem.cause)
        period = format_duration(self._settings.period)
        raise DeliveryError(
            f"{waited}: no interval could be judged yet. A new target takes up to two periods of {period} to be "
            "sent and measured, and memory needs time to settle: wait longer",
            "unjudged",
        )

    def _new_ledger(self) -> Ledger:
        return Ledger(self._settings, self._first_round_of_target, self._allow)

    def _set(self, resource: str, level: float, now: bool) -> None:
        self._change({**self._levels, resource: level}, self._paused, now)

    def _change(self, levels: dict[str, float], paused: bool, now: bool) -> None:
        self._require_not_left()
        if now and self._settings.protocol == "upstream":
            raise ConfigError("now=True needs leases, since upstream's requests add up: wait for the next tick")
        changed = (levels, paused) != (self._levels, self._paused)
        self._levels, self._paused = levels, paused
        if not self._engine.running:
            return
        if changed:
            self._first_round_of_target = self._engine.dispatcher.next_round
            self._stream.emit(TargetChanged(t=self._stream.clock.now(), levels=levels, paused=paused))
        if now:
            self._engine.dispatcher.send_off_grid(self._target())

    def _target(self) -> Load:
        load = Load(self._levels or {CPU: 0}, self._per_replica, allow_oom="oom" in self._allow)
        return load.zeroed() if self._paused else load

    def _load_at(self, due: float, round_number: int) -> Load:
        return self._target()

    def _publish(self, event: Event) -> None:
        if self._subscriptions:
            for subscription in self._subscriptions:
                subscription(event)

    def _require_not_left(self) -> None:
        if self._state == "left":
            raise ConfigError("this ResourceConsumer has been left, so it sends no load: use it inside its block")

    def _require_running(self) -> None:
        if self._engine.failure:
            raise self._engine.failure
        if not self._engine.running:
            raise ConfigError("this ResourceConsumer is not running: use it inside `async with`")


def _as_quantity(amount: object, resource: str, likely_unit: str) -> object:
    if isinstance(amount, int | float) and amount != 0:
        raise ConfigError(f"{resource} {amount!r} has no unit: write a string, such as '{amount}{likely_unit}'")
    return amount
