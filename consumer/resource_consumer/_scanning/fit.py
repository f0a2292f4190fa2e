"""The model's counts against the recorded ones. `behavior` is fitted on one part, and the other is the score."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

from .._core.load import CPU
from .._core.scan import Fit, format_moment
from .._core.units import format_duration
from .._scenario.scenario import Scenario
from .._tuning import settings as names
from .._tuning.applying import spec_with, with_values
from .._tuning.evaluation import Evaluation, evaluate
from .._tuning.settings import settings_of
from .._tuning.variations import Conditions, first_part
from .history import History
from .measures import reading_ratios
from .replay import Replay

# The bar. docs/figures.md has the right and the wrong histories that it was chosen on.
_MOST_ERROR = 0.05  # in replica-hours
_LEAST_NEAR = 0.9  # of the time
_LONGEST_FAR = 1200.0
_READINGS = 0.94, 1.12  # of the series. The HPA rounds each container up, which shows on tiny pods
_LEAST_COVERED = 0.8

_BLOCKS = 8  # which go to the two parts in turn, so that each has rises and falls
_MOST_FITTED = 2 * 86_400
_WINDOWS = 0, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600
_CLEARLY_BETTER = 0.15
_SAME_TIME = 120.0


class _Pair(NamedTuple):
    time: float
    recorded: float
    predicted: int

    @property
    def distance(self) -> float:
        return abs(self.predicted - self.recorded)


class Fitted(NamedTuple):
    """`reason` says why it is not trusted."""

    fit: Fit
    reason: str
    behavior: dict[str, Any] | None
    run: Evaluation


def fit_model(history: History, replay: Replay) -> Fitted:
    behavior = history.behavior
    if not history.behavior_source and history.tolerances:
        behavior = {side: {"tolerance": f"{amount:g}"} for side, amount in history.tolerances.items()}
    scenario = resolved(replay.scenario(history.setup, behavior))
    window = _better_window(history, replay, scenario)
    if window is not None and not history.behavior_source:
        behavior = spec_with(scenario, {names.DOWN_WINDOW: window}).get("behavior")
        scenario = with_values(scenario, {names.DOWN_WINDOW: window})
    run = evaluate(scenario, scenario.steps, Conditions(), keeps_counts=True)
    pairs = _pairs(history, replay, run, history.seconds)
    fitted, scored = _parts(history, pairs)
    reason = next(_reasons(history, run, pairs, [fitted, scored], window), "")
    equal, within_one = (fmean(each.distance <= most for each in scored) for most in (0, 1))
    return Fitted(
        Fit(round(equal, 4), round(within_one, 4), round(_error(scored), 4), not reason), reason, behavior, run
    )


def resolved(scenario: Scenario) -> Scenario:
    return replace(scenario, steps=scenario.resolve(scenario.autoscaler))


def _pairs(history: History, replay: Replay, run: Evaluation, seconds: float) -> list[_Pair]:
    """Leave out the gaps, and the times at which KEDA had taken the count to zero."""
    pairs, moves, position = [], run.counts, 0
    load = history.total(CPU) or history.desired
    for index, recorded in enumerate(history.desired[: int(seconds / history.step)]):
        time = history.start + index * history.step
        while position + 1 < len(moves) and moves[position + 1][0] <= time - replay.origin:
            position += 1
        if recorded and load[index] is not None:
            pairs.append(_Pair(time, recorded, moves[position][1]))
    return pairs


def _parts(history: History, pairs: Sequence[_Pair]) -> tuple[list[_Pair], list[_Pair]]:
    """Give the one to fit on, and the one to score on."""
    length = min(history.seconds, _MOST_FITTED) / _BLOCKS
    parts: tuple[list[_Pair], list[_Pair]] = [], []
    for each in pairs:
        block = int((each.time - history.start) / length)
        parts[block % 2 or block >= _BLOCKS].append(each)
    return parts if all(parts) else ([*pairs], [*pairs])


def _better_window(history: History, replay: Replay, scenario: Scenario) -> int | None:
    """Give the window for scaling down that fits clearly better than the scenario's own, if one does."""
    seconds = min(history.seconds, _MOST_FITTED)
    steps = first_part(scenario.steps, seconds)

    def merit(tried: Scenario) -> float:
        pairs = _pairs(history, replay, evaluate(tried, steps, Conditions(), keeps_counts=True), seconds)
        pairs = pairs if history.behavior_source else _parts(history, pairs)[0]
        return _timely_share(pairs) - 5 * sum(each.distance / each.recorded for each in pairs) / max(len(pairs), 1)

    own = merit(scenario)
    if own > 1 - _CLEARLY_BETTER:
        return None
    best, window = max((merit(with_values(scenario, {names.DOWN_WINDOW: each})), each) for each in _WINDOWS)
    today = next(each.value for each in settings_of(scenario.autoscalers) if each.name == names.DOWN_WINDOW)
    # Against what is written, a neighbouring window needs more evidence.
    is_other = not history.behavior_source or not 0.5 < (window + 120) / (today + 120) < 2
    return window if best > own + _CLEARLY_BETTER * (1 if is_other else 3) else None


