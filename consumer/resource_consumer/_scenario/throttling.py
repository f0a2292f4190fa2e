"""Where a recording of CPU may have been held down by the pods' limit, so that it says nothing of the demand.

A trace does not tell how many pods there were, and a replay may well settle on one more. So this goes by
the fewest pods that the autoscaler could have stayed at.
"""

import math
from collections.abc import Iterator

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.load import CPU
from .._core.overloads import Span
from .._workload.template import PodTemplate
from .shapes import Samples
from .steps import Step

# Shares of the limit. A real job that was held at 87% to 96% of it fell 25 minutes behind.
NEAR_THE_LIMIT = 0.9
_STILL_NEAR = 0.85
_ABOVE_THE_LIMIT = 1.03  # as a rate over a scrape can be
_LEAST_SECONDS = 300.0  # near it. In a burst, CPU is there for a minute or two until more pods come
_WINDOW = 60.0


def throttled_spans(step: Step, hpa: Hpa, pod: PodTemplate) -> list[Span]:
    """Return the spans, from the step's start, in which its recorded CPU was near the pods' limit."""
    trace = step.shapes.get(CPU)
    container = pod.find(step.container)
    if not (step.has_recorded_cpu and isinstance(trace, Samples) and container):
        return []
    limit = pod.limits_of(container).get(CPU)
    if not limit:
        return []
    baseline = container.baseline.get(CPU, 0)
    least = 1 if step.per_replica else max(hpa.spec.min_replicas, 1)
    most = 1 if step.per_replica else hpa.spec.max_replicas
    targets = [hpa.target_per_pod(each) for each in hpa.spec.metrics if each.load == CPU]
    # Above this usage of each pod, there would be more of them. With no CPU target, only the maximum tells anything.
    tolerated = min(targets, default=0) * (1 + hpa.tolerances()[1])
    if tolerated < NEAR_THE_LIMIT * limit and trace.peak / most + baseline < NEAR_THE_LIMIT * limit:
        return []
    room = min(tolerated, _ABOVE_THE_LIMIT * limit) - baseline

    def share_of_limit(level: float) -> float:
        pods = min(max(math.ceil(level / room), least), most) if room > 0 else most
        return (level / pods + baseline) / limit

    shares = ((start, end, share_of_limit(level)) for start, end, level in _means(trace, step.least_seconds))
    return [*_spans_near_the_limit(shares)]


def _spans_near_the_limit(shares: Iterator[tuple[float, float, float]]) -> Iterator[Span]:
    began = ended = seconds_near = 0.0
    for start, end, share in (*shares, (0.0, 0.0, 0.0)):
        if NEAR_THE_LIMIT <= share <= _ABOVE_THE_LIMIT:
            began = began if seconds_near else start
            seconds_near += end - start
        elif not (seconds_near and _STILL_NEAR <= share < NEAR_THE_LIMIT):
            if seconds_near >= _LEAST_SECONDS:
                yield began, ended
            seconds_near = 0.0
        ended = end


def _means(trace: Samples, seconds: float) -> Iterator[tuple[float, float, float]]:
    """Give the start, the end and the mean of each run of samples that lasts a minute or more."""
    began = area = 0.0
    for start, end, value in zip(trace.times, [*trace.times[1:], seconds], trace.values, strict=True):
        area += value * trace.factor * (end - start)
        if end - began >= _WINDOW:
            yield began, end, area / (end - began)
            began = end
            area = 0.0
