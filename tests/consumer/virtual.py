"""The modelled cluster as a platform, so that a live `Session` can run on it in virtual time."""

import asyncio
from contextlib import asynccontextmanager

import anyio

from resource_consumer._core.answers import Replica
from resource_consumer._core.events import ReplacementChanged, ReplicaChanged, ScaleChanged, StepStarted, TickSent
from resource_consumer._core.load import Load
from resource_consumer._platforms.base import Platform
from resource_consumer._platforms.store import STORE, Store
from resource_consumer._runtime.tasks import background
from resource_consumer._simulation.cluster import Cluster
from resource_consumer._simulation.server import ModelledServer
from resource_consumer._simulation.workload import ClusterObserver


class ServerChannel:
    additive = False

    def __init__(self, now, server, container, startup_ends_at):
        self.now, self.server, self.container, self.startup_ends_at = now, server, container, startup_ends_at

    async def send(self, share, sequence, remaining, *, off_grid=False):
        if self.server.startup and self.now() >= self.startup_ends_at:
            self.server.imitate(self.startup_ends_at, self.container.baseline, {})
        reading = self.server.reading(self.now())
        self.server.hold(self.now(), share.levels)
        return reading


class Virtual(Platform, ClusterObserver):
    """Each pod has a server of its own, which the session measures. The HPA reads the cluster's account of the load."""

    description = "a modelled cluster"
    external_store = STORE

    def __init__(self, scenario, seed=0):
        super().__init__()
        self.scenario, self.seed, self.autoscaler, self.store = scenario, seed, scenario.autoscaler, Store()

    @asynccontextmanager
    async def open(self, stream, settings):
        self.stream = stream
        self.cluster, self.step = Cluster(self.scenario, self.seed, self), None
        self.cluster.start()
        async with background() as tasks:
            tasks.start_soon(self.keep_time, anyio.current_time())
            with stream.listening(self.follow_load):
                yield

    def follow_load(self, event):
        if isinstance(event, StepStarted):
            self.step = self.scenario.steps[event.step]
        elif isinstance(event, TickSent):
            self.cluster.workload.hold(
                event.due,
                Load(
                    event.levels,
                    container=self.step.container,
                    failing=self.step.failing,
                    unreachable=self.step.unreachable,
                ),
            )

    async def keep_time(self, origin):
        while True:
            due = self.cluster.next_turn
            with anyio.CancelScope() as self.sleeping:
                await anyio.sleep_until(origin + due)
            if not self.sleeping.cancel_called:
                self.cluster.advance(due)

    def check_steps(self, steps):
        pass

    def replicas(self, container=""):
        name = self.scenario.pod.find(container).name
        return [Replica(f"pod-{number}/{name}", f"{number}/{name}") for number in self.cluster.pods.numbers()]

    def connect(self, replica, settings):
        if replica == STORE:
            return self.store
        (number, name), now = replica.url.split("/"), self.stream.clock.now
        (batch,) = (each for each in self.cluster.pods.batches if 0 <= int(number) - each.number < each.count)
        container = self.scenario.pod.find(name)
        server = ModelledServer.start(now(), self.scenario.pod.limits_of(container), 0)
        server.imitate(now(), container.baseline, container.startup if now() < batch.startup_ends_at else {})
        return ServerChannel(now, server, container, batch.startup_ends_at)

    def pods_changed(self, now, numbers, change):
        for number in numbers:
            self.stream.emit(ReplicaChanged(t=now, replica=f"pod-{number}", change=change))

    def scale_changed(self, now, desired, ready):
        self.stream.emit(ScaleChanged(t=now, desired=desired, ready=ready))

    def replace_pods(self, kill):
        # Once the tick's requests are in, as in the simulator.
        asyncio.get_running_loop().call_later(1e-4, self._replace_pods, kill)

    def _replace_pods(self, kill):
        self.cluster.replace_pods(self.stream.clock.now(), kill)
        self.sleeping.cancel()

    def replaced(self, now):
        self.stream.emit(ReplacementChanged(t=now, under_way=False))

    def note(self, event):
        self.stream.emit(event)
