"""Why no settings keep the budget."""

import math
from collections.abc import Mapping
from dataclasses import replace

from .._core.calendar import Calendar
from .._core.events import TraceDated
from .._core.load import label
from .._core.overloads import Overload
from .._core.units import MAX_REPLICAS, format_duration, format_elapsed, format_load
from .._scenario.scenario import Scenario
from .._scenario.steps import step_at
from . import settings as names
from .evaluation import evaluate
from .problem import Values
from .search_space import Point
from .trial import SERVICE_SCORES, Failure, Trial, exceeded_in
from .variations import MOST_LOAD, Conditions
from .wording import describe_excess, describe_service, describe_values

# A burst is a rise by this factor, in about the seconds that an HPA needs to see it.
_BURST = 1.25
_REACTION = 60


def explain_failure(trial: Trial, failures: Mapping[Point, Failure]) -> tuple[str, str]:
    """Give a cause for machines, and the reason in words. `trial` is the one on the whole load."""
    problem = trial.problem
    if not trial.failure(problem.values_at(problem.most_generous)):
        return "pins", "those that the pins allow cost more than today's, and serve worse: loosen them"
    # Where some settings serve well enough, another bound is the obstacle.
    serving = {point: each for point, each in failures.items() if not {*each.exceeded} & SERVICE_SCORES}
    affordable = {point: each for point, each in failures.items() if {*each.exceeded} <= SERVICE_SCORES}
    values, failure = _nearest(trial, serving or affordable or failures)
    if failure.evaluation.problem:
        return "budget", f"the load cannot be replayed to its end: {failure.evaluation.problem}"
    if serving or not affordable:
        cause, why = "budget", f"its bound on {failure.exceeded[-1]} cannot be kept with such service: raise that"
    elif failure.evaluation.scores.has_queue:
        cause, why = _explain_waits(trial, values, failure)
    else:
        cause, why = _explain_overload(trial, values, failure)
    return cause, f"{why}. {_describe_closest(trial, values, failure)}"


def _nearest(trial: Trial, failures: Mapping[Point, Failure]) -> tuple[Values, Failure]:
    def distance(point: Point) -> tuple[float, float]:
        conditions, evaluation, exceeded = failures[point]
        bounds = trial.bounds(conditions)
        excess = sum(((getattr(evaluation.scores, key) or 0) + 1) / (bounds[key] + 1) for key in exceeded)
        return excess, trial.cost(trial.problem.values_at(point))

    point = min(failures, key=distance)
    return trial.problem.values_at(point), failures[point]


def _describe_time(scenario: Scenario, t: float, conditions: Conditions) -> str:
    """Give a date only where it is true: in a variation, the bursts are at other times."""
    calendar = Calendar()
    for date in scenario.steps[0].trace_dates:
        calendar.add(TraceDated(t=0, date=date.seconds, zone=date.zone))
    if calendar.has_dates and len(scenario.steps) == 1 and not conditions.shift:
        return f"at {calendar.format_with_zone(t)}"
    return f"after {format_duration(round(t))}"


def _explain_overload(trial: Trial, values: Values, failure: Failure) -> tuple[str, str]:
    worst = failure.evaluation.longest_overload
    scenario, _ = trial.problem.candidate(values)
    assert worst
    demand = f"{label(worst.resource)} {format_load(worst.resource, worst.demand)}"
    capacity = scenario.describe_pod(0, scenario.pod, scenario.steps[0].container).capacity
    needed = math.ceil(worst.demand / capacity.get(worst.resource, math.inf) - 1e-9)
    when = _describe_time(scenario, worst.start, failure.conditions)
    if needed > values[names.MAXIMUM]:
        fix = f"allow more with --pin {names.MAXIMUM}={math.ceil(needed * MOST_LOAD / failure.conditions.load)}"
        need = f"{demand} {when} needs {needed} pods, and it is {values[names.MAXIMUM]}"
        return "max_replicas", f"{names.MAXIMUM} stands in the way: {need}, so {fix}"
    if not worst.start:
        return "start", f"the run begins with too few pods for {demand}: set workload.replicas to {needed} or more"
    if slow := _blame_start(trial, values, failure):
        return "pod_start", slow
    if values[names.UP_POLICIES].select == "Disabled":
        return "pins", "scaling up is Disabled: enable it"
    if _is_burst(scenario, worst):
        burst = f"the burst to {demand} {when} is faster than any reaction, even with pods that are ready at once"
        fix = f"keep {needed} pods ready for it, by the minimum or a cron trigger, or allow more overload"
        return "burst", f"{burst}: {fix}"
    return "pins", "the pins hold it back: loosen them"


def _explain_waits(trial: Trial, values: Values, failure: Failure) -> tuple[str, str]:
    most = values[names.MAXIMUM]
    if failure.evaluation.scores.peak_replicas >= most:
        for more in (min(2 * most, MAX_REPLICAS), min(10 * most, MAX_REPLICAS)):
            if not {*trial.over_budget({**values, names.MAXIMUM: more}, failure.conditions)} & SERVICE_SCORES:
                fix = f"allow more with --pin {names.MAXIMUM}={more}"
                return "max_replicas", f"{names.MAXIMUM} of {most} stands in the way: {fix}"
    if slow := _blame_start(trial, values, failure):
        return "pod_start", slow
    return "budget", f"its bound on {failure.exceeded[0].removesuffix('_seconds')} stands in the way: raise that"


def _blame_start(trial: Trial, values: Values, failure: Failure) -> str:
    """Blame the pods' start time, if pods that were ready at once would serve well enough. Otherwise return ""."""
    scenario, _ = trial.problem.candidate(values)
    conditions = failure.conditions
    timings = scenario.timings
    at_once = timings.model_copy(update={"pod_start": 0.0, "node_start": None})
    instant = evaluate(replace(scenario, timings=at_once, ready_at_once=True), scenario.steps, conditions)
    if {*exceeded_in(instant, trial.bounds(conditions))} & SERVICE_SCORES:
        return ""
    start = format_elapsed(scenario.time_to_ready)
    if timings.node_start:
        start += f", after up to {format_elapsed(timings.node_start)} for a node,"
    would = f"would {'give' if instant.scores.has_queue else 'be'} {describe_service(instant.scores)}"
    return f"the pods' start time of {start} stands in the way: pods that were ready at once {would}"


def _describe_closest(trial: Trial, values: Values, failure: Failure) -> str:
    choices = trial.problem.choices
    excess = describe_excess(failure.evaluation.scores, trial.bounds(failure.conditions), failure.exceeded)
    closest = f"The closest ({describe_values(choices, values)}) has {excess} {failure.conditions.describe()}"
    pinned = ", ".join(each.setting.name for each in choices if each.is_pinned)
    return f"{closest}. Pinned: {pinned}" if pinned else closest


def _is_burst(scenario: Scenario, overload: Overload) -> bool:
    def level(time: float) -> float:
        step, elapsed = step_at(scenario.steps, max(time, 0))
        return step.levels_at(elapsed).get(overload.resource, 0)

    before = level(overload.start - _REACTION / 2)
    after = max(level(overload.start + second) for second in range(_REACTION // 2))
    return after > _BURST * before
