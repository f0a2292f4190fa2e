"""How safe each step's predicted outcome is against a load that is off."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._core.events import Result, StepAssessed, StepEnded
from .._core.load import CPU, MEMORY, label
from .._core.settings import Settings
from .._core.units import counted, format_amount
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .._scenario.shapes import Line, highest
from .._scenario.steps import Step
from .simulator import Simulator

# By how much the load is put off, in thousandths. Halving this list takes six runs.
_OFFSETS = (*range(1, 10), *range(10, 300, 10), *range(300, 500, 20), *range(500, 1001, 50))


class Ending(NamedTuple):
    result: Result
    replicas: int


def perform(simulator: Simulator, step: Step, *, last: bool) -> Ending:
    (ended,) = simulator.run([step], load_follows=not last).verdicts
    return Ending(ended.result, simulator.state.desired)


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
        self._read_by_hpa = scenario.autoscaler.loads if scenario.autoscaler else set()
        self._steps, self._settings, self._has_budget = steps, settings, bool(scenario.budget.bounds)
        self._simulator = Simulator(scenario, settings, seed, None, interrupted)

    def assess(self, ended: StepEnded) -> Iterator[StepAssessed]:
        """Each step in its turn."""
        step, last = self._steps[ended.step], ended.step == len(self._steps) - 1
        before = self._simulator.fork()
        ending = perform(self._simulator, step, last=last)
        counts = [count for time, count in self._simulator.counts if time >= ended.start]
        pods = 1 if step.per_replica else max([before.state.desired, *counts])
        for resource, shape in step.shapes.items():
            # Where a trace happens to end says nothing.
            by_vpa = resource in (CPU, MEMORY) and step.expect and step.expect.concerns_vpa
            if (by_vpa or resource in self._read_by_hpa) and shape.peak and (step.expect or isinstance(shape, Line)):
                lower, higher = (_margin(before, step, resource, sign, ending, last) for sign in (-1, 1))
                yield self._describe_margin(ended, resource, highest(shape), lower, higher, pods)

    def _describe_margin(
        self, ended: StepEnded, resource: str, level: float, lower: float | None, higher: float | None, pods: int
    ) -> StepAssessed:
        def side(share: float, sign: int) -> str:
            amount = round(level * (1 + sign * share), None if resource == CPU else 3)
            return f"{sign * share * 100:+.3g}% ({format_amount(resource, amount)})"

        low = "zero" if lower is None else side(lower, -1)
        high = "twice the load" if higher is None else side(higher, 1)
        message = f"margin: the outcome is the same for {label(resource)} from {low} to {high}"
        tolerance = self._settings.tolerance
        narrow = any(share is not None and share < tolerance for share in (lower, higher))
        if narrow:
            message += f", and a load that is {tolerance:.0%} off still counts as delivered"
        elif narrow := resource == CPU and higher is not None and higher * level < pods:
            message += ", and a real HPA rounds each pod's CPU up to the next 1m"
        message += "; the budget is no part of that outcome" * self._has_budget
        return StepAssessed(
            t=ended.t, step=ended.step, message=message, warning=narrow, resource=resource, lower=lower, higher=higher
        )


def _outcome(step: Step, ending: Ending) -> str:
    """An expectation that is met has said all that matters. Otherwise the count matters too."""
    if step.expect and ending.result is Result.PASSED:
        return "passes"
    verb = {Result.PASSED: "ends", Result.FAILED: "fails"}.get(ending.result, f"is {ending.result}")
    return f"{verb} at {counted(ending.replicas, 'replica')}"


def _margin(before: Simulator, step: Step, resource: str, sign: int, usual: Ending, last: bool) -> float | None:
    """The largest offset that leaves the outcome as it is, or None if all do."""

    def changes_outcome(offset: int) -> bool:
        shapes = {**step.shapes, resource: step.shapes[resource].scaled(1 + sign * offset / 1000)}
        try:
            ending = perform(before.fork(), replace(step, shapes=shapes), last=last)
        except ConfigError:  # as when a formula then divides by zero
            return True
        return _outcome(step, ending) != _outcome(step, usual)

    first = bisect_left(_OFFSETS, True, key=changes_outcome)
    return None if first == len(_OFFSETS) else (0, *_OFFSETS)[first] / 1000
