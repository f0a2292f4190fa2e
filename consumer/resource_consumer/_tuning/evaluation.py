"""One run of the model with other settings, for its scores alone."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from .._core.events import Result
from .._core.overloads import Overload
from .._core.scores import Scores, once_worked_off
from .._core.settings import DEFAULT_PERIOD, Settings
from .._scenario.budget import Budget
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._simulation.simulator import Simulator
from .settings import settings_of


class Conditions(NamedTuple):
    seed: int = 0
    load: float = 1.0  # a factor
    instant_pods: bool = False


class Evaluation(NamedTuple):
    """`first_part` has the scores up to the split. `problem` says why they do not cover the whole load."""

    scores: Scores
    first_part: Scores
    longest_overload: Overload | None
    problem: str = ""
    items: int = 0  # that came to the queue


def saturating(scenario: Scenario) -> Scenario:
    """Load that the pods cannot hold is then scored, and ends no run."""
    return replace(scenario, steps=[replace(step, allow=step.allow | {"saturation"}) for step in scenario.steps])


def spec_with(scenario: Scenario, values: Mapping[str, Any]) -> dict[str, Any]:
    """The spec of its HPA or ScaledObject. `values` are by the settings' names."""
    spec = scenario.autoscalers.specs[0].manifest()
    for setting in settings_of(scenario.autoscalers):
        setting.write(spec, values.get(setting.name, setting.value))
    return spec


def source_with(scenario: Scenario, spec: dict[str, Any]) -> dict[str, Any]:
    """As a scenario is written, less its steps."""
    kind = type(scenario.autoscalers.specs[0])
    source = copy.deepcopy({key: value for key, value in (scenario.source or {}).items() if key != "steps"})
    if "manifests" not in source:
        return source | {kind.KEY: spec}
    for index, each in enumerate(source["manifests"]):
        if each["kind"] == kind.KIND:
            source["manifests"][index] = kind.model_validate(spec).as_object(each["metadata"], kind.target_of(each))
    return source


def with_values(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """It is read anew, so that it starts as it would under `plan`."""
    read = read_scenario(source_with(scenario, spec_with(scenario, values)) | {"steps": [{"for": 1}]})
    source = (read.source or {}) | {"steps": (scenario.source or {}).get("steps")}
    return replace(
        scenario, workload=read.workload, autoscalers=read.autoscalers, source=source, findings=read.findings
    )


def evaluate(scenario: Scenario, conditions: Conditions, split: float = math.inf) -> Evaluation:
    """Run a scenario whose steps are resolved."""
    settings = Settings(scenario.period or DEFAULT_PERIOD)
    steps = [step.scaled(conditions.load) for step in scenario.steps]
    scenario = replace(scenario, budget=Budget())
    if conditions.instant_pods:
        timings = scenario.timings.model_copy(update={"pod_start": 0.0, "node_start": None})
        scenario = replace(scenario, timings=timings, ready_at_once=True)
    simulator = Simulator(scenario, settings, conditions.seed)
    simulator.split_at = split
    verdicts = simulator.run(steps).verdicts
    problem = next((each.message or each.result for each in verdicts if each.result is not Result.PASSED), "")
    queue = simulator.queue
    scores = once_worked_off(simulator.scores(), queue)
    items = queue.arrived if queue else 0
    return Evaluation(scores, simulator.first_part or scores, simulator.longest_overload(), problem, items)
