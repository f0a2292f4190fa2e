"""How safe each step's predicted outcome is: against a load that is off, and against the luck of timing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from .._core.events import Event, Listener, Result, StepAssessed, StepEnded
from .._core.load import CPU, label
from .._core.settings import Settings
from .._core.units import format_amount, format_duration
from .._scenario.scenario import Scenario
from .._scenario.shapes import highest
from .._scenario.steps import Step
from .cluster import Phases
from .simulator import Interrupted, Simulator

# By how much the load is put off, in thousandths. Halving this list takes six runs.
_OFFSETS = (*range(1, 10), *range(10, 300, 10), *range(300, 500, 20), *range(500, 1001, 50))
# A lattice in which each of the three takes every twelfth of its period once. Odd 128ths never fall on a tick.
OTHER_PHASES = tuple(Phases(*((n * stride % 12 * 64 // 12 * 2 + 5) / 128 for stride in (1, 5, 7))) for n in range(12))


class Ending(NamedTuple):
    """`lost`: the expectation failed, so later steps are not run. `reached` is how long its count took, if it moved."""

    result: Result
    replicas: int
    lost: bool
    reached: float | None


def perform(simulator: Simulator, step: Step, *, last: bool) -> Ending:
    runner = simulator.run([step], load_follows=not last)
    (ended,) = runner.verdicts
    reached = ended.milestones["hpa_decided"] - ended.start if "hpa_decided" in ended.milestones else None
    return Ending(ended.result, simulator.state.desired, runner.current.check.is_lost(ended.end), reached)


class MarginSearch:
    """A listener that follows each predicted `StepEnded` with what it finds by running that step again."""

    def __init__(
        self,
        scenario: Scenario,
        steps: Sequence[Step],
        settings: Settings,
        emit: Listener,
        interrupted: Callable[[], object],
    ) -> None:
        assert scenario.hpa
        self._read_by_hpa = {metric.load for metric in scenario.hpa.metrics}
        self._steps = steps
        self._settings = settings
        self._emit = emit
        self._next = 0
        self._failed: set[Simulator] = set()
        self._usual, *self._shifted = (
            Simulator(scenario, settings, phases, None, interrupted) for phases in (Phases(), *OTHER_PHASES)
        )

    def pass_chance(self) -> float:
        """Runs that outlived the one that is shown are taken to their end."""
        for index in range(self._next, len(self._steps)):
            for simulator in set(self._shifted) - self._failed:
                ending = perform(simulator, self._steps[index], last=index == len(self._steps) - 1)
                self._failed |= {simulator} if ending.result is not Result.PASSED else set()
        return 1 - len(self._failed) / (1 + len(OTHER_PHASES))

    def __call__(self, event: Event) -> None:
        if not isinstance(event, StepEnded) or event.result in (Result.INTERRUPTED, Result.BROKEN, Result.INVALID):
            return
        with suppress(Interrupted):
            self._assess(event)

    def _assess(self, event: StepEnded) -> None:
        step, last = self._steps[event.step], event.step == len(self._steps) - 1
        before = self._usual.fork()
        ending = perform(self._usual, step, last=last)
        self._next = event.step + 1
        self._failed |= {self._usual} if ending.result is not Result.PASSED else set()
        shifted = [(simulator, perform(simulator, step, last=last)) for simulator in self._shifted]
        self._failed |= {simulator for simulator, other in shifted if other.result is not Result.PASSED}
        self._shifted = [simulator for simulator, other in shifted if not other.lost]
        for resource, shape in step.shapes.items():
            if resource in self._read_by_hpa and shape.peak:
                lower, higher = (_margin(before, step, resource, sign, ending, last) for sign in (-1, 1))
                self._emit(self._describe_margin(event, resource, highest(shape), lower, higher))
        for message, warning in _compare_phases(step, ending, [other for _, other in shifted]):
            self._emit(StepAssessed(t=event.t, step=event.step, message=message, warning=warning))

    def _describe_margin(
        self, ended: StepEnded, resource: str, level: float, lower: float | None, higher: float | None
    ) -> StepAssessed:
        def side(share: float, sign: int) -> str:
            amount = round(level * (1 + sign * share), None if resource == CPU else 3)
            return f"{sign * share * 100:+.3g}% ({format_amount(resource, amount)})"

        low = "zero" if lower is None else side(lower, -1)
        high = "twice the load and more" if higher is None else side(higher, 1)
        message = f"margin: the outcome is the same for {label(resource)} from {low} to {high}"
        tolerance = self._settings.tolerance
        narrow = any(share is not None and share < tolerance for share in (lower, higher))
        if narrow:
            message += f", and a load that is {tolerance:.0%} off still counts as delivered"
        return StepAssessed(
            t=ended.t, step=ended.step, message=message, warning=narrow, resource=resource, lower=lower, higher=higher
        )


def _outcome(step: Step, ending: Ending) -> str:
    """An expectation that is met has said all that matters. Otherwise the count matters too."""
    if step.expect and ending.result is Result.PASSED:
        return "passes"
    verb = {Result.PASSED: "ends", Result.FAILED: "fails"}.get(ending.result, f"is {ending.result}")
    return f"{verb} at {ending.replicas} replica{'' if ending.replicas == 1 else 's'}"


def _margin(before: Simulator, step: Step, resource: str, sign: int, usual: Ending, last: bool) -> float | None:
    """The largest offset that leaves the outcome as it is, or None if all do."""

    def changes_outcome(offset: int) -> bool:
        shapes = {**step.shapes, resource: step.shapes[resource].scaled(1 + sign * offset / 1000)}
        return _outcome(step, perform(before.fork(), replace(step, shapes=shapes), last=last)) != _outcome(step, usual)

    first = bisect_left(_OFFSETS, True, key=changes_outcome)
    return None if first == len(_OFFSETS) else (0, *_OFFSETS)[first] / 1000


def _compare_phases(step: Step, usual: Ending, others: list[Ending]) -> Iterator[tuple[str, bool]]:
    endings = [usual, *others]
    outcomes = Counter(_outcome(step, ending) for ending in endings)
    # An expectation that always fails is not flaky, whichever count it fails at.
    if len({ending.result for ending in endings} if step.expect else outcomes) > 1:
        tally = ", ".join(f"{outcome} in {count}" for outcome, count in outcomes.most_common())
        yield f"the outcome depends on the phases of tick, scrape and sync: of {len(endings)} tried, it {tally}", True
    if times := [ending.reached for ending in endings if ending.reached is not None]:
        soonest, latest = (format_duration(round(time, 1)) for time in (min(times), max(times)))
        yield f"over {len(endings)} phases of tick, scrape and sync, the HPA decides after {soonest} to {latest}", False
