"""Pods as the controller sees them, and which of them count for a metric."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from ..._core.load import CPU

# A container, or None for the whole pod, and a load's resource.
SampleKey: TypeAlias = tuple[str | None, str]

CPU_INITIALIZATION = 300.0
READINESS_DELAY = 30.0
_MEASURED, _UNREADY, _MISSING = range(3)


def to_milli(resource: str, amount: float) -> int:
    """From a load's unit to the thousandths in which the controller counts. It rounds a part of a millicore up."""
    return math.ceil(amount - 1e-6) if resource == CPU else round(amount * 1000)


@dataclass(slots=True)
class Sample:
    """`value` is in the load's unit. CPU is a mean over the `window` that ends at `time`."""

    value: float
    time: float = math.inf
    window: float = 0.0


@dataclass(slots=True)
class PodState:
    """By default: running, ready since long ago, and with no sample."""

    samples: Mapping[SampleKey, Sample] = field(default_factory=dict)
    phase: Literal["Pending", "Running", "Failed"] = "Running"
    ready: bool = True
    started_at: float = -math.inf
    readiness_changed_at: float = -math.inf
    terminating: bool = False
    count: int = 1  # of pods that are alike in all this
    requests: Mapping[SampleKey, int] | None = None  # its own, where a VPA makes pods differ

    def become_ready(self, now: float) -> None:
        self.phase, self.ready, self.readiness_changed_at = "Running", True, now


class Census(NamedTuple):
    """What one metric's arithmetic needs."""

    usage: int  # in thousandths, over the measured pods
    measured: int
    unready: int = 0
    missing: int = 0
    requests: Sequence[int] | None = None  # in thousandths, of those three kinds of pod, unless all are alike


def take_census(
    now: float, pods: Sequence[PodState], key: SampleKey, cpu_initialization: float, readiness_delay: float
) -> Census:
    resource, usage, counts, requests = key[1], 0, [0, 0, 0], [0, 0, 0]
    for pod in pods:
        if pod.terminating or pod.phase == "Failed":
            continue
        sample = pod.samples.get(key)
        if pod.phase == "Pending":
            kind = _UNREADY
        elif sample is None:
            kind = _MISSING
        elif resource == CPU and _may_be_starting(now, pod, sample, cpu_initialization, readiness_delay):
            kind = _UNREADY
        else:
            kind = _MEASURED
            usage += pod.count * to_milli(resource, sample.value)
        counts[kind] += pod.count
        if pod.requests:
            requests[kind] += pod.count * to_milli(resource, pod.requests.get(key, 0))
    return Census(usage, counts[_MEASURED], counts[_UNREADY], counts[_MISSING], requests)


def _may_be_starting(now: float, pod: PodState, sample: Sample, initialization: float, readiness_delay: float) -> bool:
    """Start-up burns CPU that says nothing about the load."""
    if now < pod.started_at + initialization:
        return not pod.ready or sample.time < pod.readiness_changed_at + sample.window
    never_was_ready = pod.readiness_changed_at < pod.started_at + readiness_delay
    return not pod.ready and never_was_ready
