"""Runs of one load under other settings, and which of their scores differ by more than chance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean, pstdev

from .._core.load import label
from .._core.scores import Scores
from .._core.units import format_amount, format_elapsed
from .._scenario.scenario import Scenario
from .pod_size import why_sizes_are_incomparable

SAME = 0.01  # of a score
_SAME_SPAN = 0.02
_SAME_LOAD = 0.03  # of the mean, by which two loads differ at the same times


@dataclass(frozen=True, slots=True)
class Candidate:
    """`by_seed` is empty for a record, and so may be its `scenario`. `problem` says why its scores prove nothing.

    `name` heads its column, and `noun` stands for it in a sentence.
    """

    name: str
    noun: str
    verdict: str
    scores: Scores
    span: float
    scenario: Scenario | None
    by_seed: Sequence[Scores] = ()
    problem: str = ""
    load_profile: Mapping[str, Sequence[float]] = field(default_factory=dict)
    failed_step: str = ""  # what its typical run says of an expectation that it does not meet
    fails_by_seed: Sequence[bool] = ()  # whether each run has such a step
    over_budget: str = ""  # what its typical run says of the budget, if it breaks that
    breaks_by_seed: Sequence[bool] = ()

    def figures(self, key: str) -> list[float]:
        """Give a score in each seeded run. What is not requested costs nothing."""
        return [getattr(each, key) or 0.0 for each in self.by_seed or [self.scores]]

    def noise(self, key: str) -> float:
        return pstdev(self.figures(key))


def rise(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Return by how much our mean is higher, or 0 for a tie. A single figure is taken to vary as the others do."""
    spreads = [pstdev(each) for each in (ours, theirs) if len(each) > 1] or [0.0]
    error = math.sqrt(spreads[0] ** 2 / len(ours) + spreads[-1] ** 2 / len(theirs))
    means = fmean(ours), fmean(theirs)
    difference = means[0] - means[1]
    return difference if abs(difference) > max(2 * min(spreads), 3 * error, SAME * max(means)) else 0.0


def predicted_scenarios(one: Candidate, first: Candidate) -> tuple[Scenario, Scenario] | None:
    """Return the two candidates' scenarios, unless one is a record."""
    return (one.scenario, first.scenario) if one.scenario and first.scenario and one.by_seed and first.by_seed else None


def lasts_as_long(one: Candidate, first: Candidate) -> bool:
    return abs(one.span - first.span) <= _SAME_SPAN * first.span


def why_incomparable(one: Candidate, first: Candidate) -> str:
    cannot = f"{one.noun} cannot be compared with {first.noun}"
    for each in (first, one):
        if each.problem:
            return f"{cannot}, since {each.noun} is {each.problem.removesuffix('.')}"
    if not lasts_as_long(one, first):
        spans = f"{one.noun} lasts {format_elapsed(one.span)} and {first.noun} {format_elapsed(first.span)}"
        return f"{spans}, so their totals cannot be compared: give every step a `for`, and drop what it expects"
    if scenarios := predicted_scenarios(one, first):
        why = why_sizes_are_incomparable(*scenarios)
        return f"{cannot}, since {why}" if why else ""
    difference = _load_difference(one, first)
    return f"{cannot}: they had different loads of {difference}" if difference else ""


def _load_difference(one: Candidate, first: Candidate) -> str:
    for key in {**first.load_profile, **one.load_profile}:
        pairs = [*zip_longest(one.load_profile.get(key, ()), first.load_profile.get(key, ()), fillvalue=0.0)]
        if fmean(abs(ours - theirs) for ours, theirs in pairs) > _SAME_LOAD * fmean(abs(pair[1]) for pair in pairs):
            widest = max(pairs, key=lambda pair: abs(pair[0] - pair[1]))
            return f"{label(key)}, such as {' against '.join(format_amount(key, each) for each in widest)}"
    return ""
