"""Real replicas, scaled by the modelled controller from what they measure."""

import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio
from pydantic import TypeAdapter, ValidationError

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Controller
from .._autoscaling.hpa.pods import PodState
from .._core.answers import Reading, Replica
from .._core.events import CountConfirmed, Event, ReplicaChanged, ScaleChanged, WatchChanged
from .._core.load import METRIC
from .._core.settings import Settings
from .._errors import ConfigError, RunError
from .._runtime.stream import Stream
from .._runtime.tasks import background, gather
from .._scenario.checks import check_requests, refuse
from .._scenario.scenario import Scenario
from .._simulation.sampling import Look, Usage, sampled_keys, single_values, take_samples
from .._simulation.status import Status, introduce_model
from .._wire.channel import Channel, get_status
from .._wire.http import NetworkError, fetch
from .base import Platform
from .store import STORE, Store

if TYPE_CHECKING:
    from .compose import Compose
    from .local import Local

_READING = TypeAdapter(Reading)
_PROBE_INTERVAL = 0.1
_STATUS_PATIENCE = 2.0
_START_PATIENCE = 10.0
_RELEASE_PATIENCE = 0.5


@dataclass(slots=True)
class _Pod:
    state: PodState
    server: str = ""
    born: float = 0.0  # on our clock, when that server's uptime was zero
    look: Look | None = None


