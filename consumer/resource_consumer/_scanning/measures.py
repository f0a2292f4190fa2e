"""What a user would otherwise be asked for, measured from a history: how pods start, and what they use when idle."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from .._core.load import CPU, MEMORY
from .history import History, PodTimes, filled

UNKNOWN_START = 60.0
_NODE_WAIT = 20.0  # a pod that fits is scheduled far sooner
_LONGEST_START = 1800.0  # a later time is of a pod that became ready again
_FEWEST_SCALE_DOWNS = 4
_FEWEST_READINGS = 20
_READING_AGE = 30.0
_MOST_NOISE = 0.15
_MAD_TO_DEVIATION = 1.4826  # from a median absolute deviation to a standard one
_BUSIER = 1.5  # than its peers, while a pod still starts


class Measures(NamedTuple):
    """`node_wait` is 0 unless a tenth of the pods have one. CPU is in millicores, for each pod."""

    ready_after: float | None
    node_wait: float
    node_wait_share: float
    startup_cpu: int
    startup_seconds: int
    idle_cpu: int
    idle_memory: int
    noise: float


def measure(history: History) -> Measures:
    waits = [each.scheduled - each.created for each in history.pods if each.scheduled]
    long_waits = [each for each in waits if each > _NODE_WAIT]
    share = len(long_waits) / len(waits) if waits else 0.0
    idle = _idle_cpu(history)
    return Measures(
        _ready_after(history),
        median(long_waits) if share >= 0.1 else 0.0,
        share,
        *_startup(history, idle),
        idle,
        _idle_memory(history),
        _noise(history.stretch),
    )


def quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def each_pod(history: History, resource: str) -> list[float]:
    pairs = zip(history.total(resource), history.ready, strict=False)
    return [total / ready for total, ready in pairs if total is not None and ready]


def reading_ratios(history: History) -> Iterator[tuple[float, float]]:
    """Give each utilization that the HPA read, and its ratio to that in the series."""
    total = history.total(CPU)
    request = history.request(CPU)
    for time, reading in history.readings:
        # The rate that is centred on the HPA's sample comes a little later.
        index = round((time + max(history.window / 2 - _READING_AGE, 0) - history.start) / history.step)
        used = total[index] if 0 <= index < len(total) else None
        if used and request and reading >= 5:
            yield reading, (reading + 0.5) / 100 * request * (history.ready[index] or 0) / used  # it rounds down


def _noise(history: History) -> float:
    """Give the standard deviation of what the HPA saw, and a rate's window has smoothed away.

    An HPA follows the highest of its recent readings, so without that the model would have too few pods.
    """
    pairs = [*reading_ratios(history)]
    if len(pairs) < _FEWEST_READINGS:
        return 0.0
    middle = median(ratio for _, ratio in pairs)
    if not middle:
        return 0.0
    spread = _MAD_TO_DEVIATION * median(abs(ratio / middle - 1) for _, ratio in pairs)
    rounding = 1 / 12 / median(reading for reading, _ in pairs) ** 2
    # A rate has errors of its own. They are in the spread, and in the load already.
    noise = math.sqrt(max(spread**2 - rounding - 2 * _roughness(history) ** 2, 0))
    return min(noise, _MOST_NOISE) if noise >= 0.01 else 0.0


def _roughness(history: History) -> float:
    """Give the standard deviation of the CPU series around its own trend, as a share."""
    total = history.total(CPU)
    apart = math.ceil(max(history.window, 1) / history.step)
    triples = zip(total, total[apart:], total[2 * apart :], strict=False)
    bends = [abs((before + after) / 2 / now - 1) for before, now, after in triples if before and now and after]
    return _MAD_TO_DEVIATION * median(bends) / math.sqrt(1.5) if bends else 0.0


def _ready_after(history: History) -> float | None:
    starts = [each.ready - (each.scheduled or each.created) for each in history.pods if each.ready]
    starts = [each for each in starts if 0 <= each <= _LONGEST_START]
    if starts:
        return median(starts)
    # Without the pods' own times, it is how long the ready count trails the desired one.
    desired = [*filled(history.desired)]
    ready = [*filled(history.ready)]
    added = sum(max(after - before, 0) for before, after in pairwise(desired))
    waited = history.step * sum(max(wanted - there, 0) for wanted, there in zip(desired, ready, strict=True))
    return min(waited / added, _LONGEST_START) if waited and added >= 10 else None


def _idle_cpu(history: History) -> int:
    """Give what an idle pod uses. When one is removed, its work goes to the others, and the total falls by that.

    It is 0 unless that stands out from the noise. Too high a figure would promise savings that are not there.
    """
    usages = each_pod(history, CPU)
    drops = [*_drops_at_scale_downs(history)]
    if not usages or len(drops) < _FEWEST_SCALE_DOWNS:
        return 0
    middle = median(drops)
    error = 1.86 * median(abs(each - middle) for each in drops) / math.sqrt(len(drops))  # of a median
    return round(min(middle, quantile(usages, 0.01))) if middle > 3 * error else 0


def _drops_at_scale_downs(history: History) -> Iterator[float]:
    """Give the fall for each pod that was removed, less the load's own trend."""
    total = history.total(CPU)
    ready = [*filled(history.ready)]
    reach = math.ceil(history.window / history.step) + 1
    for index in range(2 * reach, len(total) - 2 * reach):
        if ready[index] >= ready[index - 1]:
            continue
        moments = index - 1 - reach, index - 1, index - 1 + reach, index - 1 + 2 * reach
        earlier, before, after, later = (total[each] for each in moments)
        if earlier is None or before is None or after is None or later is None:
            continue
        counts = [ready[each] for each in moments]
        removed = counts[1] - counts[2] - (counts[0] - counts[1] + counts[2] - counts[3]) / 2
        if removed >= 1:
            yield (before - after - (earlier - before + after - later) / 2) / removed


def _idle_memory(history: History) -> int:
    usages = each_pod(history, MEMORY)
    return round(quantile(usages, 0.05) if usages else history.idle_memory or 0)


def _startup(history: History, idle: int) -> tuple[int, int]:
    """Give the CPU that a new pod uses besides its share, and for how long."""
    burns = [*filter(None, (_burn(history, each, idle) for each in history.pods))]
    if not burns:
        return 0, 0
    seconds = median(each[1] for each in burns)
    cpu = round(median(each[0] for each in burns) / seconds)
    return (cpu, round(seconds)) if cpu > 0.1 * history.request(CPU) else (0, 0)


def _burn(history: History, pod: PodTimes, idle: int) -> tuple[float, float] | None:
    """Give the millicore-seconds of one pod's start, and its length."""
    began = pod.scheduled or pod.created
    ready = pod.ready
    later = [each for each in pod.cpu if ready and each[0] >= ready]
    if not ready or len(later) < 3 or ready <= began:
        return None
    total = history.total(CPU)

    def share_at(time: float) -> float:
        index = min(max(round((time + history.window / 2 - history.start) / history.step), 0), len(total) - 1)
        return (total[index] or 0) / (history.ready[index] or 1)

    end, used = later[0]
    for time, counter in later[1:]:
        serving = (counter - used) / (time - end)
        if serving <= _BUSIER * share_at(time) + 0.1 * history.request(CPU):
            break
        end, used = time, counter
    extra = used - idle * (ready - began) - serving * (end - ready)
    return max(extra, 0), (ready if end == later[0][0] else end) - began
