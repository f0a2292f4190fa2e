"""The search for the cheapest settings that keep the bounds. Its work is counted, so its answer is always the same."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._scenario.budget import OVERLOAD_SCORES, QUEUE_SCORES
from . import settings as names
from .choices import DEFAULTS
from .evaluation import Conditions, Evaluation
from .lattice import Lattice, Point
from .problem import Problem

# Leaner settings make these no better. They may interrupt fewer items, by scaling less.
SERVICE_SCORES = {*OVERLOAD_SCORES, *QUEUE_SCORES, "final_backlog"} - {"interrupted"}
_COST_SCORES = {"replica_hours", "peak_replicas", "cpu_slack", "memory_slack"}
_MOST_UNDONE = 0.05  # of the items, beyond what today's settings leave
_AT_ONCE = 8
_WORTHWHILE = 0.997  # of the best cost so far
_PLAIN = Conditions()


class Failure(NamedTuple):
    """`exceeded` has the scores that pass their bounds."""

    conditions: Conditions
    evaluation: Evaluation
    exceeded: list[str]


class Search:
    """`best` has kept the bounds under every check. `evaluations` are at the load as it is, with the first seed."""

    def __init__(self, problem: Problem, before_each_run: Callable[[], object] = bool) -> None:
        self.best: Point | None = None
        self.evaluations: dict[Point, Evaluation] = {}
        self.failures: dict[Point, Failure] = {}
        self.runs = 0
        self.today: dict[Conditions, Evaluation] = {}
        self._problem = problem
        self._before_each_run = before_each_run
        self._kept: set[Point] = set()

    def bounds(self, conditions: Conditions) -> dict[str, float]:
        """Give the budget's, and where that leaves them open, today's scores under the same conditions."""
        scores = self.today[conditions].scores
        today = {key: getattr(scores, key) or 0.0 for key in self._problem.held_at_todays}
        if scores.final_backlog is not None:  # work that is left undone costs nothing
            today["final_backlog"] = scores.final_backlog + math.ceil(_MOST_UNDONE * self.today[conditions].items)
        return self._problem.scenario.budget.bounds | today

    def exceeded(self, evaluation: Evaluation, conditions: Conditions) -> list[str]:
        scores = {key: (getattr(evaluation.scores, key), bound) for key, bound in self.bounds(conditions).items()}
        passed = [key for key, (score, bound) in scores.items() if score is None or score > bound]
        return [next(key for key in scores if key in SERVICE_SCORES)] if evaluation.problem else passed

    def run_today(self) -> None:
        self.today = {conditions: self._run({}, conditions) for conditions in self._problem.checks}

    def run(self) -> None:
        problem = self._problem
        self._assess([problem.nearest({})])
        self._assess([*self._plain_targets()])
        plain, base, earlier = self.best, problem.nearest(DEFAULTS), None
        while self.runs < problem.most_runs and (earlier is None or earlier != self.best):
            is_first, earlier = earlier is None, self.best or base
            for number, free in enumerate(self._planes()):
                # The first has the settings that matter most, and must leave the others some room.
                is_opening = is_first and not number
                self._explore(
                    base if is_opening else self.best or base, free, problem.most_runs * (0.6 if is_opening else 1)
                )
            if not self.best:
                break
        if not self.best:
            self._assess([tuple(len(each.values) - 1 for each in problem.choices)])
        self._undo_needless_changes()
        if plain and self.best and self.whole_cost(plain) < self.whole_cost(self.best):
            self.best = plain

    def whole_cost(self, point: Point) -> float:
        return self.evaluations[point].scores.replica_hours

    def _cost(self, point: Point | None) -> float:
        return self.evaluations[point].first_part.replica_hours if point else math.inf

    def _axes(self, *wanted: str) -> list[int]:
        choices = enumerate(self._problem.choices)
        return [axis for axis, each in choices if each.setting.name in wanted and len(each.values) > 1]

    def _target_axes(self) -> list[int]:
        return self._axes(*(each.setting.name for each in self._problem.choices if each.setting.metric))

    def _plain_targets(self) -> Iterator[Point]:
        base = self._problem.nearest(DEFAULTS)
        for axis in self._target_axes():
            for index in range(len(self._problem.choices[axis].values)):
                yield (*base[:axis], index, *base[axis + 1 :])

    def _planes(self) -> Iterator[list[int]]:
        """Three settings at a time."""
        pairs = [(names.MINIMUM, names.DOWN_WINDOW), (names.DOWN_POLICIES, names.DOWN_WINDOW)]
        pairs += [
            (names.COOLDOWN, names.MINIMUM),
            (names.MAXIMUM, names.MINIMUM),
            (names.UP_POLICIES, names.DOWN_WINDOW),
        ]
        for number, pair in enumerate([*pairs, (names.UP_WINDOW, names.DOWN_WINDOW)]):
            for target in [[axis] for axis in self._target_axes()] or [[]] if not number or self._axes(pair[0]) else ():
                yield target + self._axes(*pair)

    def _explore(self, base: Point, free: Sequence[int], most_runs: float) -> None:
        lattice = Lattice([len(each.values) for each in self._problem.choices], base, free)
        while self.runs < most_runs:
            for point in self.evaluations:
                exceeded = {*self.failures[point].exceeded} if point in self.failures else set()
                is_costly = self._cost(point) >= _WORTHWHILE * self._cost(self.best) or bool(exceeded & _COST_SCORES)
                lattice.rule_out(point, leaner=bool(exceeded & SERVICE_SCORES), more_generous=is_costly)
            if not (points := lattice.most_telling(_AT_ONCE)):
                return
            self._assess(points)

    def _assess(self, points: Sequence[Point]) -> None:
        self.look_at(points)
        for point in sorted(points, key=self._cost):
            if self._cost(point) < _WORTHWHILE * self._cost(self.best) and self._keeps_bounds(point):
                self.best = point

    def look_at(self, points: Sequence[Point]) -> None:
        for point in points:
            if point not in self.evaluations:
                self.evaluations[point] = self._run(self._problem.values_at(point), _PLAIN)
                self._note(point, _PLAIN, self.evaluations[point])

    def _keeps_bounds(self, point: Point) -> bool:
        checks, values = self._problem.checks[1:], self._problem.values_at(point)
        # Most fail at once with more load.
        for batch in ([checks[0], checks[2]], [checks[1], *checks[3:]]):
            if point not in self.failures and point not in self._kept:
                for conditions in batch:
                    self._note(point, conditions, self._run(values, conditions))
        self._kept |= {point} - self.failures.keys()
        return point in self._kept

    def _note(self, point: Point, conditions: Conditions, evaluation: Evaluation) -> None:
        if exceeded := self.exceeded(evaluation, conditions):
            self.failures.setdefault(point, Failure(conditions, evaluation, exceeded))

    def _undo_needless_changes(self) -> None:
        today, enough = self._problem.nearest({}), self._cost(self.best) / _WORTHWHILE
        for axis in reversed(range(len(today))):
            if self.best and self.best[axis] != today[axis]:
                self.look_at([simpler := (*self.best[:axis], today[axis], *self.best[axis + 1 :])])
                if self._cost(simpler) <= enough and self._keeps_bounds(simpler):
                    self.best = simpler

    def _run(self, values: Mapping[str, Any], conditions: Conditions) -> Evaluation:
        self._before_each_run()
        self.runs += 1
        return self._problem.evaluate(values, conditions)
