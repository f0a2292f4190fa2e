"""What tuning has found, in words and tables."""

from collections.abc import Iterator, Sequence

from .._core.comparison import Comparison, Table, TradeOff
from .._core.load import CPU
from .._core.scores import Scores, format_total
from .._core.units import format_amount, format_duration, format_elapsed
from . import settings as names
from .advice import Advice, Adviser
from .applying import cpu_with
from .assumptions import assumptions
from .costs import COST_NAMES, cost_key, cost_of
from .fair_start import describe_start, describe_todays_start
from .finalists import CLEAR_GAIN
from .problem import LEAST_TO_SPLIT, Problem, Values
from .trial import PLAIN, TODAY, Trial
from .variations import Conditions
from .wording import describe_cost, describe_excess, describe_service, describe_values, meaning_rows

_ROWS = 5  # of the trade-off, besides today's and the proposal
_MOST_SHOWN = 20  # times today's overload
_MOST_OFFERS = 12


class AdviceReport:
    """`today` and `proposed` are the scores of the typical runs."""

    def __init__(self, adviser: Adviser, advice: Advice, today: Scores, proposed: Scores) -> None:
        self._adviser = adviser
        self._problem = adviser.problem
        self._final = adviser.final
        self._advice = advice
        self._today = today
        self._proposed = proposed
        self._changes = adviser.problem.changes(advice.values or {})
        self._cost = cost_key(today)

    def comparison(self, obstacle: str = "") -> Comparison:
        """`obstacle` is for a search that has found nothing."""
        today = self._today
        budget = self._problem.scenario.budget
        service = "longest wait" if today.has_queue else "overloaded"
        offers = self._trade_offs()
        headings = "", COST_NAMES[self._cost], service, "settings"
        tables = [Table(f"Cost against {'waits' if today.has_queue else 'overload'}", [headings, *_rows(offers)])]
        columns = ["today", "proposed"] if self._changes else ["today"]
        figures = Table("Figures", [("", *columns), *meaning_rows([today, self._proposed][: len(columns)])])
        kept = Table("How often the budget is kept", [("runs", *columns), *self._kept_rows()])
        brief = [figures, kept]
        if self._changes:
            changes = [("setting", "today", "proposed", "without it"), *self._change_rows()]
            tables.append(Table("What each change buys", changes))
            brief.insert(0, Table("What changes", [row[:3] for row in changes]))
        if self._changes and self._advice.kept_time_apart:
            tables.append(self._parts())
        bound = budget.longest_wait if today.has_queue else budget.overloaded
        if any(key.endswith("_seconds") for key in self._problem.held_at_todays):
            bound = today.service_seconds
        return Comparison(
            verdict="No settings keep the budget" if obstacle else self._verdict(),
            conclusion=[obstacle or self._conclusion()],
            tables=[*tables, kept],
            brief_tables=brief,
            notes=[*self._notes()],
            warnings=[*self._warnings()],
            trade_offs=offers,
            cost=COST_NAMES[self._cost],
            service=service,
            service_bound=bound,
        )

    def _notes(self) -> Iterator[str]:
        yield from self._problem.remarks
        yield from (f"assumed: {each}" for each in assumptions(self._problem, self._today))
        yield f"today's settings are judged {describe_todays_start(self._problem.scenario)}"
        proposed, _ = self._problem.candidate(self._changes)
        todays_count = self._problem.scenario.workload.replicas
        if proposed.workload.replicas != todays_count:
            yield f"the proposal is judged {describe_start(proposed, todays_count)}"

    def _verdict(self) -> str:
        if not self._changes:
            return "Keep today's settings"
        return "A saving is proposed" if self._final.is_saving else "Other settings are proposed"

    def _conclusion(self) -> str:
        before = self._today
        after = self._proposed
        if not self._changes:
            return f"Keep today's settings: none that were found save {CLEAR_GAIN:.0%} or more and hold as well."
        service = describe_service_change(before, after)
        cost = describe_cost(self._cost, cost_of(after), cost_of(before))
        if names.REQUEST in self._changes and self._cost == "core_hours" and before.gib_hours:
            cost += f" and {describe_cost('gib_hours', after.gib_hours or 0, before.gib_hours)}"
        text = f"With {describe_values(self._problem.choices, self._changes)}, it costs {cost}, and {service}."
        bounds = self._problem.scenario.budget.bounds
        if broken := [key for key, bound in bounds.items() if (getattr(before, key) or 0) > bound]:
            return f"{text} Today's settings break the budget: {describe_excess(before, bounds, broken)}."
        if breach := self._adviser.todays_breach:
            return f"{text} Today's settings break the budget {self._describe_breach(breach)}."
        return text

    def _describe_breach(self, conditions: Conditions) -> str:
        final = self._final
        scores = final.run(TODAY, conditions).scores
        exceeded = final.over_budget(TODAY, conditions)
        return f"{conditions.describe()}: {describe_excess(scores, final.budget(conditions), exceeded)}"

    def _change_rows(self) -> Iterator[tuple[str, ...]]:
        problem = self._problem
        for choice in problem.choices:
            setting = choice.setting
            if setting.name not in self._changes:
                continue
            effect = self._effect_of_undoing(setting.name)
            if setting.value not in choice.values:
                effect = "it is pinned" if choice.is_pinned else "today's is above the request, or too near the limit"
            elif setting.name == names.MAXIMUM and not choice.is_pinned:
                effect = "less CPU at the most than today"
            yield setting.name, setting.show(setting.value), setting.show(self._changes[setting.name]), effect
        if limit := cpu_with(problem.scenario, self._changes).get("limits"):
            limits = problem.scenario.pod.default.limits[CPU], limit
            yield names.LIMIT, *(format_amount(CPU, each) for each in limits), "it keeps its ratio to the request"

    def _effect_of_undoing(self, name: str) -> str:
        others = {key: value for key, value in self._changes.items() if key != name}
        # Two runs under one seed differ by the setting alone.
        without, base = self._final.run(others).scores, self._final.run(self._changes).scores
        if not others:
            without, base = self._today, self._proposed
        cost = f"costs {describe_cost(self._cost, cost_of(without), cost_of(base))}"
        failure = self._final.failure(others) if others else None
        if failure and failure.conditions != PLAIN:
            return f"{cost}, {describe_service(failure.evaluation.scores)} {failure.conditions.describe()}"
        return f"{cost}, {describe_service(without)}"

    def _kept_rows(self) -> Iterator[tuple[str, ...]]:
        checks = self._final.checks
        own = self._problem.scenario.timings.metrics_resolution
        groups = {
            f"this load, with metrics every {format_duration(resolution or own)}": [
                each for each in checks if each.is_recorded and each.resolution == resolution
            ]
            for resolution in self._problem.resolutions
        }
        groups["variations of this load"] = [each for each in checks if not each.is_recorded]
        settings = [TODAY, self._changes] if self._changes else [TODAY]
        for title, group in groups.items():
            if group:
                yield title, *(f"{times_kept(self._final, values, group)} of {len(group)}" for values in settings)

    def _parts(self) -> Table:
        first = self._problem.split
        rest = self._problem.scenario.least_seconds - first
        titles = (
            f"the first {format_duration(first)}, which the search saw",
            f"the other {format_duration(round(rest))}",
        )
        today, proposed = (self._adviser.searched.cost(values) for values in (TODAY, self._changes))
        today_in_all, proposed_in_all = (self._final.cost(values) for values in (TODAY, self._changes))
        costs = (today, proposed), (today_in_all - today, proposed_in_all - proposed)
        rows = [(title, *map(format_total, pair)) for title, pair in zip(titles, costs, strict=True)]
        return Table("Each part of the load", [(COST_NAMES[self._cost], "today", "proposed"), *rows])

    def _warnings(self) -> Iterator[str]:
        problem = self._problem
        final = self._final
        if not self._changes:
            breach = next((each for each in final.checks if each.is_recorded and final.over_budget(TODAY, each)), None)
            if breach and self._advice.values:
                fix = "If your cluster's are that slow, set model.metrics_resolution, and tune again"
                yield f"today's settings break the budget {self._describe_breach(breach)}. {fix}"
            return
        if problem.split >= problem.scenario.least_seconds:
            yield (
                f"the proposal rests on under {format_duration(LEAST_TO_SPLIT)} of load, which is too short to split, "
                "and may fit no other: tune on a longer trace"
            )
        elif not self._advice.kept_time_apart:
            yield "the proposal was found on the whole load, since nothing that fitted its first part kept the budget"
        least = self._changes.get(names.MINIMUM, 0)
        if least > _todays(problem, names.MINIMUM) and least >= self._proposed.peak_replicas:
            yield "the proposal's minimum covers the whole load, so the count would no longer move"

    def _trade_offs(self) -> list[TradeOff]:
        """Give the Pareto front of cost and service, the cheapest first, with today's and the proposal."""

        def offer(scores: Scores, values: Values, mark: str = "") -> TradeOff:
            settings = describe_values(self._problem.choices, values)
            return TradeOff(cost_of(scores), scores.service_seconds, settings, mark)

        marked = [offer(self._today, TODAY, "today")]
        marked += [offer(self._proposed, self._changes, "proposed")] if self._changes else []
        worst = _MOST_SHOWN * max(60.0, *(each.service_seconds for each in marked))
        # The search's runs are of a part of the load, so the best of them run again on all of it.
        searched = {offer(run.scores, values): values for values, run in self._advice.tried if not run.problem}
        chosen = [searched[each] for each in _spread(_front([*searched], worst), _MOST_OFFERS)]
        front = _front([offer(self._final.run(values).scores, values) for values in chosen], worst)
        return sorted(marked + [each for each in front if each.settings not in {one.settings for one in marked}])


