"""Real replicas as a kubelet and a workload's controller would keep them: started, probed, sampled and replaced."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio

from .._autoscaling.hpa.pods import PodState
from .._core.answers import Replica
from .._core.events import ReplacementChanged, ReplicaChanged, ScaleChanged
from .._core.load import METRIC
from .._core.settings import Settings
from .._errors import ConfigError, RunError
from .._runtime.stream import Stream
from .._runtime.tasks import gather
from .._scenario.scenario import Scenario
from .._wire.channel import read_status
from .._workload.nodes import make_room, pending_event
from .local import Local
from .sampling import Scrape, Usage, sampled_keys, take_samples

if TYPE_CHECKING:
    from .compose import Compose

_PROBE_INTERVAL = 0.1
_START_PATIENCE = 10.0
_RELEASE_PATIENCE = 1.0


@dataclass(slots=True)
class _Pod:
    replica: Replica | None  # None until it has been started
    state: PodState
    server_id: str = ""
    server_started_at: float = 0.0  # on our clock, when that server's uptime was zero
    last_scrape: Scrape | None = None
    outdated: bool = False
    available_at: float = math.inf


class ModelledPods:
    """Samples each replica through its status: an HPA reads resources that no step drives, at a pace of its own."""

    def __init__(self, inner: "Local | Compose", scenario: Scenario, stream: Stream, settings: Settings) -> None:
        self.ready: list[Replica] = []
        self.desired = self.applied = len(inner.replicas())
        self._wanted = self.desired  # more during a rollout's surge, and fewer while pods wait their turn
        self._inner = inner
        self._stream = stream
        self._settings = settings
        self._template = scenario.pod
        self._timings = scenario.timings
        self._strategy = scenario.workload.strategy
        self._ready_after = scenario.time_to_ready
        self._keys = sampled_keys(scenario.hpa.metrics if scenario.hpa else ())
        self._nodes = scenario.timings.nodes(self.desired)
        self._room = self.desired  # how many pods the nodes can hold
        self._pending = 0
        self._pods: list[_Pod] = []
        self._retired: list[Replica] = []  # and not yet stopped
        self._to_kill: int | None = None
        self._replacing: int | None = None  # the count at which a rollout or kill began
        self._emitted_counts: tuple[int, int] | None = None  # desired and ready

    @property
    def states(self) -> Sequence[PodState]:
        return [pod.state for pod in self._pods]

    async def adopt(self) -> None:
        """Take over the replicas that are there at the start. Each is ready as soon as it answers."""
        with anyio.move_on_after(_START_PATIENCE):
            await self._probe(first=True)
            while len(self.ready) < self.desired:
                await anyio.sleep(_PROBE_INTERVAL)
                await self._probe(first=True)
            self.scale_to(self.desired)
            return
        raise ConfigError(
            f"the HPA model needs each replica's usage, and only {len(self.ready)} of {self.desired} report it: "
            "run resource-consumer's own server, with the same token, or remove `hpa`"
        )

    def replace(self, kill: int) -> None:
        self._to_kill = kill

    def scale_to(self, desired: int) -> None:
        self.desired = desired
        self._find_pods()
        while True:
            to_remove, to_add = self._strategy.next_moves(anyio.current_time(), desired, self._pods)
            if not to_remove and not to_add:
                break
            self._retire([pod for pod in to_remove if pod.outdated])
            excess = [pod for pod in to_remove if not pod.outdated]
            self._wanted += to_add - len(excess)
            self._find_pods()
        now = self._stream.clock.now()
        self._room = make_room(self._nodes, now, self._wanted)
        pending = max(self._wanted - self._room, 0)
        if pending != self._pending:
            self._pending = pending
            self._stream.emit(pending_event(now, pending, self._nodes.start_seconds))
        counts = (desired, len(self.ready))
        if counts != self._emitted_counts:
            self._emitted_counts = counts
            self._stream.emit(ScaleChanged(t=now, desired=desired, ready=len(self.ready)))
        before = self._replacing
        if before is not None and self._strategy.is_replaced(self._pods, len(self.ready), before, desired):
            self._replacing = None
            self._stream.emit(ReplacementChanged(t=now, under_way=False))

    def _find_pods(self) -> None:
        """Match pods to replicas. Both platforms remove the highest numbers first, so those stop getting load."""
        now = anyio.current_time()
        known = {pod.replica: pod for pod in self._pods if pod.replica}
        running = [replica for replica in sorted(self._inner.replicas(), key=_number) if replica not in self._retired]
        not_started = [None] * self._wanted
        self._pods = []
        for replica in [*running, *not_started][: self._wanted]:
            pod = known.get(replica) if replica else None
            self._pods.append(pod or _Pod(replica, PodState(phase="Pending", ready=False, started_at=now)))
        self.ready = [pod.replica for pod in self._pods if pod.replica and pod.state.ready]

    def _retire(self, pods: Sequence[_Pod]) -> None:
        for replica in [pod.replica for pod in pods if pod.replica]:
            self._retired.append(replica)
            self._wanted -= 1
            self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=replica.name, change="retired"))

    async def keep_probing(self) -> None:
        while True:
            await anyio.sleep(_PROBE_INTERVAL)
            await self._probe(first=False)
            if self._to_kill is not None:
                self._begin_replacing(self._to_kill)
            self.scale_to(self.desired)

    def _begin_replacing(self, kill: int) -> None:
        self._to_kill = None
        self._replacing = self.desired
        if kill:
            self._retire(self._pods[:kill])
        else:
            for pod in self._pods:
                pod.outdated = bool(pod.replica)

    async def _probe(self, *, first: bool) -> None:
        self._find_pods()
        now = anyio.current_time()
        waiting = [pod for pod in self._pods if pod.replica and not pod.state.ready]
        due = [pod for pod in waiting if first or now >= pod.state.started_at + self._ready_after]
        answers = await gather(*map(self._scrape, due))
        for pod, answered in zip(due, answers, strict=True):
            if answered and pod.last_scrape and pod.replica and pod in self._pods:
                pod.state.become_ready(pod.last_scrape.time if pod.state.phase == "Pending" else now)
                pod.available_at = now if first else now + self._strategy.min_ready
                self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=pod.replica.name, change="ready"))
        for pod in waiting:
            if now >= pod.state.started_at + self._timings.pod_start:
                pod.state.phase = "Running"
        self._find_pods()

    async def sample(self) -> None:
        await gather(*(self._scrape(pod) for pod in self._pods if pod.state.phase == "Running"))

    async def _scrape(self, pod: _Pod) -> bool:
        """Update a pod's samples from its server's status. Return whether the server answered."""
        reading = await read_status(self._inner.transport, pod.replica.url, self._settings) if pod.replica else None
        if reading is None:
            pod.state.samples = {}
            return False
        if reading.id != pod.server_id:
            pod.server_id = reading.id
            pod.server_started_at = anyio.current_time() - reading.uptime_seconds
            pod.last_scrape = None
        gauges = {METRIC + name: value for name, value in reading.metrics.items()}
        usage = {each.name: Usage() for each in self._template.containers}
        usage[self._template.default.name] = Usage(reading.cpu.used_seconds * 1000, reading.memory.used_bytes, gauges)
        scrape = Scrape(pod.server_started_at + reading.uptime_seconds, usage)
        # Just after the scrape that found the pod ready, a mean would be noise.
        if not pod.last_scrape or scrape.time - pod.last_scrape.time > self._timings.metrics_resolution / 2:
            pod.state.samples = take_samples(self._keys, pod.last_scrape, scrape)
            pod.last_scrape = scrape
        return True

    async def keep_scaling(self) -> None:
        while True:
            await anyio.sleep(_PROBE_INTERVAL)
            while self._retired and isinstance(self._inner, Local):
                await self._inner.remove(self._retired[0])
                self._retired.pop(0)
                self.applied -= 1
            count = min(self._wanted, self._room)
            if count < self.applied:
                # The replicas that go are read once more and released, as the others take over.
                await anyio.sleep(_RELEASE_PATIENCE)
                count = max(count, min(self._wanted, self._room))
            if count != self.applied and not self._retired:
                self.applied = count
                try:
                    await self._inner.scale(count)
                except ConfigError as error:  # load has been sent, so it is the run that broke
                    raise RunError(str(error)) from None


def _number(replica: Replica) -> tuple[int, str]:
    found = re.search("[0-9]+$", replica.name)
    number = int(found[0]) if found else 0
    return number, replica.name
