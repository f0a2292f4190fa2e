"""What one pod uses over time. Pods take equal shares, so one history serves all that have their load."""

import copy
import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from .._autoscaling.hpa.pods import SampleKey
from .._core.load import CPU, MEMORY
from .._workload.template import IDLE_MEMORY, PodTemplate
from .server import IDLE_CPU, ceilings

ABSENT = math.inf  # a gauge that no replica exposes
_KEPT = 256


class _Response(NamedTuple):
    """From a share to a usage."""

    unloaded: float
    others: float = 0.0
    own: float = 0.0
    least: float = -math.inf
    most: float = math.inf
    follows_share: bool = False


class History:
    """Of one resource, in one container or in the whole pod. `integrals` are of `values`, up to each of `times`."""

    def __init__(self, pod: PodTemplate, key: SampleKey, reach: float, *, starting: bool) -> None:
        self.resource, self._reach = key[1], reach
        self._responses = {each.name: _response(pod, key, each.name, starting) for each in pod.containers}
        self._response = self._responses[pod.default.name]
        self.unloaded = self._response.unloaded
        self.times, self.values, self.integrals = [-reach], [self.unloaded], [0.0]

    def fork(self) -> "History":
        twin, first = copy.copy(self), self._index(self.times[-1] - self._reach)
        twin.times, twin.values, twin.integrals = self.times[first:], self.values[first:], self.integrals[first:]
        return twin

    def aim_at(self, container: str) -> None:
        self._response = self._responses[container]

    def hold(self, now: float, levels: Mapping[str, float], pods: int) -> bool:
        """`levels` are shared by `pods`. Returns whether that changes the usage."""
        value, others, own, least, most, follows_share = self._response
        if follows_share and (level := levels.get(self.resource)) is not None:
            value = level / pods + own
            value = others + (least if value < least else most if value > most else value)
        times, values = self.times, self.values
        if value == values[-1]:
            return False
        self.integrals.append(self.integrals[-1] + values[-1] * (now - times[-1]))
        times.append(now)
        values.append(value)
        if len(times) > _KEPT and (first := self._index(now - self._reach)) > _KEPT // 2:
            del times[:first], values[:first], self.integrals[:first]
        return True

    def _index(self, time: float) -> int:
        return bisect_right(self.times, time, 1) - 1

    def at(self, time: float) -> float:
        return self.values[bisect_right(self.times, time, 1) - 1]

    def used(self, start: float, end: float) -> float:
        times, values = self.times, self.values
        first, last = bisect_right(times, start, 1) - 1, bisect_right(times, end, 1) - 1
        if first == last:
            return values[first] * (end - start)
        whole = self.integrals[last] - self.integrals[first]
        return whole + values[last] * (end - times[last]) - values[first] * (start - times[first])

    def sample(self, start: float, end: float) -> float:
        """CPU is a mean. Anything else is as it was at the end."""
        return self.used(start, end) / (end - start) if self.resource == CPU else self.at(end)


def _response(pod: PodTemplate, key: SampleKey, loaded: str, starting: bool) -> _Response:
    name, resource = key
    servers = [each for each in pod.containers if name in (None, each.name) and not each.is_idle]
    if resource not in (CPU, MEMORY):
        return _Response(ABSENT, follows_share=True)
    least, idle, response = IDLE_CPU if resource == CPU else IDLE_MEMORY, {}, _Response(0)
    for each in servers:
        own = each.baseline.get(resource, 0) + starting * each.startup.get(resource, 0)
        most = max(least, ceilings(pod.limits_of(each))[resource])
        idle[each.name] = min(max(own, least), most)
        response = _Response(0, 0, own, least, most, True) if each.name == loaded else response
    return response._replace(unloaded=sum(idle.values()), others=sum(idle.values()) - idle.get(loaded, 0))
