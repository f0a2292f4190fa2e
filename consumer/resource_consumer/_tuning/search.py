"""The search for the cheapest settings that hold in a trial. Its work is counted, so its answer is always the same."""

import math
from collections.abc import Iterator, Sequence

from . import settings as names
from .choices import DEFAULTS
from .costs import COST_NAMES
from .problem import Problem
from .search_space import Point, SearchSpace, moved
from .trial import SERVICE_SCORES, TODAY, Failure, Trial

_COST_SCORES = {*COST_NAMES, "peak_replicas", "cpu_slack", "memory_slack"}
_AT_ONCE = 8
_MUST_BEAT = 0.995  # of the best cost so far


class Search:
    """One search, at the pods' size of `start`. `costs` has every point that was tried, and `best` has held."""

    def __init__(self, problem: Problem, trial: Trial, start: Point, most_runs: float) -> None:
        self.best: Point | None = None
        self.costs: dict[Point, float] = {}
        self.failures: dict[Point, Failure] = {}
        self._problem = problem
        self._trial = trial
        self._start = start
        self._most_runs = most_runs

    def run(self) -> None:
        problem = self._problem
        first_run = self._trial.runs
        last_run = first_run + self._most_runs
        base = self._with_size(problem.nearest(DEFAULTS))
        self._assess([self._start])
        # The first plane has the settings that matter most, and must leave the others some room.
        opening, *planes = self._planes()
        self._explore(base, opening, first_run + 0.6 * self._most_runs)
        earlier = None
        while self._trial.runs < last_run and earlier != (self.best or base):
            earlier = self.best or base
            for free in (*planes, opening):
                self._explore(self.best or base, free, last_run)
        if not (self.best or self._trial.is_saving):
            self._assess([self._with_size(problem.most_generous)])

    def _with_size(self, point: Point) -> Point:
        for axis in self._problem.axes(names.REQUEST):
            point = moved(point, axis, self._start[axis])
        return point

    def _planes(self) -> Iterator[list[int]]:
        """Yield the groups of settings to vary together: a target and two others."""
        axes = self._problem.axes
        pairs = [
            (names.MINIMUM, names.DOWN_WINDOW),
            (names.DOWN_POLICIES, names.DOWN_WINDOW),
            (names.COOLDOWN, names.MINIMUM),
            (names.MAXIMUM, names.MINIMUM),
            (names.UP_POLICIES, names.DOWN_WINDOW),
            (names.UP_WINDOW, names.DOWN_WINDOW),
        ]
        targets = [[axis] for axis in self._problem.target_axes] or [[]]
        for pair in pairs:
            if pair is pairs[0] or axes(pair[0]):
                yield from (target + axes(*pair) for target in targets)

    def _explore(self, base: Point, free: Sequence[int], last_run: float) -> None:
        space = SearchSpace([len(each.values) for each in self._problem.choices], base, free)
        while self._trial.runs < last_run:
            for point, cost in self.costs.items():
                exceeded = {*self.failures[point].exceeded} if point in self.failures else set()
                is_costly = cost >= self._cost_to_beat or bool(exceeded & _COST_SCORES)
                space.rule_out(point, leaner=bool(exceeded & SERVICE_SCORES), more_generous=is_costly)
            points = space.most_informative(_AT_ONCE)
            if not points:
                return
            self._assess(points)

    @property
    def _cost_to_beat(self) -> float:
        today = self._trial.cost(TODAY) if self._trial.is_saving else math.inf
        return _MUST_BEAT * (self.costs[self.best] if self.best else today)

    def _assess(self, points: Sequence[Point]) -> None:
        """Run the points. Only one that would be the best is run under more than the plain conditions."""
        for point in points:
            self.costs[point] = self._trial.cost(self._problem.values_at(point))
        for point in sorted(points, key=self.costs.__getitem__):
            is_cheaper = self.costs[point] < self._cost_to_beat
            values = self._problem.values_at(point)
            failure = self._trial.failure(values) if is_cheaper else self._trial.plain_failure(values)
            if failure:
                self.failures[point] = failure
            elif is_cheaper:
                self.best = point
