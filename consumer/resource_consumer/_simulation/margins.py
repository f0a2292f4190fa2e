"""How safe each step's predicted outcome, and the budget's, is against a load that is off."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from .._core.events import Result, StepAssessed, StepEnded
from .._core.load import ARRIVALS, CPU, MEMORY, label
from .._core.settings import Settings
from .._core.units import counted, format_amount
from .._errors import ConfigError
from .._scenario.budget import Budget
from .._scenario.scenario import Scenario
from .._scenario.shapes import Line, highest
from .._scenario.steps import Step
from .repeats import Repeats, RunOutcome, run_once
from .simulator import Simulator

# By how much the load is put off, in thousandths. Halving this list takes six runs.
_OFFSETS = (*range(1, 10), *range(10, 300, 10), *range(300, 500, 20), *range(500, 1001, 50))
# A trace may break its budget with a little more load and keep it with much more, so that search goes outwards.
_RUNGS = (10, 20, 30, 50, 100, 200, 500, 1000)
_MOST_WORK = 1500  # of a run that is worth repeating for a search
_VOTES = 5
_BUDGET_IS: dict[Result | None, str] = {Result.PASSED: "kept", Result.FAILED: "broken"}
MARGIN_RUNS = 20  # about as many as a search takes


class Ending(NamedTuple):
    result: Result
    replicas: int


def perform(simulator: Simulator, step: Step, *, last: bool) -> Ending:
    (ended,) = simulator.run([step], load_follows=not last).verdicts
    return Ending(ended.result, simulator.state.desired)


def can_search(run: RunOutcome) -> bool:
    return run.work <= _MOST_WORK


def loads_with_margins(scenario: Scenario, step: Step) -> list[str]:
    read = {*scenario.autoscaler.loads} if scenario.autoscaler else set()
    if step.expect and step.expect.concerns_vpa:
        read |= {CPU, MEMORY}
    if step.queue:
        return [ARRIVALS] if step.expect and (step.enqueue or step.shapes[ARRIVALS].peak) else []
    # Where a trace happens to end says nothing.
    return [
        resource
        for resource, shape in step.shapes.items()
        if resource in read and (step.expect or isinstance(shape, Line)) and shape.peak
    ]


class MarginSearch:
    """Follows a predicted run step by step, and runs each again with other loads."""

    def __init__(
        self,
        scenario: Scenario,
        steps: Sequence[Step],
        settings: Settings,
        seed: int,
        interrupted: Callable[[], object],
    ) -> None:
        self._scenario = scenario
        self._steps = steps
        self._settings = settings
        self._simulator = Simulator(replace(scenario, budget=Budget()), settings, seed, None, interrupted)

    def assess(self, ended: StepEnded) -> Iterator[StepAssessed]:
        """Give a step's margins. Call it for each step in its turn."""
        step = self._steps[ended.step]
        last = ended.step == len(self._steps) - 1
        before = self._simulator.fork()
        ending = perform(self._simulator, step, last=last)
        counts = [count for time, count in self._simulator.counts if time >= ended.start]
        pods = 1 if step.per_replica else max([before.state.desired, *counts])
        for resource in loads_with_margins(self._scenario, step):
            lower, higher = (_margin(before, step, resource, sign, ending, last) for sign in (-1, 1))
            yield self._describe_margin(ended, resource, highest(step.shapes[resource]), lower, higher, pods)

    def _describe_margin(
        self, ended: StepEnded, resource: str, level: float, lower: float | None, higher: float | None, pods: int
    ) -> StepAssessed:
        def side(share: float, sign: int) -> str:
            amount = round(level * (1 + sign * share), None if resource == CPU else 3)
            figure = f" ({format_amount(resource, amount)})" if resource != ARRIVALS else ""
            return f"{sign * share * 100:+.3g}%{figure}"

        low = "zero" if lower is None else side(lower, -1)
        high = "twice the load" if higher is None else side(higher, 1)
        name = "the queue's work" if resource == ARRIVALS else label(resource)
        message = f"margin: the outcome is the same for {name} from {low} to {high}"
        tolerance = self._settings.tolerance
        narrow = any(share is not None and share < tolerance for share in (lower, higher))
        if narrow:
            message += _within_tolerance(tolerance, self._scenario)
        elif resource == CPU and higher is not None and higher * level < pods:
            narrow = True
            message += ", and a real HPA rounds each pod's CPU up to the next 1m"
        return StepAssessed(
            t=ended.t, step=ended.step, message=message, warning=narrow, resource=resource, lower=lower, higher=higher
        )


