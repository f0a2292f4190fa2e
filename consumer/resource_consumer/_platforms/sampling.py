"""From two scrapes of a pod to the samples that an HPA reads, as metrics-server makes them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .._autoscaling.hpa.pods import PodState, Sample, SampleKey, to_milli
from .._autoscaling.hpa.spec import Metric
from .._core.load import CPU, MEMORY


@dataclass(slots=True)
class Usage:
    """What one container uses. `gauges` are keyed as a load's resources."""

    millicore_seconds: float = 0.0
    memory: float = 0.0
    gauges: Mapping[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Scrape:
    """The usage of a pod's containers at one time."""

    time: float
    containers: Mapping[str, Usage]


def sampled_keys(metrics: Iterable[Metric]) -> list[SampleKey]:
    return [(metric.container, metric.load) for metric in metrics if not metric.external]


def take_samples(keys: Iterable[SampleKey], earlier: Scrape | None, latest: Scrape) -> dict[SampleKey, Sample]:
    """Make a sample for each key. CPU is the mean between the scrapes. Memory is the latest's, but also needs both."""
    samples = {}
    window = latest.time - earlier.time if earlier else 0.0
    for key in keys:
        container, resource = key
        value: float | None = None
        for name, usage in latest.containers.items():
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
            samples[key] = Sample(value, latest.time, window)
    return samples


def single_values(
    metrics: Iterable[Metric], pods: Sequence[PodState], external: Mapping[str, float | None]
) -> Mapping[str, float | None]:
    """Return the external metrics, and for each Object metric the sum of the pods' gauges."""
    values = external
    for metric in metrics:
        if metric.object:
            key = (None, metric.load)
            parts = [pod.samples[key].value * pod.count for pod in pods if key in pod.samples]
            if parts:
                values = {**values, metric.load: math.fsum(parts)}
    return values
