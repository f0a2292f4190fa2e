"""From two looks at a pod to the samples that an HPA reads, as metrics-server makes them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .._autoscaling.hpa.pods import PodState, Sample, SampleKey, to_milli
from .._autoscaling.hpa.spec import Metric
from .._core.load import CPU, MEMORY


@dataclass(slots=True)
class Usage:
    """One container's. `gauges` are keyed as a load's resources."""

    millicore_seconds: float = 0.0
    memory: float = 0.0
    gauges: Mapping[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Look:
    time: float
    containers: Mapping[str, Usage]


def sampled_keys(metrics: Iterable[Metric]) -> list[SampleKey]:
    return [(metric.container, metric.load) for metric in metrics if not metric.external]


def take_samples(keys: Iterable[SampleKey], earlier: Look | None, look: Look) -> dict[SampleKey, Sample]:
    """CPU is the mean between the two looks. Memory is the later one's, but it too needs both."""
    samples = {}
    window = look.time - earlier.time if earlier else 0.0
    for key in keys:
        container, resource = key
        value: float | None = None
        for name, usage in look.containers.items():
            if container is not None and name != container:
                continue
            if resource not in (CPU, MEMORY):
                part = usage.gauges.get(resource)
            elif not earlier or window <= 0:
                part = None
            elif resource == CPU:
                part = to_milli(CPU, (usage.millicore_seconds - earlier.containers[name].millicore_seconds) / window)
            else:
                part = usage.memory
            if part is not None:
                value = part if value is None else value + part
        if value is not None:
            samples[key] = Sample(value, look.time, window)
    return samples


def single_values(
    metrics: Iterable[Metric], pods: Sequence[PodState], external: Mapping[str, float | None]
) -> Mapping[str, float | None]:
    """The external metrics, and for each Object metric the sum of the pods' gauges."""
    values = external
    for metric in metrics:
        if metric.object:
            parts = [sample.value * pod.count for pod in pods if (sample := pod.samples.get((None, metric.load)))]
            values = {**values, metric.load: math.fsum(parts)} if parts else values
    return values
