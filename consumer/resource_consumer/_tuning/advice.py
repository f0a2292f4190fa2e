"""Tuning from end to end: search on the first part of the load, and judge the finalists on all of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .._simulation.simulator import Interrupted
from . import settings as names
from .evaluation import Evaluation
from .finalists import Finalists
from .problem import Problem, Values
from .search import Search
from .search_space import Point, moved
from .trial import TODAY, Failure, Trial
from .variations import first_part

_FINAL_RUNS = 6  # for each check, as a guess


class Advice(NamedTuple):
    """`values` has every setting: today's, if nothing is clearly better. It is None if nothing keeps the budget."""

    values: dict[str, Any] | None
    tried: Sequence[tuple[Values, Evaluation]]
    failures: dict[Point, Failure]
    kept_time_apart: bool


class Adviser:
    """Finds the advice, and tells `progress` the share that is done. Once `is_stopped`, it judges what it has found."""

    def __init__(
        self, problem: Problem, progress: Callable[[float], object] = bool, is_stopped: Callable[[], object] = bool
    ) -> None:
        self.problem = problem
        self._progress = progress
        self._is_stopped = is_stopped
        self._is_searching = False
        steps = problem.scenario.steps
        self.searched = Trial(problem, first_part(steps, problem.split), problem.search_checks, self._before_each_run)
        self.final = Trial(problem, steps, problem.final_checks, self._before_each_run)
        # As `plan` would judge them, which is under the scenario's own metrics.
        as_planned = [each for each in self.final.checks if each.is_recorded and not each.resolution]
        self.todays_breach = next((each for each in as_planned if self.final.over_budget(TODAY, each)), None)
        is_saving = problem.pins_allow_today and not self.todays_breach
        self.searched.is_saving = is_saving
        self.final.is_saving = is_saving

    @property
    def expected_runs(self) -> float:
        return self._search_runs(self.problem) * len(_starts(self.problem)) + _FINAL_RUNS * len(self.final.checks)

    def advise(self, problem: Problem | None = None) -> Advice:
        """Search and judge. `problem`, if given, is the adviser's own with more or fewer choices."""
        problem = problem or self.problem
        is_split = problem.split < problem.scenario.least_seconds
        advice = self._advise(problem, self.searched, kept_time_apart=is_split)
        if advice.values is None and not self._is_stopped():
            return self._advise(problem, self.final, kept_time_apart=False)
        return advice

    def _advise(self, problem: Problem, trial: Trial, *, kept_time_apart: bool) -> Advice:
        searches = [Search(problem, trial, start, self._search_runs(problem)) for start in _starts(problem)]
        self._is_searching = True
        with suppress(Interrupted):
            for search in searches:
                search.run()
        self._is_searching = False
        costs = {point: cost for search in searches for point, cost in search.costs.items()}
        failures = {point: failure for search in searches for point, failure in search.failures.items()}
        found = sorted((search.best for search in searches if search.best), key=costs.__getitem__)
        best = Finalists(problem, self.searched, self.final).choose(found)
        values = problem.values_at(best) if best else None
        if not best and self.final.is_saving:
            values = {each.setting.name: each.setting.value for each in problem.choices}
        tried = [(each, trial.run(each)) for each in map(problem.values_at, costs)]
        return Advice(values, tried, failures, kept_time_apart)

    def _search_runs(self, problem: Problem) -> float:
        return problem.most_runs / (2 if problem.axes(names.REQUEST) else 1)

    def _before_each_run(self) -> None:
        if self._is_searching and self._is_stopped():
            raise Interrupted
        self._progress(min((self.searched.runs + self.final.runs) / self.expected_runs, 0.99))


def _starts(problem: Problem) -> list[Point]:
    """Give today's settings at each size of the pods."""
    today = problem.nearest(TODAY)
    sizes = [
        (axis, index) for axis in problem.axes(names.REQUEST) for index in range(len(problem.choices[axis].values))
    ]
    return [moved(today, *each) for each in sizes] or [today]