def _outcome(step: Step, ending: Ending) -> str:
    """Describe how a step ends. The count matters only where no expectation was met."""
    if step.expect and ending.result is Result.PASSED:
        return "passes"
    verb = {Result.PASSED: "ends", Result.FAILED: "fails"}.get(ending.result, f"is {ending.result}")
    return f"{verb} at {counted(ending.replicas, 'replica')}"


def _margin(before: Simulator, step: Step, resource: str, sign: int, usual: Ending, last: bool) -> float | None:
    """Give the largest offset that leaves the outcome as it is, or None if all do."""

    def changes_outcome(offset: int) -> bool:
        factor = 1 + sign * offset / 1000
        shapes = {**step.shapes, resource: step.shapes[resource].scaled(factor)}
        try:
            ending = perform(
                before.fork(), step.scaled(factor) if step.queue else replace(step, shapes=shapes), last=last
            )
        except ConfigError:  # as when a formula then divides by zero
            return True
        return _outcome(step, ending) != _outcome(step, usual)

    first = bisect_left(_OFFSETS, True, key=changes_outcome)
    return None if first == len(_OFFSETS) else (0, *_OFFSETS)[first] / 1000


def budget_margin(
    scenario: Scenario, steps: Sequence[Step], settings: Settings, repeats: Repeats, interrupted: Callable[[], object]
) -> tuple[str, bool]:
    """Say how far all of the load may be off before the budget's result changes, and whether that is a warning."""
    usual = repeats.typical
    # The result shown is the commonest, so one seed's luck must not end the margin.
    seeds = range(_VOTES) if usual.work * _VOTES <= _MOST_WORK else [usual.seed]

    @cache
    def result_with(offset: int) -> Result | None:
        scaled = [step.scaled(1 + offset / 1000) for step in steps]
        votes: Counter[Result | None] = Counter()
        for seed in seeds:
            try:
                votes[run_once(scenario, scaled, settings, seed, interrupted).budget] += 1
            except ConfigError:
                return None
            if 2 * max(votes.values()) > len(seeds):
                break
        return votes.most_common(1)[0][0]

    def changes(sign: int, offset: int) -> bool:
        return result_with(sign * offset) is not usual.budget

    tolerated = round(settings.tolerance * 1000)
    if not can_search(usual):
        less, more = (_BUDGET_IS.get(result_with(sign * tolerated), "not judged") for sign in (-1, 1))
        message = f"margin: the budget is {less} with {settings.tolerance:.0%} less load, and {more} with as much more"
        return message, changes(-1, tolerated) or changes(1, tolerated)
    ends = []
    narrow = False
    for sign, unbounded in ((-1, "zero"), (1, "twice as much")):
        first = _first_outwards(partial(changes, sign))
        if first is None:
            ends.append(unbounded)
            continue
        offset = (0, *_OFFSETS)[first]
        ends.append(f"{sign * (offset / 10):+.3g}%")
        if result_with(sign * _OFFSETS[first]) is None:
            ends[-1] += " (beyond which a step does not pass)"
        else:
            narrow |= offset < tolerated
    message = f"margin: the budget is {_BUDGET_IS[usual.budget]} for the whole load from {ends[0]} to {ends[1]}"
    if narrow:
        message += _within_tolerance(settings.tolerance, scenario)
    return message, narrow


def _first_outwards(changes: Callable[[int], bool]) -> int | None:
    """Find the index of the first offset that changes the result."""
    low = 0
    for rung in _RUNGS:
        high = _OFFSETS.index(rung)
        if changes(rung):
            return bisect_left(_OFFSETS, True, low, high, key=changes)
        low = high + 1
    return None


def _within_tolerance(tolerance: float, scenario: Scenario) -> str:
    if scenario.workload.queue:
        return f", and a pod's rate is seldom known to within {tolerance:.0%}"
    return f", and a load that is {tolerance:.0%} off still counts as delivered"