def times_kept(trial: Trial, values: Values, checks: Sequence[Conditions]) -> int:
    return sum(not trial.over_budget(values, each) for each in checks)


def describe_service_change(before: Scores, after: Scores) -> str:
    today = format_elapsed(before.service_seconds)
    is_as_today = describe_service(after) == describe_service(before)
    if after.has_queue and is_as_today:
        return f"has {describe_service(after) if after.service_seconds else 'no wait'}, as today"
    if after.has_queue:
        return f"has {describe_service(after)}, instead of {format_elapsed(before.mean_wait_seconds or 0)} and {today}"
    if is_as_today:
        return f"is {describe_service(after) if after.service_seconds else 'never overloaded'}, as today"
    return f"is {describe_service(after)} instead of {today}"


def _todays(problem: Problem, name: str) -> int:
    return int(next(each.setting.value for each in problem.choices if each.setting.name == name))


def _front(offers: Sequence[TradeOff], worst: float) -> list[TradeOff]:
    front: list[TradeOff] = []
    for each in sorted(offers, key=lambda each: (each.cost, each.service_seconds, len(each.settings))):
        if each.service_seconds < (front[-1].service_seconds if front else worst):
            front.append(each)
    return front


def _spread(offers: Sequence[TradeOff], most: int) -> list[TradeOff]:
    indexes = {round(number * (len(offers) - 1) / (most - 1)) for number in range(most)}
    return [offers[index] for index in sorted(indexes)] if offers else []


def _rows(offers: Sequence[TradeOff]) -> list[tuple[str, ...]]:
    shown = [*(each for each in offers if each.mark), *_spread([each for each in offers if not each.mark], _ROWS)]
    return [
        (each.mark, format_total(each.cost), format_elapsed(each.service_seconds), each.settings)
        for each in sorted(shown)
    ]
