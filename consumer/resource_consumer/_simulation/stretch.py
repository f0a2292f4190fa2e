"""The middle of a long step, whose ticks are not judged: modelled servers are exact, so there is nothing to find."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from .._core.events import Event, LoadForeseen, ReplicaChanged, ScaleChanged
from .cluster import Cluster

_TIME = attrgetter("time")
_OF_QUEUE = ("arrivals", "capacity", "backlog", "wait")


class Stretch:
    """Makes events of the rounds that the engine has sent.

    Of a count that moved untold, a verdict needs only the last move and what the HPA's samples may still show, which
    is the last `reach` seconds. The load before that is given as its mean.
    """

    def __init__(self, cluster: Cluster, reach: float) -> None:
        self._state = cluster.state
        self._reach = reach
        self._sources = {
            resource: source
            for resource, source in zip(cluster.resources, cluster.state.load.sources, strict=True)
            if source.ticks.times
        }
        self._forget()

    def events(self, desired: int, ready: int) -> list[Event]:
        """Give the events since the last call. The arguments are the counts that were last told."""
        if not self._state.load.rounds or self._state.now <= self._state.load.rounds[0].time:
            return []
        events = [*self._events(desired, ready)]
        self._forget()
        return events

    def _events(self, desired: int, ready: int) -> Iterator[Event]:
        state = self._state
        rounds = state.load.rounds
        first = self._first_needed()
        if first:
            seconds = state.now - rounds[0].time
            means = {resource: [source.delivered / seconds] for resource, source in self._sources.items()}
            yield LoadForeseen(t=rounds[first].time, times=[rounds[0].time], levels=means)
        limits = {resource: source.most for resource, source in self._sources.items() if source.most < math.inf}
        without_pods = {resource: 0.0 for resource, source in self._sources.items() if not source.is_external}
        for counts, alike in groupby(rounds[first:], attrgetter("desired", "ready")):
            own = [*alike]
            times = [*map(_TIME, own)]
            last = first + len(times)
            if counts[0] > desired:
                yield ReplicaChanged(t=times[0], replica=f"pod-{state.pods.made}", change="added")
            if counts != (desired, ready):
                desired, ready = counts
                yield ScaleChanged(t=times[0], desired=desired, ready=ready)
            levels = {resource: source.totals_sent[first:last] for resource, source in self._sources.items()}
            end = rounds[last].time if last < len(rounds) else state.now
            queue = {key: [*map(attrgetter(key), own)] for key in _OF_QUEUE} if state.load.has_queue else {}
            yield LoadForeseen(t=end, times=times, levels=levels, limits=limits if ready else without_pods, queue=queue)
            first = last

    def _first_needed(self) -> int:
        state = self._state
        rounds = state.load.rounds
        last_move = state.counts[bisect_left(state.counts, state.now, 1, key=_TIME) - 1].time
        if last_move <= rounds[0].time:
            return 0
        before_the_move = bisect_left(rounds, last_move, key=_TIME) - 1
        return max(0, min(before_the_move, bisect_right(rounds, state.now - self._reach, key=_TIME) - 1))

    def _forget(self) -> None:
        load = self._state.load
        load.rounds.clear()
        load.is_stale = True  # so that the next rounds begin now
        for source in load.sources:
            source.totals_sent.clear()
            source.delivered = 0.0
