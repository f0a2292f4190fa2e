"""How one load moves during a step: a pure function of the time since the step began."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from .._core.compilable import compilable
from .._core.units import TIME_ROUNDING


@dataclass(frozen=True, slots=True)
class ForReplicas:
    """A level that is worked out once the HPA is known."""

    count: int
    coming_from: int | None


Level: TypeAlias = float | ForReplicas


@dataclass(frozen=True, slots=True)
class Line:
    """A ramp that takes `seconds`. A level has the same value at both ends."""

    start: Level
    end: Level
    seconds: float = 0.0

    def at(self, elapsed: float) -> float:
        assert not isinstance(self.start, ForReplicas)
        assert not isinstance(self.end, ForReplicas)
        return self.end if elapsed >= self.seconds else ramp_level(self.start, self.end, self.seconds, elapsed)

    @property
    def peak(self) -> float:
        return max(self.at(0), self.at(self.seconds), key=abs)

    def turns(self, first: int, last: int, period: float) -> Iterable[int]:
        """Return the ticks from `first` up to `last`, from the step's start, that may differ from the one before."""
        return _every_tick(self.seconds, first, last, period)

    def resolved(self, amount: Callable[[Level], float]) -> Self:
        return replace(self, start=amount(self.start), end=amount(self.end))

    def scaled(self, factor: float) -> Self:
        return replace(self, start=self.at(0) * factor, end=self.at(self.seconds) * factor)


@dataclass(frozen=True, slots=True)
class Wave:
    """A sine that starts at `low`, and stays where it is once `seconds` have passed."""

    low: float
    high: float
    every: float
    seconds: float

    def at(self, elapsed: float) -> float:
        return wave_level(self.low, self.high, self.every, min(elapsed, self.seconds))

    @property
    def end(self) -> float:
        return self.at(self.seconds)

    @property
    def peak(self) -> float:
        return max(self.low, self.at(min(self.every / 2, self.seconds)), key=abs)

    def turns(self, first: int, last: int, period: float) -> Iterable[int]:
        return _every_tick(self.seconds, first, last, period)

    def scaled(self, factor: float) -> Self:
        return replace(self, low=self.low * factor, high=self.high * factor)


@dataclass(frozen=True, slots=True)
class Samples:
    """`times` rise from 0. Each value holds until the next or, if `joined`, moves to it in a straight line."""

    times: Sequence[float]
    values: Sequence[float]
    joined: bool = False
    factor: float = 1.0

    def at(self, elapsed: float) -> float:
        times, values = self.times, self.values
        index = max(bisect_right(times, elapsed + TIME_ROUNDING) - 1, 0)
        value = values[index]
        if self.joined and index + 1 < len(times):
            value = ramp_level(value, values[index + 1], times[index + 1] - times[index], elapsed - times[index])
        return value * self.factor

    @property
    def seconds(self) -> float:
        return self.times[-1]

    @property
    def end(self) -> float:
        return self.values[-1] * self.factor

    @property
    def peak(self) -> float:
        return max(self.values, key=abs) * self.factor

    def turns(self, first: int, last: int, period: float) -> Iterable[int]:
        within = range(bisect_left(self.times, (first - 1) * period), bisect_right(self.times, last * period))
        if self.joined or len(within) > last - first:
            return _every_tick(self.seconds, first, last, period)
        ticks = dict.fromkeys(math.ceil((self.times[index] - TIME_ROUNDING) / period) for index in within)
        return [tick for tick in ticks if first <= tick < last]

    def scaled(self, factor: float) -> Self:
        return replace(self, factor=self.factor * factor)

    def until(self, seconds: float) -> Self:
        """Cut the samples short, so that `end` and `peak` are of what is played."""
        if seconds > self.seconds or (self.joined and seconds == self.seconds):
            return self
        kept = max(bisect_left(self.times, seconds - TIME_ROUNDING), 1)
        times, values = self.times[:kept], self.values[:kept]
        if self.joined:
            times = [*times, seconds]
            values = [*values, replace(self, factor=1.0).at(seconds)]
        return replace(self, times=times, values=values)


# Each stays at its `end` once its `seconds` have passed.
Shape: TypeAlias = Line | Wave | Samples


def highest(shape: Shape) -> float:
    """Return the level that the replicas must hold. A ramp may start above it, as they take a while to follow."""
    return shape.at(shape.seconds) if isinstance(shape, Line) else shape.peak


@compilable
def ramp_level(start: float, end: float, seconds: float, elapsed: float) -> float:
    return start + (end - start) * elapsed / seconds


@compilable
def wave_level(low: float, high: float, every: float, elapsed: float) -> float:
    sine = math.sin(math.pi * elapsed / every)
    return low + (high - low) * (sine * sine)


def _every_tick(seconds: float, first: int, last: int, period: float) -> range:
    return range(first, min(last, math.ceil(seconds / period) + 1))
