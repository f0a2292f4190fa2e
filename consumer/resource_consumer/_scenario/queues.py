"""Fits a scenario's `workload.queue` to the pods and the autoscaler of a run."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.keda.scaled_object import KedaHpa
from .._autoscaling.keda.scaler_types import Reads
from .._autoscaling.keda.triggers import Trigger
from .._core.load import ARRIVALS, CPU, EXTERNAL, label
from .._core.units import MAX_AMOUNT, counted, format_amount, format_duration, format_rate
from .._errors import ConfigError
from .._workload.queue.keeper import WorkQueue
from .._workload.queue.state import LONGEST_SHORT_ITEM, QueueSettings, item_seconds
from .._workload.schema import QueueSpec
from .._workload.template import PodTemplate
from .shapes import Line, Shape
from .steps import Step

_READS = {
    (True, False): "the items that wait",
    (True, True): "the items that wait or are in progress",
    (False, True): "only the items in progress",
}


def fit_queue(steps: Sequence[Step], spec: QueueSpec, hpa: Hpa | None, pod: PodTemplate) -> list[Step]:
    """Give each step its queue. The first step also gets remarks on how the queue was understood."""
    fitted: list[Step] = []
    for step in mark_loads(steps, spec, hpa):
        metric = next((load for load in step.from_queue if load != CPU), "")
        work = WorkQueue(_settings(spec, metric, hpa, pod, step.container), metric)
        remarks = [] if fitted or step.queue else [*_describe(work, spec)]
        fitted.append(replace(step, queue=work, remarks=[*remarks, *step.remarks]))
    return fitted


def mark_loads(steps: Sequence[Step], spec: QueueSpec, hpa: Hpa | None) -> list[Step]:
    """Add the loads that follow from the queue to each step, at zero, so that they count as driven."""
    written = {key for step in steps for key in (*step.shapes, *step.absent) if key not in step.from_queue}
    metric = _choose_metric(spec, hpa, {key for step in steps for key in step.shapes if step.gives_amounts(key)})
    loads = [CPU] if spec.cpu else []
    if metric:
        loads.append(metric)
    if both := written.intersection(loads):
        raise ConfigError(f"{label(min(both))} follows from workload.queue, and a step sets it too: drop one of them")
    marked = []
    for step in steps:
        if step.per_replica:
            raise ConfigError(f"step {step.name!r} is per_replica, and a queue's load is a total: drop `per_replica`")
        shapes: dict[str, Shape] = {key: shape for key, shape in step.shapes.items() if key not in step.from_queue}
        shapes = {ARRIVALS: Line(0, 0), **dict.fromkeys(loads, Line(0, 0)), **shapes}
        marked.append(replace(step, shapes=shapes, from_queue=tuple(loads)))
    return marked


def _choose_metric(spec: QueueSpec, hpa: Hpa | None, with_amounts: Collection[str]) -> str:
    """Give the load that reads the backlog, or "". One that the steps give amounts is taken for something else."""
    triggers = hpa.keda.driven if isinstance(hpa, KedaHpa) else []
    if isinstance(hpa, KedaHpa):
        read = [trigger.load for trigger in triggers]
    else:
        read = [metric.load for metric in hpa.spec.metrics if metric.external] if hpa else []
    if spec.metric:
        if hpa and EXTERNAL + spec.metric not in read:
            fix = f"use one of {', '.join(map(label, read))}" if read else "drop it"
            raise ConfigError(f"workload.queue.metric is {spec.metric}, which the autoscaler does not read: {fix}")
        return EXTERNAL + spec.metric
    candidates = [load for load in dict.fromkeys(read) if load not in with_amounts]
    candidates = candidates or [each.load for each in triggers if each.reads not in (Reads.RATE, Reads.UNKNOWN)]
    if len(candidates) > 1:
        names = " or ".join(map(label, candidates))
        raise ConfigError(f"which of {names} reads the queue's backlog? Name it in workload.queue.metric")
    return candidates[0] if candidates else ""


def _settings(spec: QueueSpec, metric: str, hpa: Hpa | None, pod: PodTemplate, container: str) -> QueueSettings:
    trigger = hpa.keda.triggers.get(metric) if isinstance(hpa, KedaHpa) else None
    reads_waiting, reads_in_progress = _what_is_read(spec, trigger)
    rate = rate_of(spec, pod, container)
    return QueueSettings(
        rate=rate,
        cpu=1000 * (spec.cpu or 0.0),
        concurrency=spec.concurrency,
        timeout=spec.timeout or math.inf,
        pause=spec.pause,
        grace=pod.grace if spec.grace is None else spec.grace,
        most_pods=(trigger and trigger.partitions) or MAX_AMOUNT,
        reads_waiting=reads_waiting,
        reads_in_progress=reads_in_progress,
        has_long_items=spec.concurrency / rate > LONGEST_SHORT_ITEM,
    )


def rate_of(spec: QueueSpec, pod: PodTemplate, name: str) -> float:
    """Return the items that a pod finishes in a second, which is no more than its CPU limit allows."""
    container = pod.find(name) or pod.default
    room = pod.limits_of(container).get(CPU, math.inf) - container.baseline.get(CPU, 0)
    rate = min(spec.rate or math.inf, room / (1000 * spec.cpu) if spec.cpu else math.inf)
    if not 0 < rate < math.inf:
        raise ConfigError(
            "workload.queue has no `rate`, and no CPU limit leaves the pods a set amount to work with: "
            "add `rate`, the items that one pod finishes in a second"
        )
    return rate


def _what_is_read(spec: QueueSpec, trigger: Trigger | None) -> tuple[bool, bool]:
    """Say whether the metric counts the items that wait, and those in progress."""
    if trigger and trigger.reads is Reads.RATE:
        raise ConfigError(
            f"trigger {trigger.name} reads a rate, and not the queue's backlog: give it its value under `external`"
        )
    if spec.counts_in_progress is not None or not trigger:
        return True, bool(spec.counts_in_progress)
    if trigger.reads is Reads.BY_PROTOCOL:
        raise ConfigError(
            f"trigger {trigger.name} counts messages in progress over HTTP, and not over AMQP: "
            "give it its `protocol`, or set workload.queue.counts_in_progress"
        )
    return trigger.reads is not Reads.IN_PROGRESS, trigger.reads in (Reads.BOTH, Reads.IN_PROGRESS)


def _describe(work: WorkQueue, spec: QueueSpec) -> Iterator[str]:
    settings = work.settings
    each = f"{counted(settings.concurrency, 'item')} at a time, in {format_duration(item_seconds(settings))} each"
    text = f"the queue: a pod finishes {format_rate(settings.rate)} ({each})"
    if settings.rate != spec.rate:
        text += ", which is all that its CPU limit allows"
    elif settings.cpu:
        text += f", and then uses {format_amount(CPU, settings.cpu * settings.rate)}"
    if settings.most_pods < MAX_AMOUNT:
        text += f". With {counted(settings.most_pods, 'partition')}, further pods get no work"
    yield text
    if work.metric:
        yield f"{label(work.metric)} reads {_READS[settings.reads_waiting, settings.reads_in_progress]}"
