"""How well the replicas followed the load: one fold, for live, recorded and predicted runs alike."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .events import (
    ApplicationRead,
    Event,
    LoadForeseen,
    PodDescribed,
    ReplicaChanged,
    RunEnded,
    ScaleChanged,
    StepEnded,
    StepStarted,
    TickSent,
    TraceStated,
)
from .load import CPU, MEMORY

_EPISODES_KEPT = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Scores:
    """docs/scores.md defines them. One is None where the pods' capacity or requests are not known, or no VPA is."""

    overloaded_seconds: float | None = None
    longest_overload_seconds: float | None = None
    replica_hours: float = 0.0
    peak_replicas: int = 0
    changes: int = 0
    reversals: int = 0
    cpu_slack: float | None = None
    memory_slack: float | None = None
    evictions: int | None = None
    resizes: int | None = None
    oom_kills: int | None = None
    under_provisioning_accuracy: float | None = None
    over_provisioning_accuracy: float | None = None
    under_provisioning_time_share: float | None = None
    over_provisioning_time_share: float | None = None


class Overload(NamedTuple):
    """One unbroken stretch. The last three are from its worst moment."""

    seconds: float
    start: float
    resource: str
    demand: float
    capacity: float


def _at(time: float, times: Sequence[float], values: Sequence[float]) -> float:
    return values[max(bisect_right(times, time) - 1, 0)]


