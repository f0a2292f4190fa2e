"""Real replicas, scaled by the modelled controller from what they measure."""

import math
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Controller
from .._autoscaling.keda.operator import Operator
from .._core.answers import Replica
from .._core.events import CountConfirmed, Event, ScaleChanged, WatchChanged
from .._core.settings import Settings
from .._errors import RunError
from .._runtime.stream import Stream
from .._runtime.tasks import background
from .._scenario.checks import check_rollouts, refuse
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .._scenario.workload_checks import check_workload
from .._simulation.status import Status, introduce_model
from .._wire.channel import Channel
from .base import Platform, until_sent
from .local import Local
from .modelled_pods import ModelledPods
from .sampling import single_values
from .store import STORE, Store

if TYPE_CHECKING:
    from .compose import Compose


class Scaled(Platform):
    """Plays a cluster for `inner`, which can start and stop replicas. With no HPA, it only keeps their count."""

    def __init__(self, inner: "Local | Compose", scenario: Scenario, *, restore: bool = False) -> None:
        """With `restore`, the count is put back at the end."""
        super().__init__()
        hpa = self.autoscaler = scenario.autoscaler
        refuse(check_workload(scenario))
        self.has_own_autoscaler = bool(hpa)
        self.description = inner.description
        if hpa:
            self.description += f" scaled by the {'KEDA' if scenario.autoscalers.keda else 'HPA'} model"
        self.external_store = STORE if hpa else None
        self.is_fixed = not hpa
        self.can_replace_pods = isinstance(inner, Local)
        self._inner = inner
        self._restore = restore
        self._scenario = scenario
        self._store = Store()

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        def pass_on(event: Event) -> None:
            # The inner platform knows neither what is desired nor what is ready.
            if not isinstance(event, ScaleChanged | CountConfirmed | WatchChanged):
                stream.emit(event)

        self._stream = stream
        inner_stream = Stream(pass_on)
        inner_stream.clock = stream.clock
        introduce_model(stream.emit, self._scenario)
        async with self._inner.open(inner_stream, settings):
            self.transport = self._inner.transport
            pods = self._pods = ModelledPods(self._inner, self._scenario, stream, settings)
            first_count = pods.desired
            await pods.adopt()
            try:
                async with background() as tasks:
                    tasks.start_soon(pods.keep_probing)
                    tasks.start_soon(pods.keep_scaling)
                    if self.autoscaler:
                        tasks.start_soon(self._keep_sampling)
                        tasks.start_soon(self._autoscale, self.autoscaler)
                    yield
            finally:
                if self._restore and pods.applied != first_count:
                    await self._restore_count(first_count)

    def check_steps(self, steps: Sequence[Step]) -> None:
        super().check_steps(steps)
        refuse(check_rollouts(steps, self._scenario.workload.kind, self._scenario.workload.strategy))

    def replicas(self, container: str = "") -> list[Replica]:
        return self._pods.ready

    def replace_pods(self, kill: int) -> None:
        self._pods.replace(kill)

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        return self._store if replica == STORE else super().connect(replica, settings)

    async def _restore_count(self, count: int) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._inner.scale(count)
            except RunError as error:
                self._stream.notice(f"the count is not back where it was: {error}", warning=True)

    async def _keep_sampling(self) -> None:
        async for _ in _every(self._scenario.timings.metrics_resolution):
            await self._pods.sample()

    async def _autoscale(self, hpa: Hpa) -> None:
        status = Status(hpa, self._scenario.timings)
        keda = self._scenario.autoscalers.keda
        started_at = self._scenario.started_at
        status.start(self._stream.emit)
        if not keda:
            await self._keep_syncing(hpa, status, None)
            return
        await until_sent(self._stream)
        operator = Operator(keda, time.time() if started_at is None else started_at)
        async with anyio.create_task_group() as tasks:
            if not operator.is_paused:
                tasks.start_soon(self._keep_syncing, hpa, status, operator)
            await self._keep_polling(operator, status, keda.spec.polling_interval)

    async def _keep_polling(self, operator: Operator, status: Status, period: float) -> None:
        pods = self._pods
        emit = self._stream.emit
        origin = anyio.current_time()
        async for due in _every(period):
            held = self._store.held
            now = self._stream.clock.now()
            poll = operator.poll(round(due - origin), pods.desired, len(pods.ready), held)
            status.tell_fallback(emit, now, operator.falls_back)
            status.tell_poll(emit, now, pods.desired, poll)
            pods.scale_to(poll.replicas)

    async def _keep_syncing(self, hpa: Hpa, status: Status, operator: Operator | None) -> None:
        timings = self._scenario.timings
        pods = self._pods
        emit = self._stream.emit
        controller = Controller(hpa)
        async for now in _every(timings.sync_period, offset=0.25):  # after a sample that is due with it
            held = self._store.held
            run_time = self._stream.clock.now()
            external: Mapping[str, float | None] = held.readable()
            if operator and controller.reads_metrics_at(pods.desired):
                external = operator.read(run_time, pods.desired, len(pods.ready), held)
                status.tell_fallback(emit, run_time, operator.falls_back)
            values = single_values(hpa.spec.metrics, pods.states, external)
            decision = controller.reconcile(now, pods.desired, pods.states, values)
            offset = run_time - anyio.current_time()  # the samples are dated by the event loop's clock
            decision.reads = [read._replace(sampled_from=read.sampled_from + offset) for read in decision.reads]
            status.update(emit, run_time, pods.desired, decision)
            pods.scale_to(decision.replicas)


async def _every(period: float, offset: float = 0.0) -> AsyncIterator[float]:
    """Yield the times of a grid as they come due, and skip any that were missed. `offset` is a share of `period`."""
    origin = anyio.current_time() + offset * period
    turn = 0
    while True:
        await anyio.sleep_until(origin + turn * period)
        yield origin + turn * period
        turn = max(turn + 1, math.ceil((anyio.current_time() - origin) / period))
