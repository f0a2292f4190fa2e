"""Pods as the controller sees them, and which of them count for a metric."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

from ..._core.compilable import compilable
from ..._core.load import CPU
from .proposal import Census

# A container, or None for the whole pod, and a load's resource.
SampleKey: TypeAlias = tuple[str | None, str]

CPU_INITIALIZATION = 300.0
READINESS_DELAY = 30.0


class Kind(IntEnum):
    MEASURED = 0
    UNREADY = 1
    MISSING = 2


class Readiness(NamedTuple):
    is_pending: bool
    is_ready: bool
    started_at: float
    changed_at: float


def to_milli(resource: str, amount: float) -> int:
    return in_thousandths(amount, resource == CPU)


@compilable
def in_thousandths(amount: float, is_cpu: bool) -> int:
    """Convert from a load's unit to the one in which the controller counts. A part of a millicore is rounded up."""
    return math.ceil(amount - 1e-6) if is_cpu else round(amount * 1000)


class Sample(NamedTuple):
    """`value` is in the load's unit, or NaN if there is none. CPU is a mean over the `window` that ends at `time`."""

    value: float
    time: float = math.inf
    window: float = 0.0


_NO_SAMPLE = Sample(math.nan)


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
        self.phase = "Running"
        self.ready = True
        self.readiness_changed_at = now


def take_census(
    now: float,
    pods: Sequence[PodState],
    key: SampleKey,
    request: int,
    cpu_initialization: float,
    readiness_delay: float,
) -> Census:
    """Count the pods by how they stand for one metric. `request` is each pod's, in thousandths."""
    census = Census()
    is_cpu = key[1] == CPU
    for pod in pods:
        if pod.terminating or pod.phase == "Failed":
            continue
        sample = pod.samples.get(key, _NO_SAMPLE)
        readiness = Readiness(pod.phase == "Pending", pod.ready, pod.started_at, pod.readiness_changed_at)
        kind = classify(now, readiness, sample, is_cpu, cpu_initialization, readiness_delay)
        own = to_milli(key[1], pod.requests.get(key, 0)) if pod.requests else request
        count_pods(census, kind, pod.count, sample, is_cpu, own)
    return census


@compilable
def classify(
    now: float, pod: Readiness, sample: Sample, is_cpu: bool, cpu_initialization: float, readiness_delay: float
) -> Kind:
    if pod.is_pending:
        return Kind.UNREADY
    if math.isnan(sample.value):
        return Kind.MISSING
    if not is_cpu:
        return Kind.MEASURED
    # Start-up burns CPU that says nothing about the load.
    if now < pod.started_at + cpu_initialization:
        may_be_starting = not pod.is_ready or sample.time < pod.changed_at + sample.window
    else:
        may_be_starting = not pod.is_ready and pod.changed_at < pod.started_at + readiness_delay  # it never was ready
    return Kind.UNREADY if may_be_starting else Kind.MEASURED


@compilable
def count_pods(census: Census, kind: Kind, pods: int, sample: Sample, is_cpu: bool, request: int) -> None:
    """Add pods that are alike. `request` is each one's, in thousandths."""
    if kind == Kind.MEASURED:
        census.measured += pods
        census.requested_by_measured += pods * request
        census.usage += pods * in_thousandths(sample.value, is_cpu)
        began = sample.time - sample.window
        census.sampled_from = began if began < census.sampled_from else census.sampled_from
    elif kind == Kind.UNREADY:
        census.unready += pods
        census.requested_by_unready += pods * request
    else:
        census.missing += pods
        census.requested_by_missing += pods * request
