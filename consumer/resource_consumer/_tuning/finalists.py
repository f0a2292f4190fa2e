"""From what a search has found to a proposal. Here all of the load counts, in variations of its own."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import combinations

from . import settings as names
from .lattice import Point, moved
from .problem import Problem
from .trial import TODAY, Trial

CLEAR_GAIN = 0.03
_AS_GOOD = 1.02  # in cost


class Finalists:
    """`searched` is the search's trial, and `final` the one on the whole load."""

    def __init__(self, problem: Problem, searched: Trial, final: Trial) -> None:
        self._problem = problem
        self._searched = searched
        self._final = final
        self._today = problem.nearest(TODAY)

    def choose(self, found: Sequence[Point]) -> Point | None:
        """Give the cheapest that holds, or one that is as good and changes less."""
        best = None
        for start, axes in self._ladders(found):
            best = self._climb(start, axes, best) or best
        if not best:
            return None
        enough = self._cost(best) * _AS_GOOD
        simpler = sorted(self._simpler(best, enough), key=self._changes)
        return next((each for each in simpler if self._cost(each) <= enough and self._holds(each)), best)

    def _ladders(self, found: Sequence[Point]) -> Iterator[tuple[Point, list[int]]]:
        """A ladder makes some settings more generous, a rung at a time."""
        targets, minimum = self._problem.target_axes, self._problem.axes(names.MINIMUM)
        for point in found:
            yield from ((point, axes) for axes in (targets, minimum, targets + minimum))
        # What fits the search's part least closely is today's settings with another target.
        for point in found[:1]:
            plain = tuple(point[axis] if axis in targets else own for axis, own in enumerate(self._today))
            yield plain, targets

    def _climb(self, point: Point, axes: Sequence[int], best: Point | None) -> Point | None:
        top = self._problem.most_generous
        ceiling = self._cost(best) if best else self._final.cost(TODAY) if self._final.is_saving else math.inf
        while self._cost(point) < ceiling:
            if self._holds(point):
                return point
            if all(point[axis] == top[axis] for axis in axes):
                break
            point = tuple(min(index + (axis in axes), top[axis]) for axis, index in enumerate(point))
        return None

    def _simpler(self, best: Point, enough: float) -> Iterator[Point]:
        """Give it with some changes undone, and for each setting the most generous change of that alone."""
        changed = [axis for axis, own in enumerate(self._today) if best[axis] != own]
        for count in range(len(changed)):
            for kept in combinations(changed, count):
                yield tuple(best[axis] if axis in kept else own for axis, own in enumerate(self._today))
        for axis, choice in enumerate(self._problem.choices if len(changed) > 1 else ()):
            line = [moved(self._today, axis, index) for index in range(len(choice.values))]
            affordable = bisect_right(line, enough, key=self._cost)
            yield from line[:affordable][-1:]

    def _holds(self, point: Point) -> bool:
        values = self._problem.values_at(point)
        is_worth_it = self._gains_clearly(point) if self._final.is_saving else not self._is_dearer_and_worse(point)
        return is_worth_it and not self._final.failure(values)

    def _gains_clearly(self, point: Point) -> bool:
        """On the search's part and on the rest. With no price, memory is not traded for CPU."""
        values, share = self._problem.values_at(point), 1 - CLEAR_GAIN
        first, first_today = self._searched.cost(values), self._searched.cost(TODAY)
        rest, rest_today = self._final.cost(values) - first, self._final.cost(TODAY) - first_today
        after, before = self._final.run(values).scores, self._final.run(TODAY).scores
        needs_more_memory = after.cost is None and (after.gib_hours or 0) > _AS_GOOD * (before.gib_hours or 0)
        return first <= share * first_today and rest <= share * rest_today and not needs_more_memory

    def _is_dearer_and_worse(self, point: Point) -> bool:
        values, run = self._problem.values_at(point), self._final.run
        recorded = (each for each in self._final.checks if each.is_recorded)
        return self._cost(point) > self._final.cost(TODAY) and any(
            run(values, each).scores.service_seconds > run(TODAY, each).scores.service_seconds for each in recorded
        )

    def _cost(self, point: Point) -> float:
        return self._final.cost(self._problem.values_at(point))

    def _changes(self, point: Point) -> int:
        return len(self._problem.changes(self._problem.values_at(point)))
