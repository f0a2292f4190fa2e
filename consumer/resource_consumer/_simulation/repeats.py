"""A scenario under many seeds: how likely each step is to pass, and which run is the typical one."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from .._core.events import Result, StepEnded
from .._core.scores import Scores
from .._core.settings import Settings
from .._core.units import counted, format_duration
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .simulator import Simulator

MOST_RUNS = 100
# In ticks that are judged, or what takes as long. It is counted and not timed, so that every machine says the same.
MOST_WORK = 8000
_MOST_SYNCS = 10**8  # in all runs together, which is 170 days at 15 s for each of 100
_ENOUGH_RUNS = 10


class StepOutcome(NamedTuple):
    """`path` has every count from the step's start on. `reached` is how long the expected one took, if it moved."""

    result: Result
    path: tuple[int, ...]
    reached: float | None


class RunOutcome(NamedTuple):
    """`budget` is the budget's result, or None if a step did not pass and so left it unjudged."""

    seed: int
    result: Result
    steps: Sequence[StepOutcome]
    budget: Result | None
    scores: Scores
    seconds: float
    work: float


def syncs_in(scenario: Scenario) -> float:
    """Count the HPA's syncs and KEDA's polls in one run."""
    syncs = scenario.least_seconds / scenario.timings.sync_period
    if keda := scenario.autoscalers.keda:
        syncs += scenario.least_seconds / keda.spec.polling_interval
    return syncs


def most_runs(scenario: Scenario) -> int:
    return max(1, min(MOST_RUNS, int(_MOST_SYNCS / max(syncs_in(scenario), 1))))


def run_once(
    scenario: Scenario, steps: Sequence[Step], settings: Settings, seed: int, interrupted: Callable[[], object] = bool
) -> RunOutcome:
    simulator = Simulator(scenario, settings, seed, None, interrupted)
    verdicts = simulator.run(steps).verdicts
    outcomes = [*_step_outcomes(verdicts, simulator.counts)]
    result = max((step.result for step in outcomes), key=list(Result).index)
    budget = None
    if simulator.budget and result is Result.PASSED:
        budget = simulator.budget.verdict().result
    return RunOutcome(seed, budget or result, outcomes, budget, simulator.scores(), simulator.now, simulator.work)


def blame_nodes(
    scenario: Scenario, steps: Sequence[Step], settings: Settings, seed: int, interrupted: Callable[[], object]
) -> str:
    """Give a sentence for a run that has failed, if the same run passes where every pod fits."""
    node_start = scenario.timings.node_start
    if not node_start:
        return ""
    roomy = replace(scenario, timings=scenario.timings.model_copy(update={"node_start": None}))
    if run_once(roomy, steps, settings, seed, interrupted).result is not Result.PASSED:
        return ""
    return f"The wait of {format_duration(node_start)} for a node is the cause: with room for every pod, it passes"


