"""How well the replicas followed the load: one fold, for live, recorded and predicted runs alike."""

import heapq
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise, repeat

from .events import (
    ApplicationRead,
    Event,
    LoadForeseen,
    PodDescribed,
    QueueRead,
    ReplicaChanged,
    RunEnded,
    ScaleChanged,
    StepEnded,
    StepStarted,
    ThrottlingFound,
    TickSent,
    TraceStated,
)
from .load import CPU, MEMORY
from .overloads import Overload, Span, overload_of, until, with_throttling
from .replica_count import ReplicaCount
from .tally import Demand, Slack, Tally, add_count, add_demand, add_pods, add_slack
from .units import format_duration, format_share

_EPISODES_SHOWN = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Scores:
    """docs/scores.md defines them. One is None where what it needs is not known or not there, such as a queue."""

    overloaded_seconds: float | None = None
    longest_overload_seconds: float | None = None
    unserved: float | None = None
    throttled_seconds: float | None = None
    peak_backlog: int | None = None
    final_backlog: int | None = None
    longest_wait_seconds: float | None = None
    mean_wait_seconds: float | None = None
    dropped: float | None = None
    interrupted: int | None = None
    cost: float | None = None
    core_hours: float | None = None
    gib_hours: float | None = None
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

    @property
    def has_queue(self) -> bool:
        return self.peak_backlog is not None

    @property
    def is_throttled(self) -> bool:
        """A throttled trace lacks the demand that was held back, so `unserved` is only the least that it can be."""
        return bool(self.throttled_seconds)

    def is_unknown(self, key: str) -> bool:
        return key == "unserved" and self.is_throttled

    @property
    def service_seconds(self) -> float:
        """Give the one figure for what users feel: a queue's longest wait, or else the time of overload."""
        return (self.longest_wait_seconds if self.has_queue else self.overloaded_seconds) or 0.0


def _at(time: float, times: Sequence[float], values: Sequence[float]) -> float:
    return values[max(bisect_right(times, time) - 1, 0)]


class ScoreKeeper:
    """A listener. The run is scored from its first tick to the end of its last step."""

    def __init__(self) -> None:
        self._pod = PodDescribed(t=0.0, capacity={}, requests={}, baseline={})
        self._levels: Mapping[str, float] | None = None
        self._application: Mapping[str, float] = {}
        self._traces: dict[str, TraceStated] = {}  # with all of their samples, at the run's times
        self._throttled: list[Span] = []
        self.queue: QueueRead | None = None
        self._now = 0.0
        self._count = ReplicaCount()
        self._has_steps = False
        self._ended = False
        self._tally = Tally()
        self._resources: dict[str, int] = {}  # each with the index by which the tally knows it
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
            case ThrottlingFound():
                self._throttled.append((event.start, event.start + event.seconds))
            case ScaleChanged():
                self.pass_time(event.t)
                self._score_move_to(event.desired)
                self._count.update(event)
            case PodDescribed():
                self.pass_time(event.t)
                self._pod = event
            case QueueRead():
                self.queue = event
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

    def _score_move_to(self, desired: int) -> None:
        if self._levels is None:  # set-up is not scored
            self._tally.peak = desired
        else:
            add_count(self._tally, self._count.desired, desired)

    def pass_time(self, now: float) -> None:
        if now > self._now and self._levels is not None:
            own = self._application
            self._score([self._now, now], {key: [level + own.get(key, 0)] for key, level in self._levels.items()})
        self._now = max(self._now, now)

    def _score(self, times: Sequence[float], levels: Mapping[str, Sequence[float]]) -> None:
        """Each level lasts from its time to the next. The count is the same throughout."""
        if self._traces:
            times, levels = self._by_own_samples(times, levels)
        tally = self._tally
        pod = self._pod
        spans = [end - start for start, end in pairwise(times)]
        self._now = times[-1]
        reserved = pod.requests if pod.reserved is None else pod.reserved  # which an old record lacks
        add_pods(tally, self._count.desired, reserved.get(CPU, 0), reserved.get(MEMORY, 0), times[-1] - times[0])
        for resource, slack in ((CPU, tally.cpu), (MEMORY, tally.memory)):
            if resource in pod.requests and (resource in levels or pod.baseline.get(resource)):
                requested = pod.requests[resource] * self._count.desired
                baseline = pod.baseline.get(resource, 0) * self._count.ready
                for level, span in zip(levels.get(resource) or repeat(0), spans, strict=False):
                    add_slack(slack, requested, baseline + level, span)
        known = [self._demands(resource, each) for resource, each in levels.items() if resource in pod.capacity]
        for start, span, demand in zip(times, spans, _neediest(known), strict=False):
            if span:
                add_demand(tally, start, span, demand, self._count.ready)

    def _demands(self, resource: str, levels: Sequence[float]) -> list[Demand]:
        index = self._resources.setdefault(resource, len(self._resources))
        return [Demand(index, level, self._pod.capacity[resource]) for level in levels]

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
                pods = self._count.ready if stated.per_replica else 1
                own = self._application.get(resource, 0)
                finer[resource] = [_at(each, stated.times, stated.values) * pods + own for each in starts]
            else:
                finer[resource] = [_at(each, ticks, sent) for each in starts]
        return [*starts, times[-1]], finer

    def overloads(self) -> list[Overload]:
        """Give the longest overloads, the very longest first."""
        every = _overloads(self._tally, [*self._resources], until(self._throttled, self._now))
        return heapq.nlargest(_EPISODES_SHOWN, every, key=_length)

    def longest_overload(self) -> Overload | None:
        return longest_overload(self._tally, [*self._resources], until(self._throttled, self._now))

    def scores(self) -> Scores:
        pod = self._pod
        throttled = until(self._throttled, self._now)
        return scores_of(self._tally, self._changed_pods, self.queue, throttled, pod.price, has_vpa=bool(pod.resized))


