"""The line about one interval of a run: its load, and what the queue and the autoscaler were at."""

from collections.abc import Sequence

from .._core.events import (
    ApplicationRead,
    AutoscalerRead,
    Event,
    LoadForeseen,
    LoadJudged,
    Outcome,
    QueueRead,
    TickSent,
)
from .._core.load import describe_levels, label
from .._core.units import counted, format_load, format_loads
from .scores import describe_queue
from .text import reader_of


class Intervals:
    """Joins the totals of all resources to an interval. `latest` is the last one that is complete."""

    def __init__(self) -> None:
        self.latest: list[LoadJudged] = []
        self.queue: QueueRead | None = None
        self.readings: dict[str, AutoscalerRead] = {}
        self._reader = ""
        self._application: dict[str, float] = {}
        self._resources_by_round: dict[int, int] = {}
        self._incomplete: list[LoadJudged] = []

    def add(self, event: Event) -> bool:
        """Take any event, and say whether it completes an interval."""
        match event:
            case TickSent() if event.levels:
                self._resources_by_round[event.round] = len(event.levels)
            case LoadJudged():
                self._incomplete.append(event)
                if len(self._incomplete) >= self._resources_by_round.get(event.round, 0):
                    self._resources_by_round.pop(event.round, None)
                    self.latest = self._incomplete
                    self._incomplete = []
                    return True
            case QueueRead():
                self.queue = event
            case ApplicationRead():
                self._application = event.levels
            case AutoscalerRead():
                self.readings[event.resource] = event
                self._reader = reader_of(event)
            case LoadForeseen():
                self.readings.clear()  # a long prediction does not tell of the readings in such a stretch
        return False

    @property
    def worst(self) -> LoadJudged:
        def severity(total: LoadJudged) -> tuple[bool, bool, bool]:
            return total.outcome.failed, total.outcome.left_out, total.outcome is not Outcome.DELIVERED

        return max(self.latest, key=severity)

    def describe_measured(self) -> str:
        """Give a live run's line, with each resource as measured/asked."""
        first = self.latest[0]
        columns = " ".join(map(_measured_column, self.latest))
        load = f"tick {first.tick:<3} x{first.replicas:<2} {columns} {_describe_outcome(self.worst)}"
        return "  ".join([load, *self._context([*self.readings.values()])])

    def describe_predicted(self) -> str:
        """Give a prediction's line. A model's load is as it was asked for, unless the line says otherwise."""
        loads = ", ".join(map(_predicted_load, self.latest))
        load = f"{loads} with {counted(self.latest[0].replicas, 'pod')} ready"
        if self.worst.outcome.failed:
            load += f": {_describe_outcome(self.worst)}"
        known = [each for each in self.readings.values() if each.total is not None]
        return "  ".join([load, *self._context(known)])

    def _context(self, readings: Sequence[AutoscalerRead]) -> list[str]:
        parts = [describe_queue(self.queue)] if self.queue else []
        driven = [each.resource for each in self.latest]
        if own := {resource: self._application[resource] for resource in driven if resource in self._application}:
            parts.append(f"plus the application's {describe_levels(own)}")
        if readings:
            parts.append(f"{self._reader}: {'; '.join(each.text for each in readings)}")
        return parts


def _measured_column(total: LoadJudged) -> str:
    measured, asked = format_loads(total.resource, total.measured or 0, total.asked)
    if total.measured is None:
        measured = "-"
    return f"{label(total.resource)} {measured:>7}/{asked:<6}"


def _predicted_load(total: LoadJudged) -> str:
    asked = f"{label(total.resource)} {format_load(total.resource, total.asked)}"
    if total.outcome is Outcome.SATURATED and total.measured is not None:
        return f"{asked} ({format_load(total.resource, total.measured)} used)"
    return asked


def _describe_outcome(total: LoadJudged) -> str:
    outcome = total.outcome.replace("_", " ")
    return f"{outcome} ({total.detail})" if total.outcome.failed else outcome
