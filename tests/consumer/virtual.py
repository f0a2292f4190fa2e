"""The modelled cluster as a platform, so that a live `Session` can run on it in virtual time."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio

from resource_consumer._core.answers import Replica
from resource_consumer._core.events import (
    PodDescribed,
    StepStarted,
    TickSent,
)
from resource_consumer._platforms.base import Platform
from resource_consumer._platforms.store import STORE, Store
from resource_consumer._runtime.tasks import background
from resource_consumer._scenario.shapes import Line
from resource_consumer._simulation.cluster import Cluster
from tests.consumer.modelled_server import ModelledServer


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


class Virtual(Platform):
    """Each pod has a server of its own, which the session measures. The HPA reads the cluster's account of the load."""

    description = "a modelled cluster"
    external_store = STORE

    def __init__(self, scenario, seed=0):
        super().__init__()
        self.scenario, self.seed, self.autoscaler, self.store = scenario, seed, scenario.autoscaler, Store()

    @asynccontextmanager
    async def open(self, stream, settings):
        self.stream = stream
        self.cluster = Cluster(self.scenario, settings.period, self.seed, self.note, tells_each_pod=True)
        self.step = None
        self.cluster.start()
        async with background() as tasks:
            tasks.start_soon(self.keep_time, anyio.current_time())
            with stream.listening(self.follow_load):
                yield

    def follow_load(self, event):
        if isinstance(event, StepStarted):
            self.step = self.scenario.steps[event.step]
        elif isinstance(event, TickSent):
            self.cluster.advance(event.due)
            levels = {resource: Line(level, level) for resource, level in event.levels.items()}
            self.cluster.play(replace(self.step, shapes=levels, per_replica=False), event.tick)

    async def keep_time(self, origin):
        while True:
            state = self.cluster.state
            due = min(state.next_sync, state.next_poll, state.pods.next_change)
            with anyio.CancelScope() as self.sleeping:
                await anyio.sleep_until(origin + due)
            if not self.sleeping.cancel_called:
                self.cluster.advance(due)

    def check_steps(self, steps):
        pass

    def replicas(self, container=""):
        name = self.scenario.pod.find(container).name
        return [Replica(f"pod-{number}/{name}", f"{number}/{name}") for number in self.cluster.ready_numbers()]

    def connect(self, replica, settings):
        if replica == STORE:
            return self.store
        (number, name), now = replica.url.split("/"), self.stream.clock.now
        (batch,) = (each for each in self.cluster.state.pods.batches if 0 <= int(number) - each.number < each.count)
        container = self.scenario.pod.find(name)
        server = ModelledServer.start(now(), self.scenario.pod.limits_of(container), 0)
        server.imitate(now(), container.baseline, container.startup if now() < batch.startup_ends_at else {})
        return ServerChannel(now, server, container, batch.startup_ends_at)

    def replace_pods(self, kill):
        # Once the tick's requests are in, as in the simulator.
        asyncio.get_running_loop().call_later(1e-4, self._replace_pods, kill)

    def _replace_pods(self, kill):
        self.cluster.advance(self.stream.clock.now())
        self.cluster.replace_pods(kill)
        self.sleeping.cancel()

    def note(self, event):
        if not isinstance(event, PodDescribed):  # the session tells that itself
            self.stream.emit(event)
