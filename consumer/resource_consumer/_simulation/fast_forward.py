"""The middle of a long step, with no judging of each tick: modelled servers are exact, so there is nothing to find."""

import math
from collections.abc import Callable

from .._core.events import Listener, LoadForeseen
from .._core.load import CPU, EXTERNAL, MEMORY
from .._core.units import TIME_ROUNDING
from .._scenario.steps import Step
from .._workload.template import PodTemplate
from .cluster import Cluster

_TICKS_AT_A_TIME = 4096


class FastForward:
    """Ticks count from the step's start, which is the run's tick `origin`."""

    def __init__(
        self, cluster: Cluster, pod: PodTemplate, step: Step, origin: int, period: float, emit: Listener
    ) -> None:
        self._cluster, self._step, self._origin, self._period, self._emit = cluster, step, origin, period, emit
        container = pod.find(step.container)
        assert container
        self._container, self._resources = container, [*step.levels_at(0)]
        self._needs_pods = any(not key.startswith(EXTERNAL) and shape.peak for key, shape in step.shapes.items())
        self._must_fit = "saturation" not in step.allow
        self._times: list[float] = []
        self._levels: list[dict[str, float]] = []
        self._pods_seen: int | None = None
        self._most: dict[str, float] = {}
        self._limits = self._capacity()

    def _capacity(self) -> dict[str, float]:
        """The most that the ready pods can hold in equal shares."""
        pods, name, is_oom = self._cluster.pods, self._container.name, "oom" in self._step.allow
        if self._cluster.workload.has_sizes or self._pods_seen != pods.ready:
            sizes = [*pods.sizes(ready=True)] if self._cluster.workload.has_sizes else [pods.admitted]
            self._pods_seen, self._most = (
                pods.ready,
                {
                    key: float(min(size.most[name, key] for size in sizes) - self._container.baseline.get(key, 0))
                    * pods.ready
                    for key in self._resources
                    if any(key in size.limits[name] for size in sizes) and not (is_oom and key == MEMORY)
                },
            )
        return self._most

    def run(self, now: float, tick: int, last: int, must_stop: Callable[[float], object]) -> tuple[float, int]:
        """From the tick before `tick`, which has been sent. Gives the time reached, and the next tick to send."""
        cluster, period, origin = self._cluster, self._period, self._origin
        levels, hold = self._step.levels_at((tick - 1) * period), cluster.workload.hold_levels
        times, history = self._times, self._levels = [now], [levels]
        for first in range(tick, last, _TICKS_AT_A_TIME):
            end = min(first + _TICKS_AT_A_TIME, last)
            for turn, following in (*self._turns(first, end), (end, None)):
                due = (origin + turn) * period
                if due >= cluster.next_turn and (stop := self._go(due, levels, must_stop)):
                    self.tell(stop)
                    return stop, math.floor(stop / period + TIME_ROUNDING) + 1 - origin
                if following is None:
                    break
                if self._must_fit and self._saturates(following):
                    self.tell(due)
                    return due, turn
                hold(due, levels := following)
                times.append(due)
                history.append(levels)
            self.tell(now := (origin + end) * period)
            if end == last or must_stop(now):
                return now, end
            hold(now, levels)
        return now, tick

    def _go(self, due: float, levels: dict[str, float], must_stop: Callable[[float], object]) -> float | None:
        """Up to a tick that changes the load. Gives the time at which it had to stop short of that, if it did."""
        cluster, workload = self._cluster, self._cluster.workload
        resizes = cluster.pods.resizes
        while (now := cluster.advance(due)) < due:
            if must_stop(now) or (self._must_fit and self._saturates(levels)):
                return now
            if workload.needs_resharing(now) or resizes != cluster.pods.resizes:
                resizes = cluster.pods.resizes
                workload.hold_levels(now, levels)
        return None

    def _turns(self, first: int, end: int) -> list[tuple[int, dict[str, float]]]:
        shapes, period = self._step.shapes, self._period
        ticks = sorted({tick for shape in shapes.values() for tick in shape.turns(first, end, period)})
        if len(shapes) != 1:
            return [(tick, self._step.levels_at(tick * period)) for tick in ticks]
        ((resource, shape),) = shapes.items()
        at, digits = shape.at, None if resource in (CPU, MEMORY) else 3
        return [(tick, {resource: round(at(tick * period), digits)}) for tick in ticks]

    def _saturates(self, levels: dict[str, float]) -> bool:
        for resource, most in self._capacity().items():
            if levels[resource] > most:
                return True
        return self._needs_pods and not self._cluster.pods.ready and "oom" not in self._step.allow

    def tell(self, now: float) -> None:
        """What has been sent since the last call. It has to come before any other event."""
        times, history = self._times, self._levels
        if times and now > times[0]:
            levels = {resource: [each[resource] for each in history] for resource in self._resources}
            event = LoadForeseen(t=now, times=times[:], levels=levels, limits=self._limits)
            times[:], history[:] = [now], history[-1:]
            self._emit(event)
        self._limits = self._capacity()