def _neediest(by_resource: Sequence[Sequence[Demand]]) -> Iterable[Demand]:
    """Give, for each moment, the demand that needs the most pods."""
    if not by_resource:
        return repeat(Demand(-1, 0, 1))
    if len(by_resource) == 1:
        return by_resource[0]
    moments = zip(*by_resource, strict=False)
    return (max(demands, key=lambda each: each.level / each.capacity) for demands in moments)


def _length(overload: Overload) -> int:
    return round(overload.seconds * 1000)


def _overloads(tally: Tally, resources: Sequence[str], throttled: Sequence[Span]) -> list[Overload]:
    return with_throttling((overload_of(each, resources) for each in tally.episodes), throttled)


def longest_overload(tally: Tally, resources: Sequence[str], throttled: Sequence[Span]) -> Overload | None:
    if throttled:
        return max(_overloads(tally, resources, throttled), key=_length)
    return overload_of(tally.episodes[tally.longest], resources) if tally.episodes else None


def scores_of(
    tally: Tally,
    changed_pods: Counter[str],
    queue: QueueRead | None,
    throttled: Sequence[Span],
    price: Mapping[str, float] | None,
    *,
    has_vpa: bool,
) -> Scores:
    """`changed_pods` counts each `ReplicaChanged.change`."""

    def share(part: float) -> float | None:
        return round(100 * part / tally.seconds, 4) if tally.seconds else None

    def unused(slack: Slack) -> float | None:
        return round(slack.unused / slack.requested, 6) if slack.requested else None

    def changed(change: str) -> int | None:
        return changed_pods[change] if has_vpa else changed_pods[change] or None

    longest = tally.episodes[tally.longest].seconds if tally.episodes else 0.0
    overloaded = tally.overloaded_seconds
    if throttled:
        episodes = (Overload(each.seconds, each.start, "", 0, 0) for each in tally.episodes)
        lengths = [each.seconds for each in with_throttling(episodes, throttled)]
        overloaded = sum(lengths)
        longest = max(lengths)
    hours = {CPU: tally.millicore_seconds / 1000 / 3600, MEMORY: tally.byte_seconds / 2**30 / 3600}
    is_priced = price and ((tally.requests_cpu and price.get(CPU)) or (tally.requests_memory and price.get(MEMORY)))
    scores = Scores(
        throttled_seconds=round(sum(each.seconds for each in with_throttling((), throttled)), 3) or None,
        core_hours=round(hours[CPU], 9) if tally.requests_cpu else None,
        gib_hours=round(hours[MEMORY], 9) if tally.requests_memory else None,
        cost=round(sum(price.get(key, 0) * hours[key] for key in hours), 9) if price and is_priced else None,
        overloaded_seconds=round(overloaded, 3) if tally.seconds else None,
        longest_overload_seconds=round(longest, 3) if tally.seconds else None,
        unserved=round(tally.unserved / (tally.needed or 1), 9) if tally.seconds else None,
        replica_hours=round(tally.replica_seconds / 3600, 6),
        peak_replicas=tally.peak,
        changes=tally.changes,
        reversals=tally.reversals,
        cpu_slack=unused(tally.cpu),
        memory_slack=unused(tally.memory),
        evictions=changed("evicted"),
        resizes=changed("resized"),
        oom_kills=changed("oom_killed"),
        under_provisioning_accuracy=share(tally.short),
        over_provisioning_accuracy=share(tally.spare),
        under_provisioning_time_share=share(overloaded),
        over_provisioning_time_share=share(tally.surplus_seconds),
    )
    if not queue:
        return scores
    return replace(
        scores,
        peak_backlog=queue.peak_backlog,
        final_backlog=queue.backlog,
        longest_wait_seconds=round(queue.longest_wait, 3),
        mean_wait_seconds=round(queue.total_wait / max(queue.arrived, 1), 3),
        dropped=round(queue.dropped / max(queue.arrived, 1), 12),
        interrupted=queue.interrupted,
    )


def once_worked_off(scores: Scores, queue: QueueRead | None) -> Scores:
    """Give the scores with the wait and the drops that the final backlog still has before it."""
    if not (queue and queue.backlog):
        return scores
    return replace(
        scores,
        longest_wait_seconds=round(max(queue.longest_wait, queue.last_wait), 3),
        mean_wait_seconds=round((queue.total_wait + queue.backlog * queue.drain / 2) / queue.arrived, 3),
        dropped=round((queue.dropped + queue.doomed) / queue.arrived, 12),
    )


def format_total(amount: float) -> str:
    """Give hours or money to three figures, and to more only before the point."""
    return f"{Decimal(f'{amount:.3g}'):f}" if amount < 100 else f"{amount:.0f}"


def format_score(key: str, value: float) -> str:
    """Give a score finely enough to set it against a bound."""
    if key.endswith("_seconds"):
        return format_duration(round(value, 1))
    if key in ("unserved", "dropped"):
        return format_share(value)
    return f"{value:.6g}" if value % 1 else f"{value:.0f}"
