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
from .._workload.replacement import is_replaced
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
    available_at: float
    running_at: float  # infinite once it has come, as is the next
    startup_ends_at: float
    outdated: bool = False
    look: Look | None = None

    def next_change(self, now: float) -> float:
        ready_at = math.inf if self.state.ready else self.ready_at
        return min(
            ready_at, self.running_at, self.startup_ends_at, self.available_at if self.available_at > now else math.inf
        )

    def fork(self) -> "Pod":
        servers = {name: server.fork() for name, server in self.servers.items()}
        return replace(self, servers=servers, state=replace(self.state))


class Observer:
    """Told of what happens, in order."""

    def pod_changed(self, now: float, pod: Pod, change: str) -> None: ...

    def scale_changed(self, now: float, desired: int, ready: int) -> None: ...

    def replaced(self, now: float) -> None: ...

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
        self._limits = {each.name: pod.limits_of(each) for each in pod.containers if not each.is_idle}
        self._idle = {each.name: Usage() for each in pod.containers if each.is_idle}
        self._sync_period, self._resolution = timings.sync_period, timings.metrics_resolution
        self._pod_start = timings.pod_start
        self._phases = phases
        self._syncs = self._scrapes = self._pods_made = 0
        self._desired, self._strategy = scenario.workload.replicas, scenario.workload.strategy
        self._ready_after = max(timings.pod_start, scenario.workload.ready_after)
        self._replacing: int | None = None  # the count at which a rollout or kill began
        self._next_pod_change = math.inf
        self._told: tuple[int, int] | None = None

    def start(self) -> None:
        for _ in range(self._desired):
            self._add_pod(-self._pod_start, first=True)
        self._change_pods(0.0)

    def replace_pods(self, now: float, kill: int) -> None:
        """The oldest are killed. With none to kill, all are rolled out."""
        self._replacing = self._desired
        for pod in self.pods[:kill]:
            self._remove_pod(now, pod, "retired")
        for pod in () if kill else self.pods:
            pod.outdated = True
        self._reconcile(now)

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
            pod_change, scrape, sync = self._upcoming()
            now = min(pod_change, scrape, sync)
            if now > until:
                return until
            if now == pod_change:
                self._change_pods(now)
                return now
            if now == scrape:
                self._scrape(now)
            elif self._sync(now):
                return now
            else:
                self._skip_repeats(now, until)

    def _upcoming(self) -> tuple[float, float, float]:
        return (
            self._next_pod_change,
            (self._scrapes + self._phases.scrape) * self._resolution,
            (self._syncs + self._phases.sync) * self._sync_period,
        )

    def _skip_repeats(self, now: float, until: float) -> None:
        """Once every sample shows the present load, syncs repeat themselves. Only the last of them leaves a trace."""
        # A sample's window, its lag and its wait for the next scrape are each up to one resolution long.
        if now - self.changed_at <= 3 * self._resolution or self._next_pod_change < math.inf:
            return
        last_sync = math.floor(min(until, self._controller.next_expiry(now)) / self._sync_period - self._phases.sync)
        if last_sync > self._syncs:
            self._syncs = last_sync
            self._scrapes = max(self._scrapes, math.floor(self._upcoming()[2] / self._resolution) - 2)

    def _add_pod(self, now: float, *, first: bool = False) -> None:
        """The `first` ones have their start-up behind them."""
        lag = (self._phases.lag + self._pods_made * _GOLDEN) % 1 * self._resolution
        self._pods_made += 1
        servers = {name: ModelledServer.start(now, limits, self._resolution) for name, limits in self._limits.items()}
        main, ready_at = self._template.default, 0.0 if first else now + self._ready_after
        startup = {} if first else main.startup
        if startup or main.baseline:
            servers[main.name].imitate(now, main.baseline, startup)
        state = PodState(phase="Pending", ready=False, started_at=now, readiness_changed_at=now)
        available_at = ready_at + self._strategy.min_ready * (not first)
        times = available_at, now + self._pod_start, now + main.startup_seconds if startup else math.inf
        self.pods.append(Pod(f"pod-{self._pods_made}", ready_at, lag, servers, state, *times))
        self._observer.pod_changed(max(now, 0.0), self.pods[-1], "added")

    def _remove_pod(self, now: float, pod: Pod, *why: str) -> None:
        self.pods = [each for each in self.pods if each is not pod]
        self.ready -= pod.state.ready
        for change in (*why, "removed"):
            self._observer.pod_changed(now, pod, change)

    def _change_pods(self, now: float) -> None:
        main = self._template.default
        for pod in self.pods:
            if pod.running_at <= now:
                pod.state.phase, pod.running_at = "Running", math.inf
            if pod.startup_ends_at <= now:
                pod.servers[main.name].imitate(now, main.baseline, {})
                pod.startup_ends_at = math.inf
            if pod.ready_at <= now and not pod.state.ready:
                pod.state.become_ready(now)
                self.ready += 1
                self._observer.pod_changed(now, pod, "ready")
        self._announce(now)  # a rollout's surge, before the old pod goes
        self._reconcile(now)

    def _reconcile(self, now: float) -> None:
        while (moves := self._strategy.next_moves(now, self._desired, self.pods)) != ([], 0):
            for pod in reversed(moves[0]):
                self._remove_pod(now, pod, *["retired"] * pod.outdated)
            for _ in range(moves[1]):
                self._add_pod(now)
        self._next_pod_change = min((pod.next_change(now) for pod in self.pods), default=math.inf)
        self.changed_at = now
        self._announce(now)
        if self._replacing is not None and is_replaced(self.pods, self.ready, self._replacing, self._desired):
            self._replacing = None
            self._observer.replaced(now)

    def _announce(self, now: float) -> None:
        if self._told != (counts := (self._desired, self.ready)):
            self._told = counts
            self._observer.scale_changed(now, *counts)

    def _scrape(self, now: float) -> None:
        self._scrapes += 1
        for pod in self.pods if self._keys else ():
            time, born, earlier = now - pod.lag, pod.state.started_at, pod.look
            if time <= born:
                continue
            if earlier is None and time - born >= _LEAST_FIRST_WINDOW:
                earlier = Look(born, dict.fromkeys([*pod.servers, *self._idle], Usage()))
            pod.look = Look(time, {name: server.usage(time) for name, server in pod.servers.items()} | self._idle)
            pod.state.samples = take_samples(self._keys, earlier, pod.look)

    def _sync(self, now: float) -> bool:
        self._syncs += 1
        states = [pod.state for pod in self.pods]
        current = self._desired
        values = single_values(self._metrics, states, self.external)
        decision = self._controller.reconcile(now, current, states, values)
        news = self._observer.decided(now, current, decision)
        if decision.replicas == current:
            return news
        if decision.replicas > MAX_REPLICAS:
            raise ConfigError(
                f"the HPA goes to {decision.replicas} replicas, above the model's {MAX_REPLICAS}: lower maxReplicas"
            )
        self._desired = decision.replicas
        self._reconcile(now)
        return True


@lru_cache(4096)
def _shares(
    levels: tuple[tuple[str, float], ...], per_replica: bool, failing: frozenset[str], replicas: int
) -> tuple[Mapping[str, float], list[Mapping[str, float]]]:
    own, external = Load(dict(levels), per_replica, failing=failing).divide()
    return external.readable(), [share.levels for share in own.split(replicas)]
