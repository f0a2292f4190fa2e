"""Turns a load into one round of concurrent requests, and hands the answers to the judge in order."""

from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from ..._core.answers import Failure, Replica
from ..._core.events import Outcome, RequestEnded, TickSent
from ..._core.load import PAGE, Load
from ..._core.settings import Settings
from ..._core.units import MIB, counted, format_duration
from ..._judging.delivery.judge import Exchange, Judge, Round
from ..._judging.platform_state import PlatformState
from ..._platforms.base import Platform
from ..._runtime.lag import LoopLag
from ..._runtime.stream import Stream
from ..._scenario.fill import holds_cpu_steady
from ..._wire.channel import Channel
from ..._workload.queue.keeper import QueueKeeper
from .overruns import Overruns

_SHORTEST_RELEASE = 2.0
_LONGEST_RELEASE = 10.0
_MAX_ROUNDS_IN_FLIGHT = 32
_RELEASES_THROUGH_BALANCER = 32


class _TimedOut(Failure):
    """Either side may have been the slow one."""


class Dispatcher:
    def __init__(
        self,
        platform: Platform,
        settings: Settings,
        stream: Stream,
        state: PlatformState,
        queue: QueueKeeper,
        tasks: TaskGroup,
    ) -> None:
        self.next_round = 0
        self._platform = platform
        self._settings = settings
        self._stream = stream
        self._tasks = tasks
        self._judge = Judge(settings, state, stream.emit)
        self._state = state
        self._queue = queue
        self._channels: dict[Replica, Channel] = {}
        self._tick = 0
        self._load = Load()
        self._shared_over: list[Replica] = []
        self._overruns = Overruns(settings.period)
        self._advice = ""  # once it has been given
        self._failed: dict[int, RequestEnded] = {}  # held until the round ends, by when a departure is known
        self._containers: set[str] = set()
        self._in_flight: set[anyio.CancelScope] = set()
        self._judged = anyio.Event()
        self._judged.set()

    def send(self, load: Load, *, tick: int, due: float, off_grid: bool = False, reshared: bool = False) -> None:
        replicas = self._platform.replicas(load.container)
        self._load = load
        self._shared_over = replicas
        follows_missed_ticks = tick > self._tick + 1
        self._tick = tick
        self._containers.add(load.container)
        this_round, channels = self._plan(load, replicas, off_grid=off_grid)
        this_round.reshared = reshared
        self._launch(this_round, channels, self._settings.patience, retry_until=(tick + 1) * self._settings.period)
        self._stream.emit(
            TickSent(
                t=this_round.sent,
                round=this_round.number,
                tick=tick,
                due=due,
                replicas=len(replicas),
                levels=load.totals(len(replicas)),
                off_grid=off_grid,
                reshared=reshared,
                container=load.container,
            )
        )
        if not off_grid:
            self._overruns.note_tick(this_round.sent)
        if follows_missed_ticks:
            self._note_behind(this_round)

    def send_off_grid(self, load: Load) -> None:
        if len(self._in_flight) < _MAX_ROUNDS_IN_FLIGHT:
            self.send(load, tick=self._tick, due=self._stream.clock.now(), off_grid=True)
        else:
            self._stream.notice("too many sends are unanswered: this target goes out on the next tick", warning=True)

    def reshare(self) -> int:
        """Send the last load again if replicas have come or gone since, and give how many it went to."""
        for_replicas, _ = self._load.divide()
        if not for_replicas.levels or len(self._in_flight) >= _MAX_ROUNDS_IN_FLIGHT:
            return 0
        replicas = self._platform.replicas(self._load.container)
        # Upstream's requests cannot be taken back, so a newcomer's share would come on top of the whole.
        if replicas == self._shared_over or self._is_additive:
            return 0
        now = self._stream.clock.now()
        self.send(self._queue.reshared(self._load, now), tick=self._tick, due=now, off_grid=True, reshared=True)
        return len(replicas)

    @property
    def _is_additive(self) -> bool:
        return any(channel.additive for channel in self._channels.values())

    async def release(self, *, is_aborted: bool) -> None:
        """Take a last reading from every replica and end its load, in one request."""
        longest = _SHORTEST_RELEASE if is_aborted else _LONGEST_RELEASE
        patience = min(max(self._settings.patience, _SHORTEST_RELEASE), longest)
        final, channels = self._plan(Load(), [], final=True)
        self._launch(final, channels, patience, retry_until=final.sent + 0.5)
        with anyio.move_on_after(patience):
            await self._judged.wait()
            # Each new connection may reach another of the servers that hold a lease. Any that is missed expires.
            if self._judge.balancer in channels:
                for _ in range(_RELEASES_THROUGH_BALANCER):
                    await channels[self._judge.balancer].send(Load(), final.number, 0)
        for scope in self._in_flight:
            scope.cancel()
        await self._judged.wait()

    def _plan(
        self, load: Load, replicas: list[Replica], *, off_grid: bool = False, final: bool = False
    ) -> tuple[Round, dict[Replica, Channel]]:
        steady_cpu = holds_cpu_steady(load.levels, self._platform.autoscaler)
        for_replicas, external = replace(load, steady_cpu=steady_cpu).divide()
        receivers = replicas if for_replicas.levels else []
        store = self._platform.external_store
        # Once used, the store hears of every tick: a metric made absent needs telling as much as any value.
        stores = [store] if store and not final and (external.levels or store in self._channels) else []
        former = self._channels
        self._channels = {
            replica: former.pop(replica) if replica in former else self._platform.connect(replica, self._settings)
            for replica in (*receivers, *stores)
        }
        shares = for_replicas.split(len(receivers), MIB if self._is_additive else PAGE)
        if stores:
            shares.append(external)
        exchanges = [Exchange(*pair) for pair in zip(self._channels, shares, strict=True)]
        exchanges += [Exchange(replica, Load(), last=True) for replica in former]
        planned = Round(
            number=self.next_round,
            tick=self._tick,
            sent=self._stream.clock.now(),
            load=load,
            replicas=len(replicas),
            established=max(0, self._state.established - self._platform.awaited),
            spare=self._state.spare(len(replicas)),
            off_grid=off_grid,
            exchanges=exchanges,
        )
        self.next_round += 1
        return planned, self._channels | former

    def _launch(
        self, this_round: Round, channels: dict[Replica, Channel], patience: float, *, retry_until: float
    ) -> None:
        scope = anyio.CancelScope(deadline=anyio.current_time() + patience)
        self._in_flight.add(scope)
        previous_judged = self._judged
        judged = anyio.Event()
        self._judged = judged

        async def complete() -> None:
            with LoopLag(patience / 50) as lag, scope:
                async with anyio.create_task_group() as requests:
                    for exchange, channel in zip(this_round.exchanges, channels.values(), strict=True):
                        requests.start_soon(self._exchange, this_round, exchange, channel, retry_until, name="request")
            self._in_flight.remove(scope)
            # The replicas have then had under half of their time, so their silence says nothing of them.
            if scope.cancelled_caught and lag.seconds > (self._stream.clock.now() - this_round.sent) / 2:
                self._blame_the_driver(this_round)
            self._report_failures(this_round)
            await previous_judged.wait()
            try:
                self._judge.close(this_round, self._stream.clock.now())
            except Exception as error:
                self._stream.on_failure(error)

        async def complete_and_tell() -> None:
            try:
                await complete()
            finally:
                judged.set()

        self._tasks.start_soon(complete_and_tell)

    def _note_behind(self, this_round: Round) -> None:
        self._overruns.note_behind(this_round.sent)
        if self._overruns.is_lasting and not self._advice:
            self._advice = self._overruns.advice
            ticks = (
                f"a tick every {format_duration(self._settings.period)} to {counted(this_round.replicas, 'replica')}"
            )
            self._stream.notice(f"the driver cannot keep up with {ticks}: {self._advice}", warning=True)

    def _blame_the_driver(self, this_round: Round) -> None:
        self._note_behind(this_round)
        advice = self._advice or self._overruns.advice
        failure = Failure(Outcome.DRIVER_BEHIND, f"the driver was too busy to read its reply: {advice}")
        for exchange in this_round.exchanges:
            if isinstance(exchange.answer, _TimedOut):
                exchange.answer = failure

    def _report_failures(self, this_round: Round) -> None:
        """Emit the round's failed requests. A replica that is gone owes no answer, even to one already under way."""
        failed = [each for each in this_round.exchanges if id(each) in self._failed]
        if not failed:
            return
        present = {replica for name in self._containers for replica in self._platform.replicas(name)}
        for exchange in failed:
            if exchange.replica not in present and exchange.replica != self._platform.external_store:
                exchange.answer = Failure(Outcome.LEFT, "it left before it could be read")
            assert isinstance(exchange.answer, Failure)
            ended = self._failed.pop(id(exchange))
            ended.failure = exchange.answer.outcome
            ended.detail = exchange.answer.detail
            self._stream.emit(ended)

    async def _exchange(self, this_round: Round, exchange: Exchange, channel: Channel, retry_until: float) -> None:
        clock = self._stream.clock
        sent = clock.now()
        try:
            exchange.answer = await channel.send(
                exchange.share, this_round.number, retry_until - sent, off_grid=this_round.off_grid
            )
        except anyio.get_cancelled_exc_class():
            waited = format_duration(round(clock.now() - sent, 1))
            exchange.answer = _TimedOut(Outcome.UNREACHABLE, f"no reply in {waited}")
            raise
        except Exception as error:
            # Raising would cancel the other replicas' requests, and with them their release.
            exchange.answer = Failure(Outcome.REFUSED, str(error))
            self._stream.on_failure(error)
        finally:
            ended = RequestEnded(t=clock.now(), round=this_round.number, replica=exchange.replica.name, sent=sent)
            if isinstance(exchange.answer, Failure):
                self._failed[id(exchange)] = ended
            else:
                self._stream.emit(ended)
