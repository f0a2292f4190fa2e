"""Sets what the HPA read against what was sent in the time that its samples cover.

A difference matters only if it is enough to change the count. The count then says nothing of this load.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._autoscaling.hpa.spec import Metric
from .._core.events import AutoscalerRead, Event
from .._core.load import label
from .._core.units import format_amount
from .platform_state import PlatformState
from .reading_check import ONE_SYNC, USUAL_LAG, ReadingCheck
from .verdict import Verdict


class _Comparison(NamedTuple):
    """Amounts are for one pod. `low` and `high` are the ends of what was sent, with the margin of a measurement.

    `sent` is the end that is nearer to a reading outside them.
    """

    metric: Metric
    pods: int
    read: float
    sent: float
    low: float
    high: float


class Reconciliation:
    """A listener. `state` and `reading` must hear each event before this does."""

    def __init__(self, reading: ReadingCheck, state: PlatformState, *, allows_other_load: bool) -> None:
        self.misled_by = ""  # a difference that has moved the count
        self._reading = reading
        self._state = state
        self._allows_other_load = allows_other_load
        self._count_before = state.desired  # before the last move in this step
        self._moved_at = -math.inf
        self._differs_since = math.inf

    def __call__(self, event: Event) -> None:
        if event is self._state.last_rescale:
            self._count_before = self._state.desired_before
            self._moved_at = event.t
        elif not isinstance(event, AutoscalerRead):
            return
        # A reading and the count that it led to are told in either order.
        is_one_sync = abs(self._moved_at - self._reading.read_at) < ONE_SYNC
        if not is_one_sync or self.misled_by:
            return
        if difference := self.difference(event.t):
            self.misled_by = difference.message

    def difference(self, now: float) -> Verdict | None:
        """Name a difference that nothing sent accounts for, if it has taken the count from where the load would."""
        for each in self._comparisons(now, with_former=True):
            if self._changes_count(each) and self._count_follows(each):
                return self._describe(each)
        return None

    def lasting_difference(self, now: float) -> Verdict | None:
        """Name such a difference only once it has lasted for longer than any one sample can."""
        difference = self.difference(now)
        self._differs_since = min(self._differs_since, now) if difference else math.inf
        return difference if now >= self._differs_since + self._state.shares.reach else None

    def is_open(self, now: float) -> bool:
        """Say whether the reading is off in a way that may be an earlier load's, so that only time can tell."""
        return any(map(self._changes_count, self._comparisons(now, with_former=False)))

    def _comparisons(self, now: float, *, with_former: bool) -> Iterator[_Comparison]:
        """Compare each mean over pods. A single value is served by the run itself, so it takes in nothing else."""
        demand = self._reading.demand
        shares = self._state.shares
        for metric in demand.hpa.spec.metrics:
            read = self._state.reading(metric)
            if not read or not read.pods or metric.is_single_value:
                continue
            sharing = max(shares.replicas, 1)
            arrived = demand.arrived(metric, sharing)
            if not arrived:
                continue
            amounts = [total / sharing for total in arrived]
            if with_former:
                amounts += shares.former(metric.load, now)
            least, most = demand.other_usage.band(metric, read.pods, now, max(USUAL_LAG, shares.reach))
            low = min(amounts) * read.pods + least
            high = max(amounts) * read.pods + most
            low -= demand.margin(metric, low, read.pods)
            high += math.inf if self._allows_other_load else demand.margin(metric, high, read.pods)
            mean = (read.total or 0) / read.pods
            nearest = max(amounts) if mean > high / read.pods else min(amounts)
            sent = nearest + demand.other_usage.steady(metric, read.pods) / read.pods
            yield _Comparison(metric, read.pods, mean, sent, low / read.pods, high / read.pods)

    def _changes_count(self, each: _Comparison) -> bool:
        """Say whether the reading calls for another count than what was sent does."""
        if each.low <= each.read <= each.high:
            return False
        excess = each.read - each.sent
        # The HPA's tolerance keeps a count that it would not have gone to, so the count before matters as well.
        for pods in {each.pods, self._count_before} - {0}:
            sent = self._reading.demand.due(each.metric, pods) or 0
            if self._calls_for(each.metric, sent + excess * pods, pods) != self._calls_for(each.metric, sent, pods):
                return True
        return False

    def _count_follows(self, each: _Comparison) -> bool:
        """Say whether the count is off the load's in the direction in which the reading is."""
        count = self._state.desired
        offsets = (count - self._reading.demand.count_from(start) for start in (count, self._count_before))
        return any(offset * (each.read - each.sent) > 0 for offset in offsets)

    def _calls_for(self, metric: Metric, total: float, pods: int) -> int:
        hpa = self._reading.hpa
        return hpa.clamp(hpa.proposal(metric, max(total, 0), pods))

    def _describe(self, each: _Comparison) -> Verdict:
        resource = each.metric.load
        read = format_amount(resource, round(each.read, 3))
        sent = format_amount(resource, round(each.sent, 3))
        what = f"the HPA read {label(resource)} {read} a pod where the load was {sent}, enough to change the count"
        cause, source = self._source(each)
        return Verdict.inconclusive(cause, f"{what}. {source}")

    def _source(self, each: _Comparison) -> tuple[str, str]:
        """Give a cause and a sentence. Other load in the loaded container is left to `DeliveryCheck`."""
        hpa = self._reading.hpa
        amount = format_amount(each.metric.load, round(abs(each.read - each.sent), 3))
        if each.read > each.sent and hpa.pod and hpa.reads_several_containers(each.metric):
            loaded = hpa.pod.find(self._reading.container)
            others = " or ".join(container.name for container in hpa.pod.containers if container is not loaded)
            fix = "quieten it, scale on a ContainerResource metric, or add `allow: [other_load]`"
            return "other_load", f"The other {amount} is the load of the sidecar {others}: {fix}"
        if each.read > each.sent:
            fix = "see what serves its metrics or, if something else is meant to add to them, add `allow: [other_load]`"
            return "unexplained", f"The other {amount} is unexplained: {fix}"
        if each.pods > self._state.shares.replicas:
            return "unexplained", "Its mean takes in a pod that had no share: see that every ready pod can take load"
        return "unexplained", f"The missing {amount} is unexplained: see what serves its metrics"
