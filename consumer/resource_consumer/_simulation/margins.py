"""How safe each step's predicted outcome is: against a load that is off, and against the luck of timing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from .._core.events import Event, Result, StepAssessed, StepEnded
from .._core.load import CPU, label
from .._core.settings import Settings
from .._core.units import format_amount, format_duration
from .._platforms.setup import Setup
from .._runtime.stream import Stream
from .._scenario.steps import Shape, Step
from .cluster import Phases
from .simulator import AbandonedError, Ending, Simulator

# By how much the load is put off, in thousandths. Halving this list takes six runs.
_OFFSETS = (*range(1, 10), *range(10, 300, 10), *range(300, 500, 20), *range(500, 1001, 50))
# A lattice in which each of the three takes every twelfth of its period once. Odd 128ths never fall on a tick.
OTHER_PHASES = tuple(Phases(*((n * stride % 12 * 64 // 12 * 2 + 5) / 128 for stride in (1, 5, 7))) for n in range(12))


class MarginSearch:
    """A listener that follows each predicted `StepEnded` with what it finds by running that step again."""

    def __init__(self, setup: Setup, settings: Settings, stream: Stream, interrupted: Callable[[], bool]) -> None:
        assert setup.hpa
        self._read_by_hpa = {metric.load for metric in setup.hpa.metrics}
        # A load that the HPA does not read, and that has no limit to exceed, changes no outcome.
        matters = self._read_by_hpa | setup.workload.limited()
        self._steps = [
            replace(step, shapes={key: shape for key, shape in step.shapes.items() if key in matters} or step.shapes)
            for step in setup.script.resolve(setup.autoscaler)
        ]
        self._settings = settings
        self._stream = stream
        self._usual = Simulator(setup, settings, Phases(), interrupted)
        self._shifted = [Simulator(setup, settings, phases, interrupted) for phases in OTHER_PHASES]

    def __call__(self, event: Event) -> None:
        if not isinstance(event, StepEnded) or event.result in (Result.INTERRUPTED, Result.BROKEN, Result.INVALID):
            return
        with suppress(AbandonedError):
            self._assess(event)

    def _assess(self, event: StepEnded) -> None:
        step, last = self._steps[event.step], event.step == len(self._steps) - 1
        before = self._usual.fork()
        ending = self._usual.perform(step, last=last)
        shifted = [(rehearsal, rehearsal.perform(step, last=last)) for rehearsal in self._shifted]
        self._shifted = [rehearsal for rehearsal, other in shifted if not other.lost]
        # A rehearsal knows of no way for load to be undelivered but not fitting at the end.
        if ending.result is not event.result:
            return
        for resource, shape in step.shapes.items():
            if resource in self._read_by_hpa and (shape.start or shape.end):
                lower, higher = (_margin(before, step, resource, sign, ending, last) for sign in (-1, 1))
                self._stream.emit(self._describe_margin(event, resource, shape.at(1), lower, higher))
        for message, warning in _compare_phases(step, ending, [other for _, other in shifted]):
            self._stream.emit(StepAssessed(t=event.t, step=event.step, message=message, warning=warning))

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
    verb = {Result.PASSED: "ends", Result.FAILED: "fails"}.get(ending.result, "is undelivered")
    return f"{verb} at {ending.replicas} replica{'' if ending.replicas == 1 else 's'}"


def _margin(before: Simulator, step: Step, resource: str, sign: int, usual: Ending, last: bool) -> float | None:
    """The largest offset that leaves the outcome as it is, or None if all do."""
    shape = step.shapes[resource]

    def changes_outcome(offset: int) -> bool:
        factor = 1 + sign * offset / 1000
        shapes = {**step.shapes, resource: Shape(shape.at(0) * factor, shape.at(1) * factor)}
        return _outcome(step, before.fork().perform(replace(step, shapes=shapes), last=last)) != _outcome(step, usual)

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
