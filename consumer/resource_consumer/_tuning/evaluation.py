"""One run of the model, for its scores alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._core.events import Result
from .._core.overloads import Overload
from .._core.scores import Scores, once_worked_off
from .._core.settings import DEFAULT_PERIOD, Settings
from .._scenario.budget import Budget
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .._simulation.simulator import Simulator
from .fair_start import with_fair_start
from .variations import Conditions


class Evaluation(NamedTuple):
    """`problem` says why the scores do not cover the whole load."""

    scores: Scores
    longest_overload: Overload | None = None
    problem: str = ""
    items: int = 0  # that came to the queue
    counts: Sequence[tuple[float, int]] = ()  # if they were asked for


def saturating(scenario: Scenario) -> Scenario:
    """Allow saturation in every step, so that load which the pods cannot hold is scored, and ends no run."""
    return replace(scenario, steps=[replace(step, allow=step.allow | {"saturation"}) for step in scenario.steps])


def evaluate(
    scenario: Scenario, steps: Sequence[Step], conditions: Conditions, *, keeps_counts: bool = False
) -> Evaluation:
    """Run the model once. `steps` are resolved, and have their bursts where the conditions want them."""
    scenario = replace(scenario, budget=Budget())
    if conditions.resolution:
        timings = scenario.timings.model_copy(update={"metrics_resolution": conditions.resolution})
        scenario = replace(scenario, timings=timings)
    if conditions.load != 1:
        scenario = with_fair_start(scenario, scenario, conditions.load)
    simulator = Simulator(scenario, Settings(scenario.period or DEFAULT_PERIOD), conditions.seed)
    verdicts = simulator.run([step.scaled(conditions.load) for step in steps]).verdicts
    problem = next((each.message or each.result for each in verdicts if each.result is not Result.PASSED), "")
    queue = simulator.queue
    scores = once_worked_off(simulator.scores(), queue)
    counts = simulator.counts if keeps_counts else ()
    return Evaluation(scores, simulator.longest_overload(), problem, queue.arrived if queue else 0, counts)