class Repeats:
    """The seeded runs behind every figure that `plan`, `compare` and `tune` show."""

    def __init__(
        self, scenario: Scenario, steps: Sequence[Step], settings: Settings, interrupted: Callable[[], object]
    ) -> None:
        self._steps = steps
        self.runs: list[RunOutcome] = []
        work = 0.0
        for seed in range(most_runs(scenario)):
            self.runs.append(run_once(scenario, steps, settings, seed, interrupted))
            work += self.runs[-1].work
            if work >= MOST_WORK:
                break
        self.typical = _typical(self.runs)

    @property
    def seconds(self) -> float:
        """Give the longest run's length: a step may wait for days for a VPA."""
        return max(run.seconds for run in self.runs)

    @property
    def peak(self) -> int:
        return max(max(step.path) for run in self.runs for step in run.steps)

    @property
    def pass_chance(self) -> float:
        return sum(run.result is Result.PASSED for run in self.runs) / len(self.runs)

    def assess_number(self) -> Iterator[tuple[str, bool]]:
        """Say how many runs there are, if they are fewer than usual, and whether that is a warning."""
        runs = len(self.runs)
        if runs < MOST_RUNS:
            message = f"this scenario is slow to predict, so it gets {counted(runs, 'seeded run')} and not {MOST_RUNS}"
            if runs < _ENOUGH_RUNS:
                message += ", which is too few to tell its odds"
            yield message, runs < _ENOUGH_RUNS

    def assess(self, index: int) -> Iterator[tuple[str, bool]]:
        """Give sentences on one step, each with whether it is a warning."""
        step = self._steps[index]
        outcomes = [run.steps[index] for run in self.runs if index < len(run.steps)]
        ends = Counter(each.path[-1] for each in outcomes)
        failed = [each for each in outcomes if each.result is not Result.PASSED]
        if 0 < len(failed) < len(outcomes):
            yield (
                f"passes in {_share(len(outcomes) - len(failed), len(outcomes))}; otherwise {_otherwise(step, failed)}",
                True,
            )
        elif not step.expect and step.is_level_from(0) and len(ends) > 1:
            (usual, times), *others = ends.most_common()
            other = " or ".join(str(count) for count, _ in sorted(others))
            yield f"ends at {usual} in {_share(times, len(outcomes))}; otherwise at {other}", True
        reached = [each.reached for each in outcomes if each.reached is not None]
        if reached:
            soonest, latest = (format_duration(round(time, 1)) for time in (min(reached), max(reached)))
            runs = f"over {len(outcomes)}" if len(reached) == len(outcomes) else f"in {len(reached)} of {len(outcomes)}"
            yield f"{runs} seeded runs, the HPA decides after {soonest} to {latest}", False

    def describe_service(self) -> str:
        seconds = [run.scores.service_seconds for run in self.runs]
        if len({*seconds}) < 2:
            return ""
        figures = min(seconds), max(seconds), self.typical.scores.service_seconds
        least, most, usual = (format_duration(round(each, 1)) for each in figures)
        if self.typical.scores.has_queue:
            return f"over {len(seconds)} seeded runs, the longest wait is {least} to {most}, and typically {usual}"
        return f"over {len(seconds)} seeded runs, it is overloaded for {least} to {most}, and typically for {usual}"

    def assess_budget(self) -> str:
        judged = [run.budget for run in self.runs if run.budget]
        kept = judged.count(Result.PASSED)
        if kept == len(judged) or not kept:
            return ""
        message = f"the budget is kept in {_share(kept, len(judged))}"
        return message if len(judged) == len(self.runs) else f"{message} whose steps pass"


def _typical(runs: Sequence[RunOutcome]) -> RunOutcome:
    """Pick, of the runs with the commonest result and counts, the middle one by reaction time, overload and cost."""

    def counts(run: RunOutcome) -> Hashable:
        return tuple((step.result, min(step.path), max(step.path), step.path[-1]) for step in run.steps)

    def rank(run: RunOutcome) -> tuple[float, ...]:
        return (
            sum(step.reached or 0 for step in run.steps),
            run.scores.service_seconds,
            run.scores.replica_hours,
        )

    # Of two results that are as common, the worse one is shown.
    results = Counter(run.result for run in runs)
    result = max(results, key=lambda each: (results[each], list(Result).index(each)))
    runs = [run for run in runs if run.result is result]
    alike = Counter(map(counts, runs))
    most = max(alike.values())
    runs = sorted((run for run in runs if alike[counts(run)] == most), key=rank)
    return runs[len(runs) // 2]


def _step_outcomes(verdicts: Sequence[StepEnded], counts: Sequence[tuple[float, int]]) -> Iterator[StepOutcome]:
    for ended in verdicts:
        first = max(bisect_right(counts, ended.start, key=itemgetter(0)) - 1, 0)
        after = max(bisect_right(counts, ended.end, key=itemgetter(0)), 1)
        decided = ended.milestones.get("hpa_decided")
        path = tuple(count for _, count in counts[first:after])
        yield StepOutcome(ended.result, path, None if decided is None else decided - ended.start)


def _share(part: int, whole: int) -> str:
    tenths = round(10 * part / whole)
    return f"about {tenths} of 10 runs" if 0 < tenths < 10 and whole > 10 else f"{part} of {whole} runs"


def _otherwise(step: Step, failed: Sequence[StepOutcome]) -> str:
    """Give the commonest way to fail."""
    result = Counter(each.result for each in failed).most_common(1)[0][0]
    expected = step.expect
    if result is not Result.FAILED or not expected:
        return f"it is {result}"
    if expected.backlog is not None and not expected.concerns_hpa:
        return "the backlog is longer"
    if not expected.concerns_hpa:
        return "the VPA is late, or ends elsewhere"
    goal = expected.final_replicas
    paths = [each.path for each in failed if each.result is result]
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
