"""Whether settings keep their bounds on one load, as it was recorded and in variations of it."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from .._core.settings import DEFAULT_PERIOD
from .._scenario.budget import OVERLOAD_SCORES, QUEUE_SCORES
from .._scenario.steps import Step
from .costs import cost_of
from .evaluation import Evaluation, evaluate
from .problem import Problem, Values
from .settings import REQUEST
from .variations import Conditions, VariedStep

# Leaner settings make these no better. They may interrupt fewer items, by scaling less.
SERVICE_SCORES = {*OVERLOAD_SCORES, *QUEUE_SCORES, "final_backlog"} - {"interrupted"}
PLAIN = Conditions()
TODAY: Values = {}
_AS_WELL = 1.02  # as today's settings
_MOST_UNDONE = 0.05  # of the items, beyond what today's settings leave


class Failure(NamedTuple):
    """`exceeded` has the scores that pass their bounds."""

    conditions: Conditions
    evaluation: Evaluation
    exceeded: list[str]


class Trial:
    """Runs and judges settings, and makes no run twice. If `is_saving`, today's will do: only cheaper are of use."""

    def __init__(
        self,
        problem: Problem,
        steps: Sequence[Step],
        checks: Sequence[Conditions],
        before_each_run: Callable[[], object],
    ) -> None:
        self.problem = problem
        self.checks = checks
        self.is_saving = False
        self.runs = 0
        self._steps = steps
        self._before_each_run = before_each_run
        self._evaluations: dict[Hashable, Evaluation] = {}
        self._varied: dict[Conditions, list[Step]] = {}
        self._hardest_first = [*checks]

    def run(self, values: Values, conditions: Conditions = PLAIN) -> Evaluation:
        changes = self.problem.changes(values)
        key = tuple(changes.items()), conditions
        if key not in self._evaluations:
            self._before_each_run()
            self.runs += 1
            scenario, objection = self.problem.candidate(changes)
            steps: Sequence[Step] = self._steps_under(conditions)
            if REQUEST in changes:
                steps = scenario.with_queue(steps, scenario.autoscaler, None)
            evaluation = evaluate(scenario, steps, conditions)
            self._evaluations[key] = evaluation._replace(problem=objection) if objection else evaluation
        return self._evaluations[key]

    def cost(self, values: Values) -> float:
        return cost_of(self.run(values).scores)

    def _steps_under(self, conditions: Conditions) -> list[Step]:
        if conditions not in self._varied:
            self._varied[conditions] = [step.under(conditions) for step in self._split_steps]
        return self._varied[conditions]

    @cached_property
    def _split_steps(self) -> list[VariedStep]:
        return [VariedStep(step, self.problem.scenario.period or DEFAULT_PERIOD) for step in self._steps]

    def failure(self, values: Values) -> Failure | None:
        """Return a run in which `values` pass a bound, if there is one."""
        for conditions in dict.fromkeys([PLAIN, *self._hardest_first]):
            evaluation = self.run(values, conditions)
            if exceeded := exceeded_in(evaluation, self.bounds(conditions)):
                self._hardest_first.sort(key=lambda each: each != conditions)
                return Failure(conditions, evaluation, exceeded)
        return None

    def plain_failure(self, values: Values) -> Failure | None:
        evaluation = self.run(values)
        exceeded = exceeded_in(evaluation, self.bounds(PLAIN))
        return Failure(PLAIN, evaluation, exceeded) if exceeded else None

    def over_budget(self, values: Values, conditions: Conditions) -> list[str]:
        """Name the scores that pass the budget, with no allowance for a hard variation."""
        return exceeded_in(self.run(values, conditions), self.budget(conditions))

    def budget(self, conditions: Conditions) -> dict[str, float]:
        """Give the budget's bounds, and where that leaves them open, today's scores under the same conditions."""
        today = self.run(TODAY, conditions)
        held = {key: getattr(today.scores, key) or 0.0 for key in self.problem.held_at_todays}
        if today.scores.final_backlog is not None:  # work that is left undone costs nothing
            held["final_backlog"] = today.scores.final_backlog + math.ceil(_MOST_UNDONE * today.items)
        return self.problem.scenario.budget.bounds | held

    def bounds(self, conditions: Conditions) -> dict[str, float]:
        """Return the bounds under these conditions.

        A variation may be too hard for the budget, and then it is enough to do as well as today's settings.
        A repair gets that allowance only in the harsh ones. It is also let off what no settings can keep.
        """
        bounds = self.budget(conditions)
        if conditions.is_recorded:
            return bounds
        if self.is_saving or conditions.is_harsh:
            today = self.run(TODAY, conditions).scores
            bounds = {key: max(bound, _AS_WELL * (getattr(today, key) or 0)) for key, bound in bounds.items()}
        if self.is_saving:
            return bounds
        hopeless = exceeded_in(self.run(self.problem.values_at(self.problem.most_generous), conditions), bounds)
        return {key: bound for key, bound in bounds.items() if key in SERVICE_SCORES and key not in hopeless}


def exceeded_in(evaluation: Evaluation, bounds: dict[str, float]) -> list[str]:
    if evaluation.problem:
        return [key for key in bounds if key in SERVICE_SCORES]
    scores = {key: getattr(evaluation.scores, key) for key in bounds}
    return [key for key, score in scores.items() if score is None or score > bounds[key]]
