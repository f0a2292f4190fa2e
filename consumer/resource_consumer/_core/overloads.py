"""The stretches of a run in which the pods could not serve the load."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from .load import CPU, label
from .tally import Episode
from .units import TIME_ROUNDING, format_loads

Span: TypeAlias = tuple[float, float]  # a start and an end

THROTTLED = "the recorded CPU sits near the pods' limit"


class Overload(NamedTuple):
    """One unbroken stretch. `demand` and `capacity` are from its worst moment, unless it `is_throttled`."""

    seconds: float
    start: float
    resource: str
    demand: float
    capacity: float
    is_throttled: bool = False

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def describe_load(self) -> str:
        if self.is_throttled:
            return f"an unknown demand, since {THROTTLED}"
        demand, capacity = format_loads(self.resource, self.demand, self.capacity)
        return f"{label(self.resource)} {demand} on a capacity of {capacity}"


def overload_of(episode: Episode, resources: Sequence[str]) -> Overload:
    worst = episode.worst
    capacity = worst.capacity * episode.ready
    return Overload(episode.seconds, episode.start, resources[worst.resource], worst.level, capacity)


def with_throttling(overloads: Iterable[Overload], throttled: Iterable[Span]) -> list[Overload]:
    """Add the spans as overloads, and join those that meet. The result is in order of time."""
    unknown = [Overload(end - start, start, CPU, 0, 0, is_throttled=True) for start, end in throttled]
    joined: list[Overload] = []
    for each in sorted([*overloads, *unknown], key=lambda each: each.start):
        last = joined[-1] if joined else None
        if last and (last.is_throttled or each.is_throttled) and each.start <= last.end + TIME_ROUNDING:
            joined[-1] = Overload(max(last.end, each.end) - last.start, last.start, CPU, 0, 0, is_throttled=True)
        else:
            joined.append(each)
    return joined


def until(spans: Iterable[Span], time: float) -> list[Span]:
    return [(start, min(end, time)) for start, end in spans if start < time]
