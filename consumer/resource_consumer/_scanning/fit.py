"""The model's counts against the recorded ones. `behavior` is fitted on one part, and the other is the score."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence, Set
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

from .._core.load import CPU
from .._core.scan import Fit, format_moment
from .._core.units import format_duration
from .._tuning import settings as names
from .._tuning.applying import spec_with, with_values
from .._tuning.evaluation import evaluate
from .._tuning.settings import settings_of
from .._tuning.variations import Conditions, first_part
from .history import History, Samples
from .measures import Measures, reading_ratios
from .replay import Replay

# The bar. docs/figures.md has the right and the wrong histories that it was chosen on.
_MOST_ERROR = 0.05  # in replica-hours
_CHANCE_POD_SECONDS = 300  # one chance sample holds a pod that long, which is over 5% of a very short history
_LEAST_NEAR = 0.9  # of the time
_LONGEST_FAR = 1200.0
_READINGS = 0.94, 1.12  # of the series. The HPA rounds each container up, which shows on tiny pods
_LEAST_COVERED = 0.8
_NO_READINGS = (
    "nothing shows that the series have every container that its HPA counts. That takes the HPA's own readings: "
    "use kube-state-metrics 2.6 or later, and keep its kube_horizontalpodautoscaler_status_target_metric"
)

_BLOCKS = 8  # which go to the two parts in turn, so that each has rises and falls
_DAY = 86_400
_MOST_FITTED = 2 * _DAY
_MOST_RUNS = 7
_WINDOWS = 0, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600
_CLEARLY_BETTER = 0.15
_SAME_TIME = 120.0
_FEWEST_SCALE_DOWNS = 10  # fewer are less evidence


class _Pair(NamedTuple):
    time: float
    recorded: float
    expected: float  # the mean of the model's runs

    @property
    def predicted(self) -> int:
        return round(self.expected)

    @property
    def distance(self) -> float:
        return abs(self.predicted - self.recorded)


class Fitted(NamedTuple):
    """`reason` says why it is not trusted. `counts` has the model's, for each sample of the history."""

    fit: Fit
    reason: str
    behavior: dict[str, Any] | None
    counts: list[int]


class _Prediction(NamedTuple):
    counts: list[float]
    problem: str


class _Model:
    """Replays a history. One chance sample can move the count for long, so a short history gets several runs."""

    def __init__(self, history: History, measures: Measures, behavior: dict[str, Any] | None) -> None:
        self._history = history
        runs = min(2 * int(_DAY / history.seconds) + 1, _MOST_RUNS)
        replays = [Replay(history, measures, seed) for seed in range(runs)]
        self._origin = replays[0].origin
        self.scenarios = [each.scenario(history.setup, behavior).resolved() for each in replays]

    def predict(self, seconds: float, window: int | None = None) -> _Prediction:
        """Give the runs' mean count at each sample, up to that time. `window` is for scaling down."""
        runs = []
        for seed, scenario in enumerate(self.scenarios):
            tried = scenario if window is None else with_values(scenario, {names.DOWN_WINDOW: window})
            runs.append(evaluate(tried, first_part(scenario.steps, seconds), Conditions(seed), keeps_counts=True))
        counts = zip(*(self._at_samples(each.counts, seconds) for each in runs), strict=True)
        return _Prediction([*map(fmean, counts)], max(each.problem for each in runs))

    def _at_samples(self, changes: Sequence[tuple[float, int]], seconds: float) -> Iterator[int]:
        history = self._history
        position = 0
        for index in range(int(seconds / history.step)):
            time = history.start + index * history.step - self._origin
            while position + 1 < len(changes) and changes[position + 1][0] <= time:
                position += 1
            yield changes[position][1]


def fit_model(history: History, measures: Measures) -> Fitted:
    behavior = history.behavior
    if not history.behavior_source and history.tolerances:
        behavior = {side: {"tolerance": f"{amount:g}"} for side, amount in history.tolerances.items()}
    model = _Model(history, measures, behavior)
    # Leave out the gaps, and the times at which KEDA had taken the count to zero.
    load = history.total(CPU) or history.desired
    known = [count if each is not None else None for count, each in zip(history.desired, load, strict=True)]
    window = _better_window(history, known, model)
    adopted = None if history.behavior_source else window
    if adopted is not None:
        behavior = spec_with(model.scenarios[0], {names.DOWN_WINDOW: adopted}).get("behavior")
    counts, problem = model.predict(history.seconds, adopted)
    pairs = _pairs(history, known, counts)
    fitted, scored = _parts(history, pairs)
    reason = next(_reasons(history, problem, pairs, [fitted, scored], window), "")
    equal, within_one = (fmean(each.distance <= most for each in scored) for most in (0, 1))
    fit = Fit(round(equal, 4), round(within_one, 4), round(_error(scored), 4), is_trusted=not reason)
    return Fitted(fit, reason, behavior, [*map(round, counts)])