def _timely_share(pairs: Sequence[_Pair]) -> float:
    """Give the share of scale-downs that have one at the same time in the other count.

    That tells windows apart far better than the counts do, which the HPA's tolerance can leave one apart for hours.
    """
    neighbours = [(before, after) for before, after in pairwise(pairs) if after.time - before.time <= 2 * _SAME_TIME]
    recorded = [after.time for before, after in neighbours if after.recorded < before.recorded]
    predicted = [after.time for before, after in neighbours if after.predicted < before.predicted]
    are_met = [
        bisect_left(others, time - _SAME_TIME) < bisect_right(others, time + _SAME_TIME)
        for times, others in ((recorded, predicted), (predicted, recorded))
        for time in times
    ]
    return fmean(are_met) if are_met else 1.0


def _error(pairs: Sequence[_Pair]) -> float:
    return sum(each.predicted for each in pairs) / sum(each.recorded for each in pairs) - 1


def _reasons(
    history: History, run: Evaluation, pairs: Sequence[_Pair], parts: Sequence[Sequence[_Pair]], window: int | None
) -> Iterator[str]:
    """Give the likeliest first."""
    if run.problem:
        yield f"its load cannot be replayed to its end: {run.problem}"
    if history.is_ambiguous:
        yield "two series for its HPA disagree, as if from two clusters: give each cluster a label called `cluster`"
    covered = sum(each is not None for each in history.total(CPU) or history.desired) + history.desired.count(0)
    if min(covered, len(pairs) + history.desired.count(0)) < _LEAST_COVERED * len(history.desired):
        yield f"its series cover only {len(pairs) / len(history.desired):.0%} of the time"
    ratio = _reading_ratio(history)
    if ratio and not _READINGS[0] <= ratio <= _READINGS[1]:
        read = (
            f"its HPA read {abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'} CPU utilization than the series give"
        )
        yield f"{read}, so it may count a sidecar or pods that they lack"
    errors = [_error(part) for part in parts]
    is_near = all(
        fmean(each.distance <= max(1, 0.15 * each.recorded) for each in part) >= _LEAST_NEAR for part in parts
    )
    is_close = is_near and max(map(abs, errors)) <= _MOST_ERROR
    far = _longest_far(pairs)
    is_far = len(far) * history.step >= _LONGEST_FAR
    if window is not None and history.behavior_source:
        yield f"it scaled down as with a window of {format_duration(window)}, and not as {history.behavior_source} say"
    is_much_blind = history.blind_seconds > (1 - _LEAST_COVERED) * history.seconds
    if is_much_blind or (history.blind_seconds >= _LONGEST_FAR and (is_far or not is_close)):
        yield "its HPA was blind for a time, so the counts do not show how it scales"
    if is_far:
        worst = max(far, key=lambda each: each.distance)
        counts = f"the count was {worst.recorded:.0f} where the model has {worst.predicted}"
        since = f"for {format_duration(len(far) * history.step)} from {format_moment(far[0].time)}"
        yield f"{since}, {counts}. Something else may have set it, or its `behavior` has policies that are not known"
    if not is_close:
        yield _describe_bias(history, max(errors, key=abs))


def _longest_far(pairs: Sequence[_Pair]) -> list[_Pair]:
    """An HPA's tolerance lets two right counts differ by a fifth."""
    runs = groupby(pairs, key=lambda each: each.distance > max(1, 0.25 * each.recorded))
    return max(([*run] for is_far, run in runs if is_far), key=len, default=[])


def _reading_ratio(history: History) -> float | None:
    """Give how much of the utilization in the series the HPA read. That also checks a count that never moves."""
    ratios = [ratio for _, ratio in reading_ratios(history)]
    return median(ratios) if len(ratios) >= 5 else None


def _describe_bias(history: History, error: float) -> str:
    if abs(error) <= _MOST_ERROR:
        return "the model's count is often far off. The load may move faster than its samples show"
    off = f"in a part of the time, the model has {abs(error):.0%} {'more' if error > 0 else 'fewer'} replica-hours"
    if error > 0:
        return f"{off}. The pods may have a sidecar that the series lack"
    unknown = "" if history.behavior_source else ", or have a `behavior` that is not known: give its manifests with -f"
    return f"{off}. Someone may have scaled it, or the HPA may react to spikes between the samples{unknown}"
