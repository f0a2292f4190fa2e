"""Hands a step's load to the engine."""

import math
from collections.abc import Sequence

from .._core.load import ARRIVALS, CPU, EXTERNAL
from .._scenario.shapes import Line, Samples, Shape, Wave
from .._scenario.steps import Step
from .._workload.queue.state import metric_level
from .._workload.template import PodTemplate
from .engine.load import Load, Series


def play(load: Load, resources: Sequence[str], pod: PodTemplate, step: Step, tick: int) -> None:
    """Begin the step at that tick."""
    shapes = step.sent_shapes or {CPU: Line(0, 0)}
    container = pod.find(step.container)
    assert container
    load.first_tick = load.next_tick = tick
    load.next_turn = tick * load.period
    load.container = pod.containers.index(container)
    load.per_replica = step.per_replica
    load.allows_oom = "oom" in step.allow
    loads_pods = any(any(_as_samples(shapes[key]).values) for key in shapes if not key.startswith(EXTERNAL))
    load.needs_pods = loads_pods and not load.allows_oom
    load.is_stale = True
    load.has_queue = bool(step.queue)
    load.queue_metric = resources.index(step.queue.metric) if step.queue and step.queue.metric else -1
    _fill(load.arrivals, step.shapes.get(ARRIVALS))
    for resource, source in zip(resources, load.sources, strict=True):
        source.level = math.nan
        source.is_failing = resource in step.failing
        source.is_unreachable = resource in step.unreachable
        _fill(source.ticks, shapes.get(resource))
        _fill(source.trace, step.fine_traces.get(resource))
    if load.queue_metric >= 0:
        load.sources[load.queue_metric].level = metric_level(load.queue)


def _fill(series: Series, shape: Shape | None) -> None:
    samples = _as_samples(shape)
    series.index = 0
    series.times.clear()
    series.times.extend(samples.times)
    series.values.clear()
    series.values.extend(samples.values)
    series.factor = samples.factor
    series.is_joined = samples.joined
    series.wave_period = shape.every if isinstance(shape, Wave) else 0.0


def _as_samples(shape: Shape | None) -> Samples:
    if isinstance(shape, Wave):
        return Samples([0.0, shape.seconds], [shape.low, shape.high])
    if isinstance(shape, Line) and shape.seconds:
        return Samples([0.0, shape.seconds], [shape.at(0), shape.at(shape.seconds)], joined=True)
    if isinstance(shape, Line):
        return Samples([0.0], [shape.at(0)])
    return shape or Samples([], [])
