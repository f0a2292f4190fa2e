"""The fold behind the report: everything that it shows and the summary does not hold."""

import math
from collections import defaultdict
from itertools import pairwise

from ..._core.events import (
    ApplicationRead,
    AutoscalerRead,
    Event,
    HpaDecided,
    KedaDecided,
    LoadForeseen,
    LoadJudged,
    Outcome,
    PlatformNoted,
    PodDescribed,
    QueueRead,
    RecommendationChanged,
    ReplicaJudged,
    RequestEnded,
    ScaleChanged,
    TickSent,
    TicksMissed,
)
from ..._core.moves import Move, Moves
from ..._core.replica_count import ReplicaCount
from .queue_chart import QueueHistory
from .readings import Readings
from .replicas import Replicas
from .series import SEVERITY, Delivery, Ends, Range, Series
from .sizing import Sizing
from .timeline import Timeline

MAX_RESOURCES = 8

_MOVES_AT_EACH_END = 150


class History:
    def __init__(self) -> None:
        self.end = 0.0
        self.loads: defaultdict[str, Series[Delivery]] = defaultdict(Series)
        self.readings = Readings()
        self.decisions = Ends[Move](_MOVES_AT_EACH_END)
        self._moves = Moves()
        self.is_foreseen = False  # a long prediction tells only of the readings that led to a change
        self.application: defaultdict[str, Series[Range]] = defaultdict(Series)
        self.capacity: defaultdict[str, Series[Range]] = defaultdict(Series)
        self._each_pod: dict[str, float] = {}
        self._count = ReplicaCount()
        self.sizing = Sizing()
        self.queue = QueueHistory()
        self.desired: Series[Range] = Series()
        self.ready: Series[Range] = Series()
        self.lateness: Series[Range] = Series()
        self.missed: Series[Range] = Series()
        self.replicas = Replicas()
        self.timeline = Timeline()

    def __call__(self, event: Event) -> None:
        t = event.t
        if t > self.end:
            self.end = t
        match event:
            case ReplicaJudged():
                self.replicas.add(event)
            case RequestEnded():
                pass  # as frequent as the above, and the summary has all that is shown of it
            case LoadJudged():
                self.loads[event.resource].add(event.start, event.end, Delivery.of(event))
                self.replicas.close_interval(event)
                self.sizing.add_usage(event.resource, event.start, event.end, event.measured, self._count.ready)
            case LoadForeseen():
                self.is_foreseen = True
                self._add_foreseen(event)
                self.queue.add_foreseen(event)
            case QueueRead():
                self.queue.add_read(event)
            case PodDescribed():
                self._each_pod = event.capacity
                self.sizing.add(event)
                self._note_capacity(t)
            case RecommendationChanged():
                self.sizing.add(event)
                self.timeline(event)
            case TickSent(off_grid=False):
                self.lateness.add(event.due, event.due, Range.of(t - event.due))
            case TicksMissed():
                self.missed.add(t, t, Range.of(event.count))
            case ScaleChanged():
                self._add_count(event)
            case AutoscalerRead():
                self.readings.add(event, self._count.ready)
                self._moves.add_reading(event)
            case HpaDecided() | KedaDecided():
                self._moves.add_decision(event)
                self.timeline(event)
            case PlatformNoted():
                self._moves.add_note(event)
                self.timeline(event)
            case ApplicationRead():
                for resource, level in event.levels.items():
                    self.application[resource].add(t, t, Range.of(level))
            case _:
                self.timeline(event)

    def _add_count(self, event: ScaleChanged) -> None:
        t = event.t
        is_set_up = not (t or self.lateness)
        if is_set_up:  # the run begins from the last of these
            self.desired = Series()
            self.ready = Series()
            self.capacity = defaultdict(Series)
        if move := self._moves.add_count(event, is_set_up=is_set_up):
            self.decisions.add(move)
        self._count.update(event)
        self.desired.add(t, t, Range.of(event.desired))
        self.ready.add(t, t, Range.of(event.ready))
        self._note_capacity(t)

    def _note_capacity(self, t: float) -> None:
        for resource, amount in self._each_pod.items():
            self.capacity[resource].add(t, t, Range.of(amount * self._count.ready))

    def _add_foreseen(self, event: LoadForeseen) -> None:
        for resource, levels in event.levels.items():
            limit = event.limits.get(resource, math.inf)
            for (start, end), asked in zip(pairwise([*event.times, event.t]), levels, strict=False):
                outcome = Outcome.SATURATED if asked > limit else Outcome.DELIVERED
                judged = ReplicaJudged(
                    t=end,
                    round=0,
                    replica="",
                    resource=resource,
                    asked=asked,
                    measured=min(asked, limit),
                    outcome=outcome,
                )
                self.loads[resource].add(start, end, Delivery.of(judged))
                self.sizing.add_usage(resource, start, end, judged.measured, self._count.ready)

    def resources(self) -> list[str]:
        return [*self.loads]

    def peak_asked(self, resource: str) -> float:
        """Give the largest amount, whatever its sign."""
        ranges = [bucket.value.asked for bucket in self.loads.get(resource, ())]
        return max((max(each.high, -each.low) for each in ranges), default=0)

    def charted_resources(self) -> list[str]:
        """Give all resources or, if they are too many, those that fared worst."""

        def severity(resource: str) -> int:
            return max((SEVERITY[bucket.value.worst.outcome] for bucket in self.loads.get(resource, ())), default=0)

        worst = sorted(self.resources(), key=severity, reverse=True)[:MAX_RESOURCES]
        return [resource for resource in self.resources() if resource in worst]
