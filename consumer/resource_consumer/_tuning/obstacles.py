"""Why no settings keep the budget."""

import math
from collections.abc import Iterable

from .._core.load import label
from .._core.overloads import Overload
from .._core.units import MAX_REPLICAS, format_amount, format_duration, format_elapsed
from .._scenario.scenario import Scenario
from .._scenario.steps import step_at
from . import settings as names
from .lattice import Point
from .problem import MORE_LOAD, Problem
from .search import SERVICE_SCORES, Failure, Search
from .wording import describe_conditions, describe_excess, describe_service, describe_values

_BURST, _REACTION = 1.25, 60  # a rise by this factor, in about the seconds that an HPA needs to see it


def explain_failure(problem: Problem, search: Search) -> tuple[str, str]:
    """A cause for machines, and the reason in words."""
    affordable = {point: each for point, each in search.failures.items() if {*each.exceeded} <= SERVICE_SCORES}

    def distance(failure: Failure) -> tuple[bool, float]:
        bounds, scores = search.bounds(failure.conditions), failure.evaluation.scores
        excess = sum(((getattr(scores, key) or 0) + 1) / (bounds[key] + 1) for key in failure.exceeded)
        return failure.conditions == problem.checks[0], excess

    def nearest(points: Iterable[Point]) -> Point:
        return min(points, key=lambda each: (*distance(search.failures[each]), search.whole_cost(each)))

    point = nearest(affordable or search.failures)
    (conditions, evaluation, exceeded), values = search.failures[point], problem.values_at(point)
    closest = _describe_closest(problem, search, point)
    if evaluation.problem:
        return "budget", f"the load cannot be replayed to its end: {evaluation.problem}"
    if affordable and evaluation.scores.has_queue:
        cause, why = _explain_waits(problem, search, point)
        return cause, f"{why}. {closest}"
    if not affordable or not evaluation.longest_overload:
        return "budget", f"its bound on {exceeded[-1]} stands in the way: raise that. {closest}"
    worst, scenario = evaluation.longest_overload, problem.scenario
    demand = f"{label(worst.resource)} {format_amount(worst.resource, worst.demand)}"
    each_pod = scenario.describe_pod(0, scenario.pod, scenario.steps[0].container).capacity.get(
        worst.resource, math.inf
    )
    needed, when = math.ceil(worst.demand / each_pod - 1e-9), format_duration(round(worst.start))
    if needed > values[names.MAXIMUM]:
        fix = f"allow more with --pin {names.MAXIMUM}={math.ceil(needed * MORE_LOAD / conditions.load)}"
        need = f"{demand} after {when} needs {needed} pods, and it is {values[names.MAXIMUM]}"
        return "max_replicas", f"{names.MAXIMUM} stands in the way: {need}, so {fix}. {closest}"
    if not worst.start:
        fix = f"set workload.replicas to {needed} or more"
        return "start", f"the run begins with too few pods for {demand}: {fix}. {closest}"
    if slow := _blame_start(problem, search, point):
        return "pod_start", f"{slow}. {closest}"
    can_grow = values[names.UP_POLICIES].select != "Disabled"
    if can_grow and _is_burst(scenario, worst):
        burst = f"the burst to {demand} after {when} is faster than any reaction, even with pods that are ready at once"
        fix = f"keep {needed} pods ready for it, by the minimum or a cron trigger, or allow more overload"
        return "burst", f"{burst}: {fix}. {closest}"
    if others := [point for point, each in search.failures.items() if not {*each.exceeded} & SERVICE_SCORES]:
        score, closest = (
            search.failures[point := nearest(others)].exceeded[0],
            _describe_closest(problem, search, point),
        )
        return "budget", f"its bound on {score} cannot be kept with so little overload: raise that. {closest}"
    held = "the pins hold it back: loosen them" if can_grow else "scaling up is Disabled: enable it"
    return "pins", f"{held}. {closest}"


def _explain_waits(problem: Problem, search: Search, point: Point) -> tuple[str, str]:
    conditions, evaluation, exceeded = search.failures[point]
    values = problem.values_at(point)
    most = values[names.MAXIMUM]
    if evaluation.scores.peak_replicas >= most:
        for more in (min(2 * most, MAX_REPLICAS), min(10 * most, MAX_REPLICAS)):
            roomier = problem.evaluate(values | {names.MAXIMUM: more}, conditions)
            if not {*search.exceeded(roomier, conditions)} & SERVICE_SCORES:
                fix = f"allow more with --pin {names.MAXIMUM}={more}"
                return "max_replicas", f"{names.MAXIMUM} of {most} stands in the way: {fix}"
    if slow := _blame_start(problem, search, point):
        return "pod_start", slow
    return "budget", f"its bound on {exceeded[0].removesuffix('_seconds')} stands in the way: raise that"


def _blame_start(problem: Problem, search: Search, point: Point) -> str:
    """Say so, if pods that were ready at once would serve well enough."""
    conditions = search.failures[point].conditions
    instant = problem.evaluate(problem.values_at(point), conditions._replace(instant_pods=True))
    if {*search.exceeded(instant, conditions)} & SERVICE_SCORES:
        return ""
    timings = problem.scenario.timings
    start = format_elapsed(max(timings.pod_start, problem.scenario.workload.ready_after))
    if timings.node_start:
        start += f", after up to {format_elapsed(timings.node_start)} for a node,"
    would = f"would {'give' if instant.scores.has_queue else 'be'} {describe_service(instant.scores)}"
    return f"the pods' start time of {start} stands in the way: pods that were ready at once {would}"


def _describe_closest(problem: Problem, search: Search, point: Point) -> str:
    conditions, evaluation, exceeded = search.failures[point]
    settings = describe_values(problem.choices, problem.values_at(point))
    excess = describe_excess(evaluation.scores, search.bounds(conditions), exceeded)
    pinned = ", ".join(each.setting.name for each in problem.choices if each.is_pinned)
    return f"The closest ({settings}) has {excess}{describe_conditions(conditions)}" + f". Pinned: {pinned}" * bool(
        pinned
    )


def _is_burst(scenario: Scenario, overload: Overload) -> bool:
    def level(time: float) -> float:
        step, elapsed = step_at(scenario.steps, max(time, 0))
        return step.levels_at(elapsed).get(overload.resource, 0)

    return max(level(overload.start + each) for each in range(_REACTION // 2)) > _BURST * level(
        overload.start - _REACTION / 2
    )
