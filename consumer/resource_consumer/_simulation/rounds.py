"""The rounds of requests that are judged. It stands where a live run has its dispatcher and its servers."""

import copy
from collections.abc import Sequence
from itertools import pairwise

from .._core.events import Event, Listener, ReplicaChanged, RequestEnded, ScaleChanged, TickSent
from .._core.load import CPU, EXTERNAL, STORE_NAME, Load
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING
from .._judging.delivery.judge import Judge, Round
from .._judging.delivery.meter import CPU_WINDOW
from .cluster import Cluster
from .findings import Servers, foreseen_findings


class Rounds:
    """A listener. If `detailed`, it tells of each replica. `open` is the round whose interval is still to be judged."""

    def __init__(self, cluster: Cluster, settings: Settings, emit: Listener, *, detailed: bool) -> None:
        self.open: Round | None = None
        self.count = 0
        self.changed_at = 0.0  # the load or the pods
        self.needs_resharing = False
        self._cluster = cluster
        self._settings = settings
        self._emit = emit
        self._detailed = detailed
        self._joined_at = 0.0  # when a pod last had its first load
        self._recent: tuple[Round, ...] = ()  # those that a mean of CPU may reach back to
        self._linked: list[str] = []
        # The pods that the last round went to, and how many of them have been killed since.
        self._names: list[str] = []
        self._servers: tuple[tuple[Servers, int], ...] = ()
        self._replicas = self._killed = 0

    def fork(self, cluster: Cluster, emit: Listener) -> "Rounds":
        twin = copy.copy(self)
        twin._cluster = cluster
        twin._emit = emit
        return twin

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged):
            self.changed_at = event.t
            self.needs_resharing |= event.ready != self._replicas
        elif isinstance(event, ReplicaChanged) and event.change == "resized":
            self.changed_at = event.t
        elif isinstance(event, ReplicaChanged) and event.change == "oom_killed":
            self._killed += 1

    def send(self, judge: Judge, load: Load, tick: int, *, reshared: bool = False) -> None:
        now = self._cluster.state.now
        replicas = self._cluster.state.pods.ready
        if self.needs_resharing or (self.open and load != self.open.load):
            self.changed_at = now
        self._emit(
            TickSent(
                t=now,
                round=self.count,
                tick=tick,
                due=now,
                replicas=replicas,
                levels=load.totals(replicas),
                off_grid=reshared,
                reshared=reshared,
                container=load.container,
            )
        )
        if self._detailed:
            own, external = load.divide()
            names = self._cluster.ready_names() if own.levels else []
            self._report_requests([*names, STORE_NAME] if external.levels or STORE_NAME in self._linked else names)
        if self.open:
            self._close(judge, self.open)
        self.open = Round(self.count, tick, now, load, replicas)
        self.count += 1
        while len(self._recent) > 1 and self._recent[1].sent < now - CPU_WINDOW:
            self._recent = self._recent[1:]
        self._recent = (*self._recent, self.open)
        if replicas > self._replicas:
            self._joined_at = now
        self._names = self._linked
        self._servers = self._cluster.ready_servers()
        self._replicas = replicas
        self._killed = 0
        self.needs_resharing = False

    def skip_to(self, next_tick: float) -> None:
        """Take note that the engine has sent rounds which are not judged."""
        self.open = None
        self.needs_resharing = self.changed_at == self._cluster.state.now
        self._recent = ()
        self._joined_at = next_tick
        self._replicas = self._cluster.state.pods.ready

    def release(self, judge: Judge) -> None:
        self._report_requests([])
        if self.open and not self.open.leaves_a_sliver(self._cluster.state.now, self._settings.period):
            self._close(judge, self.open)
        self.open = None

    def _report_requests(self, receivers: list[str]) -> None:
        now = self._cluster.state.now
        for name in dict.fromkeys(receivers + self._linked):
            self._emit(RequestEnded(t=now, round=self.count, replica=name, sent=now))
        self._linked = receivers

    def _close(self, judge: Judge, sent: Round) -> None:
        """End the interval that `sent` began. It takes in any ticks that only repeated it."""
        now = self._cluster.state.now
        shares = sent.load.per_replica, self._servers, self._settings
        for resource, level in sent.load.levels.items():
            # A real server's CPU is a mean over a window, which may reach back into earlier rounds.
            window = self._cpu_window(now) if resource == CPU else [sent]
            names = [STORE_NAME] if resource.startswith(EXTERNAL) else self._names
            level = _mean_cpu(window, now) if len(window) > 1 else level
            too_soon = resource == CPU and now - CPU_WINDOW + TIME_ROUNDING < self._joined_at
            total, each = foreseen_findings(resource, level, *shares, too_soon=too_soon, killed=self._killed)
            named = list(zip(names, each, strict=False)) if self._detailed else []
            judge.publish(now, sent, now, total, named, window[0].number)

    def _cpu_window(self, now: float) -> Sequence[Round]:
        old_enough = sum(each.sent <= now - CPU_WINDOW + TIME_ROUNDING for each in self._recent)
        return self._recent[max(old_enough - 1, 0) :]


def _mean_cpu(window: Sequence[Round], now: float) -> int:
    times = [*(each.sent for each in window), now]
    used = sum(each.load.cpu * (end - start) for each, (start, end) in zip(window, pairwise(times), strict=True))
    return round(used / (now - times[0])) if now > times[0] else window[-1].load.cpu
