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
        if choice.is_pinned and not {*values[name]} - {choice.setting.value} and {*choice.values} - {*values[name]}:
            raise ConfigError(f"--pin {name}: no value of the chart sets that alone: add one to it, or drop the pin")
    return problem.limited_to(values)


def describe_limits(whole: Problem, adviser: Adviser, advice: Advice) -> Iterator[str]:
    """Say which settings the chart lacks, and what it would gain by `behavior`. That takes another search."""
    pairs = zip(whole.choices, adviser.problem.choices, strict=True)
    lacking = [each.setting.name for each, limited in pairs if len(limited.values) == 1 < len(each.values)]
    lacks_behavior = {*lacking} & {*names.BEHAVIOR}
    if others := [name for name in lacking if name not in lacks_behavior]:
        yield f"No value of the chart sets {' or '.join(others)} alone, so that stays as it is."
    if not lacks_behavior:
        return
    values = {
        each.setting.name: (each if each.setting.name in lacks_behavior else limited).values
        for each, limited in zip(whole.choices, adviser.problem.choices, strict=True)
    }
    freer = adviser.advise(whole.limited_to(values)).values
    lack = (
        "The chart has no value for `behavior`"
        if {*names.BEHAVIOR} <= lacks_behavior
        else (f"The chart has no value for {', '.join(sorted(lacks_behavior))}")
    )
    if not (freer and whole.changes(freer).keys() & lacks_behavior):
        yield f"{lack}, which would not have helped."
    elif not advice.values:
        yield f"{lack}. With it, {describe_values(whole.choices, freer)} would keep the budget."
    elif (cost := adviser.final.cost(freer)) > (1 - CLEAR_GAIN) * (own := adviser.final.cost(advice.values)):
        yield f"{lack}, which would have saved under {CLEAR_GAIN:.0%}."
    else:
        saving = describe_cost(cost_key(adviser.final.run(freer).scores), cost, own)
        yield f"{lack}. With it, {describe_values(whole.choices, freer)} would cost {saving} than this."
