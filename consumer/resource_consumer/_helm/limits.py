"""Tuning within what a chart can express."""

from collections.abc import Iterator

from .._errors import ConfigError
from .._tuning import settings as names
from .._tuning.advice import Advice, Adviser
from .._tuning.costs import cost_key
from .._tuning.finalists import CLEAR_GAIN
from .._tuning.problem import Problem
from .._tuning.wording import describe_cost, describe_values
from .values import ChartValues


def within_chart(problem: Problem, chart: ChartValues) -> Problem:
    values = chart.expressible(problem.choices)
    for choice in problem.choices:
        name = choice.setting.name
        expressible = set(values[name])
        can_change = not expressible <= {choice.setting.value}
        if choice.is_pinned and not can_change and not set(choice.values) <= expressible:
            raise ConfigError(f"--pin {name}: no value of the chart sets that alone: add one to it, or drop the pin")
    return problem.limited_to(values)


def describe_limits(whole: Problem, adviser: Adviser, advice: Advice) -> Iterator[str]:
    """Say which settings the chart lacks, and what it would gain by `behavior`. That takes another search."""
    pairs = list(zip(whole.choices, adviser.problem.choices, strict=True))
    lacking = [each.setting.name for each, limited in pairs if len(limited.values) == 1 < len(each.values)]
    lacks_behavior = {*lacking} & {*names.BEHAVIOR}
    if others := [name for name in lacking if name not in lacks_behavior]:
        yield f"No value of the chart sets {' or '.join(others)} alone, so that stays as it is."
    if not lacks_behavior:
        return
    values = {
        each.setting.name: (each if each.setting.name in lacks_behavior else limited).values for each, limited in pairs
    }
    freer = adviser.advise(whole.limited_to(values)).values
    missing = "`behavior`" if set(names.BEHAVIOR) <= lacks_behavior else ", ".join(sorted(lacks_behavior))
    lack = f"The chart has no value for {missing}"
    if not (freer and whole.changes(freer).keys() & lacks_behavior):
        yield f"{lack}, and needs none: no better settings were found with one."
    elif not advice.values:
        yield f"{lack}. With it, {describe_values(whole.choices, freer)} would keep the budget."
    else:
        cost = adviser.final.cost(freer)
        advised_cost = adviser.final.cost(advice.values)
        if cost > (1 - CLEAR_GAIN) * advised_cost:
            yield f"{lack}, and needs none: one would save under {CLEAR_GAIN:.0%}."
        else:
            saving = describe_cost(cost_key(adviser.final.run(freer).scores), cost, advised_cost)
            yield f"{lack}. With it, {describe_values(whole.choices, freer)} would cost {saving} than this."