class Scaled(Platform):
    """Plays the parts of metrics-server, kubelet and controller for `inner`, which can start and stop replicas.

    Replicas are sampled through their status and not from the replies to the load: an HPA reads resources that no step
    drives, and at a pace of its own.
    """

    external_store = STORE
    autoscaler: Hpa

    def __init__(self, inner: "Local | Compose", scenario: Scenario, *, restore: bool = False) -> None:
        """With `restore`, the count is put back at the end."""
        super().__init__()
        assert scenario.autoscaler
        self.autoscaler = scenario.autoscaler
        refuse(check_requests(self.autoscaler, scenario.pod, from_scenario=True))
        self.description = f"{inner.description} scaled by the HPA model"
        self._inner = inner
        self._restore = restore
        self._scenario, self._timings = scenario, scenario.timings
        self._idle_containers = {each.name: Usage() for each in scenario.pod.containers}
        self._keys = sampled_keys(self.autoscaler.spec.metrics)
        self._store = Store()
        self._pods: dict[Replica, _Pod] = {}
        self._desired = self._applied = 0
        self._told: tuple[int, int] | None = None

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        def pass_on(event: Event) -> None:
            # It knows neither what is desired nor what is ready.
            if not isinstance(event, ScaleChanged | CountConfirmed | WatchChanged):
                stream.emit(event)

        self._stream, self._settings = stream, settings
        inner_stream = Stream(pass_on)
        inner_stream.clock = stream.clock
        introduce_model(stream.emit, self._scenario)
        async with self._inner.open(inner_stream, settings):
            self.transport = self._inner.transport
            found = self._desired = self._applied = len(self._inner.replicas())
            await self._adopt()
            try:
                async with background() as tasks:
                    for loop in (self._keep_probing, self._keep_sampling, self._keep_syncing, self._keep_scaling):
                        tasks.start_soon(loop)
                    yield
            finally:
                if self._restore and self._applied != found:
                    await self._put_back(found)

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        return self._store if replica == STORE else super().connect(replica, settings)

    async def _adopt(self) -> None:
        """Those that are there at the start need only answer."""
        with anyio.move_on_after(_START_PATIENCE):
            await self._probe(0)
            while len(self._replicas) < self._desired:
                await anyio.sleep(_PROBE_INTERVAL)
                await self._probe(0)
            self._announce()
            return
        raise ConfigError(
            f"the HPA model needs each replica's usage, and only {len(self._replicas)} of {self._desired} report it: "
            "run resource-consumer's own server, with the same token, or remove `hpa`"
        )

    async def _put_back(self, count: int) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._inner.scale(count)
            except RunError as error:
                self._stream.notice(f"the count is not back where it was: {error}", warning=True)

    async def _keep_probing(self) -> None:
        while True:
            await anyio.sleep(_PROBE_INTERVAL)
            await self._probe(self._timings.pod_start)
            self._announce()

    async def _probe(self, pod_start: float) -> None:
        self._choose_pods()
        now = anyio.current_time()
        due = [pair for pair in self._pods.items() if not pair[1].state.ready]
        due = [(replica, pod) for replica, pod in due if now >= pod.state.started_at + pod_start]
        for (replica, pod), answered in zip(due, await gather(*(self._look_at(*pair) for pair in due)), strict=True):
            if answered and replica in self._pods:
                assert pod.look
                pod.state.become_ready(pod.look.time)
                self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=replica.name, change="ready"))
        self._choose_pods()

    def _choose_pods(self) -> None:
        """Both platforms remove the highest numbers first, so those are the ones that stop getting load."""
        now = anyio.current_time()
        self._pods = {
            replica: self._pods.get(replica) or _Pod(PodState(phase="Pending", ready=False, started_at=now))
            for replica in sorted(self._inner.replicas(), key=_number)[: self._desired]
        }
        self._replicas = [replica for replica, pod in self._pods.items() if pod.state.ready]

    def _announce(self) -> None:
        if self._told != (counts := (self._desired, len(self._replicas))):
            self._told = counts
            self._stream.emit(ScaleChanged(t=self._stream.clock.now(), desired=counts[0], ready=counts[1]))

    async def _keep_sampling(self) -> None:
        async for _ in _every(self._timings.metrics_resolution):
            await gather(*(self._look_at(replica, self._pods[replica]) for replica in self._replicas))

    async def _look_at(self, replica: Replica, pod: _Pod) -> bool:
        reading = await self._read_status(replica)
        if reading is None:
            pod.state.samples = {}
            return False
        if reading.id != pod.server:
            pod.server, pod.born, pod.look = reading.id, anyio.current_time() - reading.uptime_seconds, None
        gauges = {METRIC + name: value for name, value in reading.metrics.items()}
        usage = Usage(reading.cpu.used_seconds * 1000, reading.memory.used_bytes, gauges)
        look = Look(pod.born + reading.uptime_seconds, self._idle_containers | {self._scenario.pod.default.name: usage})
        # Just after the look that found it ready, a mean would be noise.
        if not pod.look or look.time - pod.look.time > self._timings.metrics_resolution / 2:
            pod.state.samples, pod.look = take_samples(self._keys, pod.look, look), look
        return True

    async def _read_status(self, replica: Replica) -> Reading | None:
        with anyio.move_on_after(_STATUS_PATIENCE), suppress(NetworkError, ValidationError):
            reply = await fetch(self.transport, get_status(replica.url, self._settings))
            return _READING.validate_json(reply.body)
        return None

    async def _keep_syncing(self) -> None:
        controller, status = Controller(self.autoscaler), Status(self.autoscaler, self._timings)
        status.start(self._stream.emit)
        async for now in _every(self._timings.sync_period, offset=0.25):  # after a sample that is due with it
            pods = [pod.state for pod in self._pods.values()]
            pods += [PodState(phase="Pending", ready=False)] * (self._desired - len(pods))
            values = single_values(self.autoscaler.spec.metrics, pods, self._store.held.readable())
            decision = controller.reconcile(now, self._desired, pods, values)
            status.update(self._stream.emit, self._stream.clock.now(), self._desired, decision)
            self._desired = decision.replicas
            self._choose_pods()
            self._announce()

    async def _keep_scaling(self) -> None:
        while True:
            await anyio.sleep(_PROBE_INTERVAL)
            count = self._desired
            if count < self._applied:
                # Those that go are read once more and released on the next tick.
                await anyio.sleep(self._settings.period + _RELEASE_PATIENCE)
                count = max(count, self._desired)
            if count != self._applied:
                self._applied = count
                try:
                    await self._inner.scale(count)
                except ConfigError as error:  # load has been sent, so it is the run that broke
                    raise RunError(str(error)) from None


async def _every(period: float, offset: float = 0.0) -> AsyncIterator[float]:
    """Yields each time that is due, on a grid, leaving out those that have been missed."""
    origin, turn = anyio.current_time() + offset * period, 0
    while True:
        await anyio.sleep_until(origin + turn * period)
        yield origin + turn * period
        turn = max(turn + 1, math.ceil((anyio.current_time() - origin) / period))


def _number(replica: Replica) -> tuple[int, str]:
    found = re.search("[0-9]+$", replica.name)
    return int(found[0]) if found else 0, replica.name
