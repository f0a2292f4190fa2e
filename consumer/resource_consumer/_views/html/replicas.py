"""What each replica did, for any number of them: a lane over time for a few, and totals for many."""

from dataclasses import dataclass, field
from typing import Self

from ..._core.events import LoadJudged, ReplicaJudged
from .series import SEVERITY, Delivery, Series

FIRST_LANES = 16  # for the replicas that come first
FAILURE_LANES = 16  # for any others, from their first failure on
OTHERS = FIRST_LANES + FAILURE_LANES  # the lane that the rest share
MAX_TOTALS = 2000
_COLUMNS = 240


class Column(dict[tuple[int, str], Delivery]):
    """One stretch of time, by lane and resource."""

    def merge(self, later: Self) -> None:
        for key, delivery in later.items():
            if self.setdefault(key, delivery) is not delivery:
                self[key].merge(delivery)


@dataclass(slots=True)
class ReplicaTotals:
    """`sums` has, for each resource, the count of intervals with a reading and the sums of asked and measured."""

    first: float
    last: float
    worst: ReplicaJudged
    failures: int = 0
    sums: dict[str, tuple[int, float, float]] = field(default_factory=dict)


class Replicas:
    def __init__(self) -> None:
        self.lanes: dict[str, int] = {}
        self.columns: Series[Column] = Series(_COLUMNS)
        self.totals: dict[str, ReplicaTotals] = {}
        self.dropped_any = False
        self._column = Column()

    def add(self, judged: ReplicaJudged) -> None:
        name = judged.replica
        failed = judged.outcome.failed
        if len(self.lanes) < (OTHERS if failed else FIRST_LANES):
            self.lanes.setdefault(name, len(self.lanes))
        key = (self.lanes.get(name, OTHERS), judged.resource)
        if delivery := self._column.get(key):
            delivery.add(judged)
        else:
            self._column[key] = Delivery.of(judged)

        totals = self.totals.get(name)
        if totals is None:
            if len(self.totals) >= MAX_TOTALS:
                self._make_room()
            totals = self.totals[name] = ReplicaTotals(judged.t, judged.t, judged)
        totals.last = judged.t
        if failed:
            totals.failures += 1
        if SEVERITY[judged.outcome] > SEVERITY[totals.worst.outcome]:
            totals.worst = judged
        if judged.measured is not None and not judged.outcome.left_out:
            count, asked, measured = totals.sums.get(judged.resource, (0, 0.0, 0.0))
            totals.sums[judged.resource] = (count + 1, asked + judged.asked, measured + judged.measured)

    def close_interval(self, total: LoadJudged) -> None:
        """A replica's event has no interval of its own: it is that of the total which follows."""
        self.columns.add(total.start, total.end, self._column)
        self._column = Column()

    def _make_room(self) -> None:
        """Forget a quarter at once, so that sorting is rare: the healthy first, and of those the longest gone."""
        self.dropped_any = True
        ranked = sorted(self.totals.items(), key=lambda item: (bool(item[1].failures), item[1].last))
        for name, _ in ranked[: MAX_TOTALS // 4]:
            del self.totals[name]
