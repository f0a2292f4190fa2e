"""The figures of one step: what it asked for, what was measured, and how the count moved."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .._core.events import LoadJudged, Outcome, StepEnded, StepStarted
from .._core.load import label
from .._core.units import format_load_range
from .text import measured_of_asked

_LONGEST_PATH = 8


@dataclass(slots=True)
class _Integrals:
    """The load of one resource, multiplied by the seconds that it lasted."""

    seconds: float = 0.0
    asked: float = 0.0
    measured: float = 0.0


@dataclass(slots=True)
class StepSummary:
    started: StepStarted
    ended: StepEnded | None = None
    assessments: list[str] = field(default_factory=list)
    path: list[int] = field(default_factory=list)  # the desired counts; of a long one, the first few and the last
    changes: int = 0
    _integrals: dict[str, _Integrals] = field(default_factory=dict)
    _asked: dict[str, tuple[float, float]] = field(default_factory=dict)  # the lowest and the highest
    _held_back: set[str] = field(default_factory=set)  # the resources that the pods could not take in full

    @property
    def result(self) -> str:
        return self.ended.result if self.ended else "unfinished"

    def add_count(self, count: int) -> None:
        """Add a desired count that differs from the one before."""
        if self.path:
            self.changes += 1
        self.path[_LONGEST_PATH - 1 :] = [count]

    def add_asked(self, resource: str, levels: Iterable[float]) -> None:
        known = [*levels, *self._asked.get(resource, ())]
        self._asked[resource] = min(known), max(known)

    def add_interval(self, total: LoadJudged) -> None:
        if total.outcome.left_out:
            return
        if total.outcome in (Outcome.SATURATED, Outcome.NO_REPLICAS):
            self._held_back.add(total.resource)
        seconds = total.end - total.start
        integrals = self._integrals.setdefault(total.resource, _Integrals())
        integrals.seconds += seconds
        integrals.asked += total.asked * seconds
        integrals.measured += (total.measured or 0) * seconds

    def describe_asked(self) -> str:
        """Give each load's level or, if that moved, its range."""
        return ", ".join(f"{label(key)} {format_load_range(key, *extremes)}" for key, extremes in self._asked.items())

    def describe_means(self) -> str:
        """Set what was measured against what was asked.

        The means are the verdict's own, unless those leave out load that the pods could not take. A killed run's
        record, or an old one, has only the intervals.
        """
        of_intervals = {
            resource: (each.measured / each.seconds, each.asked / each.seconds)
            for resource, each in self._integrals.items()
            if each.seconds
        }
        means = of_intervals
        if self.ended and self.ended.due is not None:
            means = {resource: (self.ended.measured.get(resource, 0), due) for resource, due in self.ended.due.items()}
            means |= {resource: each for resource, each in of_intervals.items() if resource in self._held_back}
        return ", ".join(f"{label(resource)} {measured_of_asked(resource, *each)}" for resource, each in means.items())
