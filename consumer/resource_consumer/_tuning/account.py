"""What a search has found, in words and tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._core.comparison import Comparison, Table, TradeOff
from .._core.scores import Scores
from .._core.units import format_duration, format_elapsed
from . import settings as names
from .evaluation import Evaluation
from .lattice import Point
from .problem import LEAST_TO_SPLIT, MORE_LOAD, Problem
from .search import Search
from .wording import (
    describe_conditions,
    describe_excess,
    describe_service,
    describe_values,
    hours,
    more_or_less,
    show_score,
)

_ROWS = 5  # of the trade-off, besides today's and the proposal
_MOST_SHOWN = 20  # times today's overload
_MUCH_WORSE = 2.0


def single_reverts(problem: Problem, best: Point) -> dict[int, Point]:
    """For each setting that it changes: the proposal without that change."""
    today = problem.nearest({})
    return {axis: (*best[:axis], own, *best[axis + 1 :]) for axis, own in enumerate(today) if own != best[axis]}


def give_account(
    problem: Problem, search: Search, today: Evaluation, proposed: Evaluation | None, conclusion: str = ""
) -> Comparison:
    """`today` and `proposed` are the typical runs. `conclusion` is for a search that has found nothing."""
    best = search.best
    offers = _trade_offs(problem, search, today, proposed)
    has_queue = today.scores.has_queue
    service = "longest wait" if has_queue else "overloaded"
    tables = [Table(f"Cost against {'waits' if has_queue else 'overload'}", _rows(offers, service))]
    notes = [*problem.remarks]
    warnings = []
    budget = problem.scenario.budget
    bound = budget.longest_wait if has_queue else budget.overloaded
    if held := problem.held_at_todays:
        figures = [f"{key.removesuffix('_seconds')} {show_score(key, getattr(today.scores, key) or 0)}" for key in held]
        notes.append(f"where the budget says nothing, today's figures are the bounds: {', '.join(figures)}")
        bound = today.scores.service_seconds if held[0].endswith("_seconds") else bound
    seeds = len(problem.checks) // 2
    notes.append(
        f"a proposal must keep the budget under {seeds} sampling seeds, and with {MORE_LOAD - 1:.0%} more load"
    )
    notes.append("today's figures and the proposal's are of the typical run, as in `plan`; the others are of one run")
    if not (is_split := problem.split < problem.scenario.least_seconds):
        warnings.append(
            f"the load lasts under {format_duration(LEAST_TO_SPLIT)}, which is too short to split, so a proposal fits "
            "this load and may fit no other: tune on a longer trace"
        )
    if best and proposed:
        values = problem.values_at(best)
        conclusion = _conclude(problem, search, values, proposed.scores, today.scores)
        if changes := [*_changes(problem, search, best, today.scores, proposed.scores)]:
            tables.append(Table("What each change buys", [("setting", "today", "proposed", "without it"), *changes]))
            tables += [_parts(problem, today, proposed)] if is_split and not has_queue else []
            warnings += _warnings(problem, values, today, proposed)
    return Comparison(
        conclusion=[conclusion],
        tables=tables,
        notes=notes,
        warnings=warnings,
        trade_offs=offers,
        service=service,
        service_bound=bound,
    )


def _conclude(problem: Problem, search: Search, values: Mapping[str, Any], after: Scores, before: Scores) -> str:
    if problem.is_todays(values):
        return "Today's settings are already the cheapest that were found to keep the budget."
    today = format_elapsed(before.service_seconds)
    service = f"is {describe_service(after)} instead of {today}"
    if after.has_queue:
        service = (
            f"has {describe_service(after)}, instead of {format_elapsed(before.mean_wait_seconds or 0)} and {today}"
        )
    text = (
        f"With {describe_values(problem.choices, values)}, it {service}, "
        f"and costs {more_or_less(after.replica_hours, before.replica_hours)} replica-hours."
    )
    bounds = problem.scenario.budget.bounds
    if broken := [key for key, bound in bounds.items() if (getattr(before, key) or 0) > bound]:
        return f"{text} Today's settings break the budget: {describe_excess(before, bounds, broken)}."
    for conditions, evaluation in search.today.items():
        if exceeded := search.exceeded(evaluation, conditions):
            excess = describe_excess(evaluation.scores, search.bounds(conditions), exceeded)
            return f"{text} Today's settings break the budget{describe_conditions(conditions)}: {excess}."
    return text


def _changes(
    problem: Problem, search: Search, best: Point, today: Scores, proposed: Scores
) -> Iterator[tuple[str, ...]]:
    reverts = single_reverts(problem, best)
    for axis, choice in enumerate(problem.choices):
        setting, value = choice.setting, choice.values[best[axis]]
        if value == setting.value:
            continue
        effect = "it is pinned" if setting.value not in choice.values else "not tried"
        if setting.value in choice.values and (without := search.evaluations.get(reverts[axis])):
            # Two runs under one seed differ by the setting alone.
            scores, base = without.scores, search.evaluations[best].scores
            if problem.is_todays(problem.values_at(reverts[axis])):
                scores, base = today, proposed
            cost = more_or_less(scores.replica_hours, base.replica_hours)
            effect = f"{cost} replica-hours, {describe_service(scores)}"
        yield setting.name, setting.show(setting.value), setting.show(value), effect


def _split(evaluation: Evaluation) -> list[tuple[float, float]]:
    """The replica-hours and the overload, before the split and after it."""
    first, whole = evaluation.first_part, evaluation.scores
    cost, overload = first.replica_hours, first.overloaded_seconds or 0
    return [(cost, overload), (whole.replica_hours - cost, max((whole.overloaded_seconds or 0) - overload, 0))]


def _parts(problem: Problem, today: Evaluation, proposed: Evaluation) -> Table:
    first, rest = problem.split, problem.scenario.least_seconds - problem.split
    titles = f"the first {format_duration(first)}, whose cost decided", f"the other {format_duration(round(rest))}"
    rows = [
        (title, *(f"{hours(cost)} replica-hours, overloaded for {format_elapsed(overload)}" for cost, overload in pair))
        for title, *pair in zip(titles, _split(today), _split(proposed), strict=True)
    ]
    return Table("Each part of the load", [("part", "today", "proposed"), *rows])


def _warnings(problem: Problem, values: Mapping[str, Any], today: Evaluation, proposed: Evaluation) -> Iterator[str]:
    (_, first), (_, rest) = _split(proposed)
    (_, first_today), (_, rest_today) = _split(today)
    if rest > max(_MUCH_WORSE * rest_today, _MUCH_WORSE * first, 60) and first <= first_today:
        yield "the proposal does worse than today on the last part alone, so it may fit the first part only"
    least = next(each.setting.value for each in problem.choices if each.setting.name == names.MINIMUM)
    if values[names.MINIMUM] < min(least, 2):
        yield f"with one pod there is none to spare: to keep two, add --pin {names.MINIMUM}=2..{values[names.MAXIMUM]}"
    if values[names.MINIMUM] > least and values[names.MINIMUM] >= proposed.scores.peak_replicas:
        yield "the minimum covers the whole load: no setting that was tried reacts fast enough to keep the budget"


def _trade_offs(problem: Problem, search: Search, today: Evaluation, proposed: Evaluation | None) -> list[TradeOff]:
    """Those that no other beats in both, the cheapest first, with today's and the proposal."""

    def offer(scores: Scores, values: Mapping[str, Any], mark: str = "") -> TradeOff:
        settings = describe_values(problem.choices, values)
        return TradeOff(scores.replica_hours, scores.service_seconds, settings, mark)

    marked = [offer(today.scores, {}, "today")]
    if search.best and proposed and not problem.is_todays(problem.values_at(search.best)):
        marked.append(offer(proposed.scores, problem.values_at(search.best), "proposed"))
    front: list[TradeOff] = []
    worst = _MOST_SHOWN * max(60.0, *(each.service_seconds for each in marked))
    every = [
        offer(each.scores, problem.values_at(point)) for point, each in search.evaluations.items() if not each.problem
    ]
    for each in sorted(every, key=lambda each: (*each[:2], len(each.settings))):
        if each.service_seconds < (front[-1].service_seconds if front else worst):
            front.append(each)
    # What the search saw of the marked settings would be a second figure for them.
    named = {each.settings for each in marked}
    taken = {each[:2] for each in every if each.settings in named}
    return sorted(marked + [each for each in front if each[:2] not in taken])


def _rows(offers: Sequence[TradeOff], service: str) -> list[tuple[str, ...]]:
    plain = [each for each in offers if not each.mark]
    spread = {round(number * (len(plain) - 1) / (_ROWS - 1)) for number in range(_ROWS)} if plain else set()
    shown = sorted([*(each for each in offers if each.mark), *(plain[index] for index in spread)])
    rows = [
        (each.mark, hours(each.replica_hours), format_elapsed(each.service_seconds), each.settings) for each in shown
    ]
    return [("", "replica-hours", service, "settings"), *rows]
