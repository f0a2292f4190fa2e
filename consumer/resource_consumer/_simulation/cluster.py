"""A workload under an HPA, with pods that start, samples that lag and a controller that syncs. Pure."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from .._autoscaling.hpa.controller import Controller, Decision
from .._autoscaling.hpa.pods import PodState
from .._core.load import Load
from .._core.units import MAX_REPLICAS
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .sampling import Look, Usage, sampled_keys, single_values, take_samples
from .server import ModelledServer

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however many pods there are
_LEAST_FIRST_WINDOW = 10.0  # metrics-server measures a new container from its start, but not over less than this


class Phases(NamedTuple):
    """When the first sync and the first scrape come after tick 0, and how stale the first pod's samples are.

    Each is a share of its period. The defaults are mid-way, and off every round number, so that nothing coincides.
    """

    sync: float = 33 / 64
    scrape: float = 17 / 64
    lag: float = 31 / 64


@dataclass(slots=True)
class Pod:
    name: str
    ready_at: float
    lag: float  # a kubelet reads each pod on a schedule of its own, so a scrape gets figures that are this old
    servers: dict[str, ModelledServer]
    state: PodState
    look: Look | None = None

    def fork(self) -> "Pod":
        servers = {name: server.fork() for name, server in self.servers.items()}
        return Pod(self.name, self.ready_at, self.lag, servers, replace(self.state), self.look)


class Observer:
    """Told of what happens, in order."""

    def pod_changed(self, now: float, pod: Pod, change: str) -> None: ...

    def scale_changed(self, now: float, desired: int, ready: int) -> None: ...

    def decided(self, now: float, current: int, decision: Decision) -> bool:
        """Returns whether that was news, for which `advance` should stop."""
        return False


class Cluster:
    """At time 0 the workload's pods have just become ready and the HPA is new, as in a run on the target `k8s`."""

    def __init__(self, scenario: Scenario, phases: Phases, observer: Observer) -> None:
        autoscaler, timings, pod = scenario.autoscaler, scenario.timings, scenario.pod
        assert autoscaler
        self.pods: list[Pod] = []  # oldest first, so the ready ones lead
        self.ready = 0
        self.changed_at = 0.0
        self._observer = observer
        self._controller = Controller(autoscaler)
        self._metrics = autoscaler.spec.metrics
        self._keys = sampled_keys(self._metrics)
        self.external: Mapping[str, float] = {}
        self._template = pod
        self._limits = {each.name: pod.limits_of(each) for each in pod.containers}
        self._sync_period, self._resolution = timings.sync_period, timings.metrics_resolution
        self._pod_start = timings.pod_start
        self._phases = phases
        self._syncs = self._scrapes = self._pods_made = 0
        self._first_count = scenario.workload.replicas

    def start(self) -> None:
        for _ in range(self._first_count):
            self._add_pod(-self._pod_start)
        self._become_ready(0.0)

    def fork(self, observer: Observer) -> "Cluster":
        twin = copy.copy(self)
        twin._observer, twin._controller = observer, self._controller.fork()
        twin.pods = [pod.fork() for pod in self.pods]
        return twin

    def hold(self, now: float, load: Load) -> None:
        """Share it out over the ready pods. Their other containers get nothing."""
        external, shares = _shares(tuple(load.levels.items()), load.per_replica, load.failing, self.ready)
        container = self._template.find(load.container)
        assert container
        changed, self.external = external != self.external, external
        for pod, share in zip(self.pods, shares, strict=False):
            for name, server in pod.servers.items():
                changed |= server.hold(now, share if name == container.name else {})
        self.changed_at = now if changed else self.changed_at

    def advance(self, until: float) -> float:
        """Go on to `until`, or to the next change of the pods or of a reading if that is sooner. Returns the time."""
        while True:
            ready, scrape, sync = self._upcoming()
            now = min(ready, scrape, sync)
            if now > until:
                return until
            if now == ready:
                self._become_ready(now)
                return now
            if now == scrape:
                self._scrape(now)
            elif self._sync(now):
                return now
            else:
                self._skip_repeats(now, until)

    def _upcoming(self) -> tuple[float, float, float]:
        return (
            self.pods[self.ready].ready_at if self.ready < len(self.pods) else math.inf,
            (self._scrapes + self._phases.scrape) * self._resolution,
            (self._syncs + self._phases.sync) * self._sync_period,
        )

    def _skip_repeats(self, now: float, until: float) -> None:
        """Once every sample shows the present load, syncs repeat themselves. Only the last of them leaves a trace."""
        # A sample's window, its lag and its wait for the next scrape are each up to one resolution long.
        if now - self.changed_at <= 3 * self._resolution or self.ready < len(self.pods):
            return
        last_sync = math.floor(min(until, self._controller.next_expiry(now)) / self._sync_period - self._phases.sync)
        if last_sync > self._syncs:
            self._syncs = last_sync
            self._scrapes = max(self._scrapes, math.floor(self._upcoming()[2] / self._resolution) - 2)

    def _add_pod(self, now: float) -> None:
        lag = (self._phases.lag + self._pods_made * _GOLDEN) % 1 * self._resolution
        self._pods_made += 1
        servers = {name: ModelledServer.start(now, limits, self._resolution) for name, limits in self._limits.items()}
        state = PodState(phase="Pending", ready=False, started_at=now, readiness_changed_at=now)
        self.pods.append(Pod(f"pod-{self._pods_made}", now + self._pod_start, lag, servers, state))
        self._observer.pod_changed(max(now, 0.0), self.pods[-1], "added")

    def _become_ready(self, now: float) -> None:
        for pod in self.pods[self.ready :]:
            if pod.ready_at <= now:
                pod.state.become_ready(now)
                self.ready += 1
                self._observer.pod_changed(now, pod, "ready")
        self._announce(now)

    def _scrape(self, now: float) -> None:
        self._scrapes += 1
        for pod in self.pods if self._keys else ():
            time, born, earlier = now - pod.lag, pod.state.started_at, pod.look
            if time <= born:
                continue
            if earlier is None and time - born >= _LEAST_FIRST_WINDOW:
                earlier = Look(born, dict.fromkeys(pod.servers, Usage()))
            pod.look = Look(time, {name: server.usage(time) for name, server in pod.servers.items()})
            pod.state.samples = take_samples(self._keys, earlier, pod.look)

    def _sync(self, now: float) -> bool:
        self._syncs += 1
        states = [pod.state for pod in self.pods]
        current = len(states)
        values = single_values(self._metrics, states, self.external)
        decision = self._controller.reconcile(now, current, states, values)
        news = self._observer.decided(now, current, decision)
        if decision.replicas == current:
            return news
        if decision.replicas > MAX_REPLICAS:
            raise ConfigError(
                f"the HPA goes to {decision.replicas} replicas, above the model's {MAX_REPLICAS}: lower maxReplicas"
            )
        while len(self.pods) < decision.replicas:
            self._add_pod(now)
        while len(self.pods) > decision.replicas:
            self._observer.pod_changed(now, self.pods.pop(), "removed")
        self.ready = min(self.ready, len(self.pods))
        self._announce(now)
        return True

    def _announce(self, now: float) -> None:
        self.changed_at = now
        self._observer.scale_changed(now, len(self.pods), self.ready)


@lru_cache(4096)
def _shares(
    levels: tuple[tuple[str, float], ...], per_replica: bool, failing: frozenset[str], replicas: int
) -> tuple[Mapping[str, float], list[Mapping[str, float]]]:
    own, external = Load(dict(levels), per_replica, failing=failing).divide()
    return external.readable(), [share.levels for share in own.split(replicas)]
