"""The platform of `plan`: a modelled cluster, on whatever clock the loop has."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import Decision
from .._core.answers import Channel, InstantChannel, Reading
from .._core.events import ReplicaChanged, ScaleChanged
from .._core.load import Load
from .._core.settings import Settings
from .._errors import ConfigError
from .._runtime.stream import Stream
from .._runtime.tasks import background
from .._scenario.steps import Step
from .._simulation.checks import check_autoscaler, check_predictable
from .._simulation.cluster import Cluster, Observer, Phases, Pod
from .._simulation.server import ModelledServer
from .._simulation.status import Status, introduce_model
from .._workload.schema import MAIN_CONTAINER
from .base import Platform, Replica
from .setup import Setup
from .store import STORE, Store


@dataclass(slots=True)
class _BurnerChannel(InstantChannel):
    stream: Stream
    cluster: Cluster
    burner: ModelledServer

    def answer(self, share: Load) -> Reading:
        now = self.stream.clock.now()
        reading = self.burner.reading(now)
        self.cluster.hold(now, self.burner, share.levels)
        return reading


class Virtual(Platform, Observer):
    description = "a model's prediction (nothing runs)"
    predicted = True
    answers_at_once = True
    external_store = STORE
    autoscaler: Hpa

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        if not (autoscaler := setup.autoscaler):
            raise ConfigError("there is no HPA to predict: add `hpa` to the scenario, as a spec or a manifest's path")
        check_autoscaler(setup)
        check_predictable(setup.script.steps, setup)
        setup.script.resolve(autoscaler)  # so that a refusal comes before any output
        self.autoscaler = autoscaler
        self._setup = setup
        self._store = Store()

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        setup, self._stream = self._setup, stream
        introduce_model(stream, setup)
        self._status = Status(stream, self.autoscaler, setup.timings)
        self._cluster = Cluster(self.autoscaler, setup.workload, setup.timings, Phases(), self)
        async with background() as tasks:
            tasks.start_soon(self._keep_time, anyio.current_time())
            yield

    async def _keep_time(self, origin: float) -> None:
        while True:
            due = self._cluster.next_event()
            await anyio.sleep_until(origin + due)
            self._cluster.serve(due, self._store.values())
            self._cluster.advance(due)

    def check_steps(self, steps: Sequence[Step]) -> None:
        check_predictable(steps, self._setup)

    def replicas(self, container: str = "") -> list[Replica]:
        container = container or MAIN_CONTAINER
        suffix = "" if container == MAIN_CONTAINER else f"/{container}"
        return [Replica(pod.name + suffix, container) for pod in self._cluster.pods[: self._cluster.ready]]

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        if replica == STORE:
            return self._store
        pod = next(pod for pod in self._cluster.pods if pod.name == replica.name.partition("/")[0])
        return _BurnerChannel(self._stream, self._cluster, pod.burners[replica.url])

    def pod_changed(self, now: float, pod: Pod, change: str) -> None:
        self._stream.emit(ReplicaChanged(t=now, replica=pod.name, change=change))

    def scale_changed(self, now: float, desired: int, ready: int) -> None:
        self._stream.emit(ScaleChanged(t=now, desired=desired, ready=ready))

    def decided(self, now: float, current: int, decision: Decision) -> None:
        self._status.update(now, current, decision)
