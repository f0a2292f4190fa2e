"""What a proposal takes for granted, in words."""

from collections.abc import Iterator

from .._core.load import label
from .._core.scores import Scores
from .._core.units import format_amount, format_duration, format_elapsed
from .._scenario.scenario import Scenario
from . import settings as names
from .costs import cost_key
from .differences import shown_settings
from .problem import SLOW_METRICS, Problem
from .variations import HARSH_LOAD, MOST_LOAD
from .wording import show_score

_MAIN_SETTINGS = names.MINIMUM, names.MAXIMUM, names.REQUEST
_COSTS = {
    "cost": "cost is the requested CPU and memory, at the scenario's price",
    "core_hours": "cost is the requested CPU, in core-hours: add a price to count memory too",
    "gib_hours": "cost is the requested memory, since the pods request no CPU",
    "replica_hours": "cost is replica-hours, since the pods request nothing",
}


def assumptions(problem: Problem, today: Scores) -> Iterator[str]:
    scenario = problem.scenario
    yield _describe_today(scenario)
    yield _COSTS[cost_key(today)]
    yield _describe_pods(problem)
    every = format_duration(scenario.timings.metrics_resolution)
    if SLOW_METRICS in problem.resolutions:
        every += f" or every {format_duration(SLOW_METRICS)}: say which in model.metrics_resolution"
    yield f"metrics come every {every}"
    bursts = problem.bursts
    future = f"future load is like this one, with up to {MOST_LOAD - 1:.0%} more"
    yield f"{future}, and bursts at any time" if bursts else future
    harsh = [f"{HARSH_LOAD:g} times the load"]
    if bursts:
        harsh.append(f"bursts {bursts.height:g} times as high")
    if bursts and bursts.surge > 1:
        harsh.append(f"sudden rises of {bursts.surge - 1:.0%}")
    yield f"on a bad day, it is enough to do as well as today. That has up to {', '.join(harsh)}"
    if held := problem.held_at_todays:
        figures = [f"{key.removesuffix('_seconds')} {show_score(key, getattr(today, key) or 0)}" for key in held]
        yield f"where the budget says nothing, today's figures are the bounds: {', '.join(figures)}"
    if any(each.setting.name == names.REQUEST for each in problem.choices):
        yield "at any size, a pod starts as fast, needs as much memory, and can use all of its CPU"
    least = scenario.workload.least_to_drain
    if least > 2:
        yield f"the PodDisruptionBudget blocks a drain below {least} pods"


def _describe_today(scenario: Scenario) -> str:
    """A chart that was given without its values shows here."""
    shown = shown_settings(scenario)
    main = [name for name in shown if name.startswith(f"{names.TARGET}.") or name in _MAIN_SETTINGS]
    return (
        f"today, {scenario.workload.name or 'the workload'} has {', '.join(f'{name} {shown[name]}' for name in main)}"
    )


def _describe_pods(problem: Problem) -> str:
    scenario = problem.scenario
    ready = format_elapsed(scenario.time_to_ready)
    start = f"is ready {ready} after it is asked for (workload.startup)"
    capacity = scenario.describe_pod(0, scenario.pod, scenario.steps[0].container).capacity
    driven = {key for step in scenario.steps for key in step.shapes}
    amounts = [f"{label(key)} {format_amount(key, amount)}" for key, amount in capacity.items() if key in driven]
    return f"a pod serves {' and '.join(amounts)} (workload.capacity), and {start}" if amounts else f"a pod {start}"
