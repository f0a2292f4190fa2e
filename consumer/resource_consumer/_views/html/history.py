"""The fold behind the report: everything that it shows and the summary does not hold."""

from collections import defaultdict

from ..._core.events import (
    ApplicationRead,
    AutoscalerRead,
    Event,
    LoadJudged,
    ReplicaJudged,
    RequestEnded,
    ScaleChanged,
    TickSent,
    TicksMissed,
)
from .replicas import Replicas
from .series import SEVERITY, Delivery, Range, Series
from .timeline import Timeline

MAX_RESOURCES = 8


class History:
    def __init__(self) -> None:
        self.end = 0.0
        self.loads: defaultdict[str, Series[Delivery]] = defaultdict(Series)
        self.readings: defaultdict[str, Series[Range]] = defaultdict(Series)
        self.application: defaultdict[str, Series[Range]] = defaultdict(Series)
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
            case TickSent(off_grid=False):
                self.lateness.add(event.due, event.due, Range.of(t - event.due))
            case TicksMissed():
                self.missed.add(t, t, Range.of(event.count))
            case ScaleChanged():
                self.desired.add(t, t, Range.of(event.desired))
                self.ready.add(t, t, Range.of(event.ready))
            case AutoscalerRead():
                self.readings[event.resource].add(t, t, Range.of(event.total))
            case ApplicationRead():
                for resource, level in event.levels.items():
                    self.application[resource].add(t, t, Range.of(level))
            case _:
                self.timeline(event)

    def resources(self) -> list[str]:
        return list(dict.fromkeys([*self.loads, *self.readings]))

    def charted_resources(self) -> list[str]:
        """All of them or, if they are too many, those that fared worst."""

        def severity(resource: str) -> int:
            return max((SEVERITY[bucket.value.worst.outcome] for bucket in self.loads.get(resource, ())), default=0)

        worst = sorted(self.resources(), key=severity, reverse=True)[:MAX_RESOURCES]
        return [resource for resource in self.resources() if resource in worst]
