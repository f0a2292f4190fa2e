"""A scenario under many seeds: how likely each step is to pass, and which run is the typical one."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .._core.events import Result
from .._core.settings import Settings
from .._core.units import format_duration
from .._judging.step_runner import StepRunner
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .simulator import Simulator

MOST_RUNS = 100
# In ticks that are judged, or what takes as long. It is counted and not timed, so that every machine says the same.
MOST_WORK = 8000
_MOST_SYNCS = 20_000  # of a run that is repeated at all


class StepOutcome(NamedTuple):
    """`path` has every count from the step's start on. `reached` is how long the expected one took, if it moved."""

    result: Result
    path: tuple[int, ...]
    reached: float | None


class RunOutcome(NamedTuple):
    seed: int
    result: Result
    steps: Sequence[StepOutcome]
    keeps_budget: bool = True
    overloaded: float | None = None  # known under a budget


class Repeats:
    """`runs` is empty for a scenario too long to be run twice."""

    def __init__(
        self, scenario: Scenario, steps: Sequence[Step], settings: Settings, interrupted: Callable[[], object]
    ) -> None:
        self.runs: list[RunOutcome] = []
        self.seconds = scenario.least_seconds  # of the longest: a step may wait for days for a VPA
        self._steps, planned = steps, sum(step.least_seconds for step in steps)
        judged = sum(min(step.least_seconds / settings.period, 50) for step in steps)
        work = math.inf if planned / scenario.timings.sync_period > _MOST_SYNCS or judged > MOST_WORK else 0.0
        while len(self.runs) < MOST_RUNS and work < MOST_WORK:
            simulator = Simulator(scenario, settings, len(self.runs), None, interrupted)
            self.runs.append(_outcome(len(self.runs), simulator, simulator.run(steps)))
            work, self.seconds = work + simulator.work, max(self.seconds, simulator.now)

    @property
    def typical_seed(self) -> int:
        """Of the commonest result, the commonest counts. Of those, the middle run by overload and reaction times."""
        runs = self.runs
        for trait in (
            lambda run: run.result,
            lambda run: [(s.result, min(s.path), max(s.path), s.path[-1]) for s in run.steps],
        ):
            traits = [str(trait(run)) for run in runs]
            commonest = Counter(traits).most_common(1)
            runs = [run for run, own in zip(runs, traits, strict=True) if own == commonest[0][0]]
        runs = sorted(runs, key=lambda run: (run.overloaded or 0, sum(step.reached or 0 for step in run.steps)))
        return runs[len(runs) // 2].seed if runs else 0

    @property
    def peak(self) -> int:
        return max((max(step.path) for run in self.runs for step in run.steps), default=0)

    @property
    def pass_chance(self) -> float | None:
        return sum(run.result is Result.PASSED for run in self.runs) / len(self.runs) if self.runs else None

    def assess(self, index: int) -> Iterator[tuple[str, bool]]:
        """Sentences on one step, each with whether it is a warning."""
        step, outcomes = self._steps[index], [run.steps[index] for run in self.runs if index < len(run.steps)]
        failed = [each for each in outcomes if each.result is not Result.PASSED]
        if 0 < len(failed) < len(outcomes):
            yield (
                f"passes in {_share(len(outcomes) - len(failed), len(outcomes))}; otherwise {_otherwise(step, failed)}",
                True,
            )
        elif not step.expect and step.is_level_from(0) and len(ends := Counter(each.path[-1] for each in outcomes)) > 1:
            (usual, times), *others = ends.most_common()
            other = " or ".join(str(count) for count, _ in sorted(others))
            yield f"ends at {usual} in {_share(times, len(outcomes))}; otherwise at {other}", True
        if reached := [each.reached for each in outcomes if each.reached is not None]:
            soonest, latest = (format_duration(round(time, 1)) for time in (min(reached), max(reached)))
            runs = f"over {len(outcomes)}" if len(reached) == len(outcomes) else f"in {len(reached)} of {len(outcomes)}"
            yield f"{runs} seeded runs, the HPA decides after {soonest} to {latest}", False

    def describe_overload(self) -> str:
        seconds = sorted(run.overloaded for run in self.runs if run.overloaded is not None)
        if len({*seconds}) < 2:
            return ""
        least, middle, most = (format_duration(round(seconds[index], 1)) for index in (0, len(seconds) // 2, -1))
        return f"over {len(seconds)} seeded runs, it is overloaded for {least} to {most}, and typically for {middle}"

    def assess_budget(self) -> str:
        kept = sum(run.keeps_budget for run in self.runs)
        return f"the budget is kept in {_share(kept, len(self.runs))}" if 0 < kept < len(self.runs) else ""


def _outcome(seed: int, simulator: Simulator, runner: StepRunner) -> RunOutcome:
    steps, counts, first = [], simulator.counts, 0
    for ended in runner.verdicts:
        while first + 1 < len(counts) and counts[first + 1][0] <= ended.start:
            first += 1
        last = first
        while last + 1 < len(counts) and counts[last + 1][0] <= ended.end:
            last += 1
        decided = ended.milestones.get("hpa_decided")
        path = tuple(count for _, count in counts[first : last + 1])
        steps.append(StepOutcome(ended.result, path, None if decided is None else decided - ended.start))
    results = [step.result for step in steps]
    budget = simulator.budget.verdict().result if simulator.budget and {*results} == {Result.PASSED} else Result.PASSED
    overloaded = simulator.budget.scores().overloaded_seconds if simulator.budget else None
    return RunOutcome(seed, max([*results, budget], key=list(Result).index), steps, budget is Result.PASSED, overloaded)


def _share(part: int, whole: int) -> str:
    tenths = round(10 * part / whole)
    return f"about {tenths} of 10 runs" if 0 < tenths < 10 and whole > 10 else f"{part} of {whole} runs"


def _otherwise(step: Step, failed: Sequence[StepOutcome]) -> str:
    """Give the commonest way to fail."""
    result = Counter(each.result for each in failed).most_common(1)[0][0]
    if result is not Result.FAILED or not (expected := step.expect):
        return f"it is {result}"
    if not expected.concerns_hpa:
        return "the VPA is late, or ends elsewhere"
    goal, paths = expected.final_replicas, [each.path for each in failed if each.result is result]
    low, high = (goal.low, goal.high) if goal else (expected.never_below or 0, expected.never_above or math.inf)
    moves = [move for path in paths for move in pairwise(path)]
    above = [after for before, after in moves if after > max(high, before)]
    below = [after for before, after in moves if after < min(low, before)]
    if 2 * max(len(above), len(below)) < len(paths):
        if expected.path and any(path != expected.path[: len(path)] for path in paths):
            other = Counter(path for path in paths if path != expected.path[: len(path)]).most_common(1)[0][0]
            return f"it goes {' -> '.join(map(str, other))}"
        if expected.not_before and all(low <= path[-1] <= high for path in paths):
            return "it gets there before `not_before`"
        usual = Counter(path[-1] for path in paths).most_common(1)[0][0]
        return "it is late" if low <= usual <= high else f"it is still at {usual} when the time is up"
    return f"it rises to {max(above)}" if len(above) >= len(below) else f"it falls to {min(below)}"