def _pairs(history: History, known: Samples, counts: Sequence[float]) -> list[_Pair]:
    return [
        _Pair(history.start + index * history.step, recorded, expected)
        for index, (recorded, expected) in enumerate(zip(known, counts, strict=False))
        if recorded
    ]


def _parts(history: History, pairs: Sequence[_Pair]) -> tuple[list[_Pair], list[_Pair]]:
    """Split the pairs into a part to fit on, and a part to score on."""
    length = min(history.seconds, _MOST_FITTED) / _BLOCKS
    fitted: list[_Pair] = []
    scored: list[_Pair] = []
    for each in pairs:
        block = int((each.time - history.start) / length)
        is_fitted = block < _BLOCKS and block % 2 == 0
        (fitted if is_fitted else scored).append(each)
    return (fitted, scored) if fitted and scored else ([*pairs], [*pairs])


def _better_window(history: History, known: Samples, model: _Model) -> int | None:
    """Give the window for scaling down that fits clearly better than the scenario's own, if one does."""

    def merit(window: int | None) -> float:
        pairs = _pairs(history, known, model.predict(min(history.seconds, _MOST_FITTED), window).counts)
        fitted = pairs if history.behavior_source else _parts(history, pairs)[0]
        distance = sum(each.distance / each.recorded for each in fitted) / max(len(fitted), 1)
        return 1 - _mistimed_share(pairs, {each.time for each in fitted}) - 5 * distance

    own = merit(None)
    if own > 1 - _CLEARLY_BETTER:
        return None
    best, window = max((merit(each), each) for each in _WINDOWS)
    today = next(each.value for each in settings_of(model.scenarios[0].autoscalers) if each.name == names.DOWN_WINDOW)
    # Against what is written, a neighbouring window needs more evidence.
    is_other = not history.behavior_source or not 0.5 < (window + 120) / (today + 120) < 2
    return window if best > own + _CLEARLY_BETTER * (1 if is_other else 3) else None


def _mistimed_share(pairs: Sequence[_Pair], times: Set[float]) -> float:
    """Give the share of the scale-downs at those times that have none near them in the other count.

    That tells windows apart far better than the counts do, which the HPA's tolerance can leave one apart for hours.
    """
    neighbours = [(before, after) for before, after in pairwise(pairs) if after.time - before.time <= 2 * _SAME_TIME]
    recorded = [after.time for before, after in neighbours if after.recorded < before.recorded]
    predicted = [after.time for before, after in neighbours if after.predicted < before.predicted]
    are_mistimed = [
        bisect_left(others, time - _SAME_TIME) == bisect_right(others, time + _SAME_TIME)
        for own, others in ((recorded, predicted), (predicted, recorded))
        for time in own
        if time in times
    ]
    return sum(are_mistimed) / max(len(are_mistimed), _FEWEST_SCALE_DOWNS)


def _error(pairs: Sequence[_Pair]) -> float:
    return sum(each.expected for each in pairs) / sum(each.recorded for each in pairs) - 1


def _reasons(
    history: History, problem: str, pairs: Sequence[_Pair], parts: Sequence[Sequence[_Pair]], window: int | None
) -> Iterator[str]:
    """Give the reasons not to trust the fit, the likeliest first."""
    if problem:
        yield f"its load cannot be replayed to its end: {problem}"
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
    if not history.readings and any((each.name, each.type) == (CPU, "utilization") for each in history.setup.targets):
        yield _NO_READINGS
    errors = [_error(part) for part in parts]
    is_near = all(
        fmean(each.distance <= max(1, 0.15 * each.recorded) for each in part) >= _LEAST_NEAR for part in parts
    )
    surplus = history.step * sum(each.expected - each.recorded for each in parts[0])
    is_fitted = abs(errors[0]) <= _MOST_ERROR or abs(surplus) <= _CHANCE_POD_SECONDS
    is_close = is_near and is_fitted and abs(errors[1]) <= _MOST_ERROR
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
    """Give the longest run of pairs that are far apart. An HPA's tolerance lets two right counts differ by a fifth."""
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
