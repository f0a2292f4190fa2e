"""Values over time in bounded memory. Merging keeps the extremes and the worst outcome, so no brief dip is lost."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

from ..._core.events import LoadJudged, Outcome, ReplicaJudged

# An interval that was not judged says less than one that was, so it ranks lowest.
_MILD = [Outcome.LEFT, Outcome.SETTLING, Outcome.DELIVERED, Outcome.BELOW_IDLE, Outcome.UNVERIFIED, Outcome.SATURATED]
SEVERITY = {outcome: _MILD.index(outcome) if outcome in _MILD else len(_MILD) for outcome in Outcome}


@dataclass(slots=True)
class Range:
    count: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    first: float = 0.0
    last: float = 0.0

    @classmethod
    def of(cls, value: float | None) -> Self:
        return cls() if value is None else cls(1, value, value, value, value, value)

    def add(self, value: float) -> None:
        if not self.count:
            self.first = value
        self.count += 1
        self.total += value
        self.last = value
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value

    def merge(self, later: Self) -> None:
        if not later.count:
            return
        if not self.count:
            self.first = later.first
        self.count += later.count
        self.total += later.total
        self.low = min(self.low, later.low)
        self.high = max(self.high, later.high)
        self.last = later.last


@dataclass(slots=True)
class Delivery:
    """One resource's load over one or more intervals. `worst` is the first interval with the worst outcome."""

    worst: LoadJudged | ReplicaJudged
    asked: Range = field(default_factory=Range)
    measured: Range = field(default_factory=Range)

    @classmethod
    def of(cls, judged: LoadJudged | ReplicaJudged) -> Self:
        return cls(judged, Range.of(judged.asked), Range.of(judged.measured))

    def add(self, judged: LoadJudged | ReplicaJudged) -> None:
        self.asked.add(judged.asked)
        if judged.measured is not None:
            self.measured.add(judged.measured)
        if SEVERITY[judged.outcome] > SEVERITY[self.worst.outcome]:
            self.worst = judged

    def merge(self, later: Self) -> None:
        self.asked.merge(later.asked)
        self.measured.merge(later.measured)
        if SEVERITY[later.worst.outcome] > SEVERITY[self.worst.outcome]:
            self.worst = later.worst


class Mergeable(Protocol):
    def merge(self, later: Self) -> None: ...


Item = TypeVar("Item")
Value = TypeVar("Value", bound=Mergeable)


@dataclass(slots=True)
class Bucket(Generic[Value]):
    start: float
    end: float
    value: Value


class Series(Generic[Value]):
    """At most `limit` buckets. They are all equally wide, and twice as wide whenever there would be more."""

    def __init__(self, limit: int = 1000) -> None:
        self.merged = False
        self._limit = limit
        self._width = 0.001
        self._buckets: dict[int, Bucket[Value]] = {}

    def add(self, start: float, end: float, value: Value) -> None:
        self._put(Bucket(start, end, value))
        while len(self._buckets) > self._limit:
            self.merged = True
            self._width *= 2
            narrow = list(self)
            self._buckets = {}
            for bucket in narrow:
                self._put(bucket)

    def _put(self, new: Bucket[Value]) -> None:
        bucket = self._buckets.setdefault(int(new.start / self._width), new)
        if bucket is not new:
            bucket.end = max(bucket.end, new.end)
            bucket.value.merge(new.value)

    def __iter__(self) -> Iterator[Bucket[Value]]:
        return (self._buckets[index] for index in sorted(self._buckets))

    def __bool__(self) -> bool:
        return bool(self._buckets)


class Ends(Generic[Item]):
    """The first items and the latest."""

    def __init__(self, each: int) -> None:
        self.count = 0
        self._each = each
        self._first: list[Item] = []
        self._latest: deque[Item] = deque(maxlen=each)

    def add(self, item: Item) -> None:
        self.count += 1
        (self._first if len(self._first) < self._each else self._latest).append(item)

    def __iter__(self) -> Iterator[Item]:
        return iter([*self._first, *self._latest])
