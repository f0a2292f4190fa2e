"""The modelled cluster as a platform, so that a live `Session` can run on it in virtual time."""

import asyncio
from contextlib import asynccontextmanager

import anyio

from resource_consumer._core.answers import Replica
from resource_consumer._core.events import ReplacementChanged, ReplicaChanged, ScaleChanged
from resource_consumer._platforms.base import Platform
from resource_consumer._platforms.store import STORE, Store
from resource_consumer._runtime.tasks import background
from resource_consumer._simulation.cluster import Cluster, Observer, Phases
from resource_consumer._simulation.status import Status


class ServerChannel:
    additive = False

    def __init__(self, now, cluster, server):
        self.now, self.cluster, self.server = now, cluster, server

    async def send(self, share, sequence, remaining, *, off_grid=False):
        reading = self.server.reading(self.now())
        if self.server.hold(self.now(), share.levels):
            self.cluster.changed_at = self.now()
        return reading


class Virtual(Platform, Observer):
    description = "a modelled cluster"
    external_store = STORE

    def __init__(self, scenario):
        super().__init__()
        self.scenario, self.autoscaler, self.store = scenario, scenario.autoscaler, Store()

    @asynccontextmanager
    async def open(self, stream, settings):
        self.stream, self.status = stream, Status(self.autoscaler, self.scenario.timings)
        self.cluster = Cluster(self.scenario, Phases(), self)
        self.status.start(stream.emit)
        self.cluster.start()
        async with background() as tasks:
            tasks.start_soon(self.keep_time, anyio.current_time())
            yield

    async def keep_time(self, origin):
        while True:
            due = min(self.cluster._upcoming())
            with anyio.CancelScope() as self.sleeping:
                await anyio.sleep_until(origin + due)
            if self.sleeping.cancel_called:
                continue
            if (external := self.store.held.readable()) != self.cluster.external:
                self.cluster.external, self.cluster.changed_at = external, due
            self.cluster.advance(due)

    def check_steps(self, steps):
        pass

    def replicas(self, container=""):
        name = self.scenario.pod.find(container).name
        return [Replica(f"{pod.name}/{name}", name) for pod in self.cluster.pods[: self.cluster.ready]]

    def connect(self, replica, settings):
        if replica == STORE:
            return self.store
        pod = next(pod for pod in self.cluster.pods if pod.name == replica.name.partition("/")[0])
        return ServerChannel(self.stream.clock.now, self.cluster, pod.servers[replica.url])

    def pod_changed(self, now, pod, change):
        self.stream.emit(ReplicaChanged(t=now, replica=pod.name, change=change))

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

    def decided(self, now, current, decision):
        self.status.update(self.stream.emit, now, current, decision)