class ScoreKeeper:
    """A listener. The run is scored from its first tick to the end of its last step."""

    def __init__(self) -> None:
        self._pod = PodDescribed(t=0.0, capacity={}, requests={}, baseline={})
        self._levels: Mapping[str, float] | None = None
        self._application: Mapping[str, float] = {}
        self._traces: dict[str, TraceStated] = {}  # with all of their samples, at the run's times
        self._now, self._desired, self._ready, self._direction = 0.0, 0, 0, 0
        self._peak = self._changes = self._reversals = 0
        self._replica_seconds = self._seconds = self._overloaded = self._short = self._spare = self._surplus = 0.0
        self._requested, self._unused = dict.fromkeys((CPU, MEMORY), 0.0), dict.fromkeys((CPU, MEMORY), 0.0)
        self._knows_capacity = self._has_steps = self._ended = False
        self._overload: Overload | None = None
        self._worst = 0.0  # the open overload's highest demand, in pods
        self._overloads: list[Overload] = []
        self._changed_pods: Counter[str] = Counter()

    def __call__(self, event: Event) -> None:
        if self._ended:
            return
        match event:
            case TickSent():
                self.pass_time(event.t)
                self._levels = event.levels
            case LoadForeseen():
                self.pass_time(event.times[0])
                self._score([*event.times, event.t], event.levels)
                self._levels = {resource: levels[-1] for resource, levels in event.levels.items()}
            case StepStarted():
                self.pass_time(event.t)
                self._traces = {}
            case TraceStated():
                trace = self._traces.setdefault(event.resource, replace(event, times=[], values=[]))
                trace.times += [event.t + time for time in event.times]
                trace.values += event.values
            case ScaleChanged():
                self.pass_time(event.t)
                self._note_count(event.desired)
                self._ready = event.ready
            case PodDescribed():
                self.pass_time(event.t)
                self._pod = event
            case ApplicationRead():
                self.pass_time(event.t)
                self._application = event.levels
            case ReplicaChanged() if self._levels is not None:
                self._changed_pods[event.change] += 1
            case StepEnded():
                self._has_steps = True
                self.pass_time(event.end)
            case RunEnded():
                self.pass_time(self._now if self._has_steps else event.t)
                self._ended = True

    def _note_count(self, desired: int) -> None:
        if self._levels is None:  # set-up is not scored
            self._peak = desired
        elif direction := (desired > self._desired) - (desired < self._desired):
            self._changes += 1
            self._reversals += direction == -self._direction
            self._direction, self._peak = direction, max(self._peak, desired)
        self._desired = desired

    def pass_time(self, now: float) -> None:
        if now > self._now and self._levels is not None:
            own = self._application
            self._score([self._now, now], {key: [level + own.get(key, 0)] for key, level in self._levels.items()})
        self._now = max(self._now, now)

    def _score(self, times: Sequence[float], levels: Mapping[str, Sequence[float]]) -> None:
        """Each level lasts from its time to the next. The count is the same throughout."""
        if self._traces:
            times, levels = self._by_own_samples(times, levels)
        spans = [end - start for start, end in zip(times, times[1:], strict=False)]  # noqa: RUF007
        seconds, pod, ready, self._now = times[-1] - times[0], self._pod, self._ready, times[-1]
        self._replica_seconds += self._desired * seconds
        for resource, request in pod.requests.items():
            if resource in levels or resource in pod.baseline:
                room = request * self._desired - pod.baseline.get(resource, 0) * ready
                used = zip(levels[resource], spans, strict=True) if resource in levels else [(0, seconds)]
                self._unused[resource] += sum([(room - level) * span for level, span in used if level < room])
                self._requested[resource] += request * self._desired * seconds
        known = [resource for resource in levels if resource in pod.capacity]
        self._knows_capacity |= bool(known)
        if not known:
            self._end_overload()
            return
        needs = [[level / pod.capacity[resource] for level in levels[resource]] for resource in known]
        self._seconds += seconds
        for index, need in enumerate(needs[0] if len(needs) == 1 else map(max, *needs)):
            span, needed = spans[index], math.ceil(need - 1e-9)
            if needed > ready:
                self._short += (needed - ready) / needed * span
                self._overloaded += span
                resource = next(key for key, each in zip(known, needs, strict=True) if each[index] == need)
                self._extend_overload(times[index], span, need - ready, resource, levels[resource][index])
                continue
            if self._overload and span:
                self._end_overload()
            if needed < ready:
                self._spare += (ready - needed) / (needed if needed > 1 else 1) * span
                self._surplus += span

    def _by_own_samples(
        self, times: Sequence[float], levels: Mapping[str, Sequence[float]]
    ) -> tuple[list[float], dict[str, list[float]]]:
        """Put the traces' samples in place of what the ticks sent of them."""
        turns = {*times[:-1]}
        for trace in self._traces.values():
            turns.update(trace.times[bisect_right(trace.times, times[0]) : bisect_left(trace.times, times[-1])])
        starts = sorted(turns)
        ticks = times[:-1]
        finer = {}
        for resource, sent in levels.items():
            if stated := self._traces.get(resource):
                pods, own = self._ready if stated.per_replica else 1, self._application.get(resource, 0)
                finer[resource] = [_at(each, stated.times, stated.values) * pods + own for each in starts]
            else:
                finer[resource] = [_at(each, ticks, sent) for each in starts]
        return [*starts, times[-1]], finer

    def _extend_overload(self, start: float, span: float, lack: float, resource: str, demand: float) -> None:
        so_far = self._overload
        seconds, start = (so_far.seconds + span, so_far.start) if so_far else (span, start)
        if not so_far or lack > self._worst:
            self._worst = lack
            self._overload = Overload(seconds, start, resource, demand, self._pod.capacity[resource] * self._ready)
        else:
            self._overload = Overload(seconds, *so_far[1:])

    def _end_overload(self) -> None:
        if self._overload:
            keep = heapq.heappush if len(self._overloads) < _EPISODES_KEPT else heapq.heappushpop
            keep(self._overloads, self._overload)
        self._overload = None

    def overloads(self) -> list[Overload]:
        """The longest first."""
        return sorted(
            filter(None, [*self._overloads, self._overload]), key=lambda each: (-round(each.seconds, 3), each.start)
        )

    def scores(self) -> Scores:
        def share(part: float) -> float | None:
            return round(100 * part / self._seconds, 4) if self._seconds else None

        def slack(resource: str) -> float | None:
            return round(self._unused[resource] / self._requested[resource], 6) if self._requested[resource] else None

        evictions, resizes, kills = (
            self._changed_pods[change] if self._pod.resized else self._changed_pods[change] or None
            for change in ("evicted", "resized", "oom_killed")
        )
        longest = max((each.seconds for each in self.overloads()), default=0.0)
        return Scores(
            overloaded_seconds=round(self._overloaded, 3) if self._knows_capacity else None,
            longest_overload_seconds=round(longest, 3) if self._knows_capacity else None,
            replica_hours=round(self._replica_seconds / 3600, 6),
            peak_replicas=self._peak,
            changes=self._changes,
            reversals=self._reversals,
            cpu_slack=slack(CPU),
            memory_slack=slack(MEMORY),
            evictions=evictions,
            resizes=resizes,
            oom_kills=kills,
            under_provisioning_accuracy=share(self._short),
            over_provisioning_accuracy=share(self._spare),
            under_provisioning_time_share=share(self._overloaded),
            over_provisioning_time_share=share(self._surplus),
        )
