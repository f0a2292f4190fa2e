"""From what a search has found to a proposal. Here all of the load counts, in variations of its own."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import combinations

from . import settings as names
from .problem import Problem, Values
from .search_space import Point, moved
from .trial import TODAY, Trial

CLEAR_GAIN = 0.03
_AS_GOOD = 1.02  # in cost
_SIZES_JUDGED = 3


class Finalists:
    """Picks the proposal. `searched` is the search's trial, and `final` the one on the whole load."""

    def __init__(self, problem: Problem, searched: Trial, final: Trial) -> None:
        self._problem = problem
        self._searched = searched
        self._final = final
        self._today = problem.nearest(TODAY)

    def choose(self, found: Sequence[Point]) -> Point | None:
        """Return the cheapest point that holds, or one that is as good and changes less.

        `found` has the best point at each size of the pods, the cheapest first.
        """
        sizes = self._problem.axes(names.REQUEST)
        at_todays_size = [each for each in found if all(each[axis] == self._today[axis] for axis in sizes)]
        best = self._cheapest(at_todays_size, None, most_memory=math.inf)
        most_memory = self._most_memory(best)
        at_other_sizes = [each for each in found if each not in at_todays_size and self._fits(each, most_memory)]
        best = self._cheapest(at_other_sizes[:_SIZES_JUDGED], best, most_memory)
        if not best:
            return None
        enough = self._cost(best) * _AS_GOOD
        simpler = sorted(self._simpler(best, enough), key=self._changes)
        return next((each for each in simpler if self._cost(each) <= enough and self._holds(each, most_memory)), best)

    def _most_memory(self, at_todays_size: Point | None) -> float:
        """Give a bound in GiB-hours, so that memory is not traded for CPU: today's own, or that of the plain repair."""
        if self._final.is_saving:
            return _AS_GOOD * self._unpriced_memory(TODAY)
        if at_todays_size:
            return _AS_GOOD * self._unpriced_memory(self._problem.values_at(at_todays_size))
        return math.inf

    def _cheapest(self, found: Sequence[Point], best: Point | None, most_memory: float) -> Point | None:
        for start, axes in self._ladders(found):
            best = self._climb(start, axes, best, most_memory) or best
        return best

    def _ladders(self, found: Sequence[Point]) -> Iterator[tuple[Point, list[int]]]:
        """Yield the points to start from, each with the settings to make more generous, one value at a time."""
        targets = self._problem.target_axes
        minimum = self._problem.axes(names.MINIMUM)
        for point in found:
            yield from ((point, axes) for axes in (targets, minimum, targets + minimum))
        # What fits the search's part least closely is today's settings with another target.
        for point in found[:1]:
            plain = tuple(point[axis] if axis in targets else own for axis, own in enumerate(self._today))
            yield plain, targets

    def _climb(self, point: Point, axes: Sequence[int], best: Point | None, most_memory: float) -> Point | None:
        """Make the settings on `axes` more generous until a point holds. Give up at the cost that is to be beaten."""
        top = self._problem.most_generous
        ceiling = self._cost_to_beat(best)
        while self._cost(point) < ceiling:
            if self._holds(point, most_memory):
                return point
            if all(point[axis] == top[axis] for axis in axes):
                break
            point = tuple(min(index + 1, top[axis]) if axis in axes else index for axis, index in enumerate(point))
        return None

    def _cost_to_beat(self, best: Point | None) -> float:
        if best:
            return self._cost(best)
        return self._final.cost(TODAY) if self._final.is_saving else math.inf

    def _simpler(self, best: Point, enough: float) -> Iterator[Point]:
        """Yield `best` with some changes undone, and for each setting the most generous change of that alone."""
        changed = [axis for axis, own in enumerate(self._today) if best[axis] != own]
        for count in range(len(changed)):
            for kept in combinations(changed, count):
                yield tuple(best[axis] if axis in kept else own for axis, own in enumerate(self._today))
        if len(changed) < 2:
            return
        for axis, choice in enumerate(self._problem.choices):
            line = [moved(self._today, axis, index) for index in range(len(choice.values))]
            affordable = bisect_right(line, enough, key=self._cost)
            if affordable:
                yield line[affordable - 1]

    def _holds(self, point: Point, most_memory: float) -> bool:
        values = self._problem.values_at(point)
        is_better = self._gains_clearly(point) if self._final.is_saving else not self._is_dearer_and_worse(point)
        return is_better and self._fits(point, most_memory) and not self._final.failure(values)

    def _fits(self, point: Point, most_memory: float) -> bool:
        return self._unpriced_memory(self._problem.values_at(point)) <= most_memory

    def _unpriced_memory(self, values: Values) -> float:
        scores = self._final.run(values).scores
        return (scores.gib_hours or 0) if scores.cost is None else 0

    def _gains_clearly(self, point: Point) -> bool:
        """Tell whether the point saves clearly, both on the search's part of the load and on the rest."""
        values = self._problem.values_at(point)
        share = 1 - CLEAR_GAIN
        first = self._searched.cost(values)
        first_today = self._searched.cost(TODAY)
        rest = self._final.cost(values) - first
        rest_today = self._final.cost(TODAY) - first_today
        return first <= share * first_today and rest <= share * rest_today

    def _is_dearer_and_worse(self, point: Point) -> bool:
        values = self._problem.values_at(point)
        run = self._final.run
        recorded = (each for each in self._final.checks if each.is_recorded)
        return self._cost(point) > self._final.cost(TODAY) and any(
            run(values, each).scores.service_seconds > run(TODAY, each).scores.service_seconds for each in recorded
        )

    def _cost(self, point: Point) -> float:
        return self._final.cost(self._problem.values_at(point))

    def _changes(self, point: Point) -> int:
        return len(self._problem.changes(self._problem.values_at(point)))
