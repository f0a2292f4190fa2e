"""The metrics of pods that differ in size, or are killed for their memory.

The histories here are of what each container is asked for. A pod's own limits apply when it is sampled.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._autoscaling.hpa.pods import PodState, Sample, SampleKey
from .._core.load import CPU, MEMORY
from .._workload.template import PodTemplate
from .metrics import PodMetrics, spread
from .pods import Batch, Pods
from .sample_times import SCHEDULES, SampleTimes
from .size import Size


class SizedMetrics(PodMetrics):
    def __init__(self, pod: PodTemplate, keys: Sequence[SampleKey], times: SampleTimes) -> None:
        unlimited = replace(pod, containers=tuple(replace(each, limits={}) for each in pod.containers), limits={})
        own: list[SampleKey] = [(each.name, resource) for each in pod.containers for resource in (CPU, MEMORY)]
        super().__init__(unlimited, own + [key for key in keys if key[1] not in (CPU, MEMORY)], times)

    def states(self, now: float, pods: Pods) -> list[PodState]:
        usual = [self._usual_samples(*self._times.window(each, now)) for each in range(min(pods.count, SCHEDULES))]
        settled: dict[Size, int] = {}
        for batch in pods.batches[: len(pods.batches) - len(pods.new)]:
            settled[batch.size] = settled.get(batch.size, 0) + batch.count
        states, position = [], 0
        for size, pods_of_size in settled.items():
            for schedule, count in spread(position, pods_of_size):
                states.append(PodState(_within(size, usual[schedule]), count=count, requests=size.requests))
            position += pods_of_size
        for batch in pods.new:
            since, runs = batch.ready_at if batch.ready else batch.created_at, pods.is_running(batch, now)
            for schedule, count in spread(position, batch.count):
                samples = _within(batch.size, self._samples(batch, schedule, now))
                state = PodState(samples, "Running" if runs else "Pending", batch.ready, batch.born_at, since)
                state.count, state.requests = count, batch.size.requests
                states.append(state)
            position += batch.count
        return states

    def of_batches(self, now: float, pods: Pods) -> list[Mapping[SampleKey, Sample]]:
        """One sample stands for all the pods of a batch. Their limits are still to be applied."""
        usual = self._usual_samples(*self._times.window(0, now))
        new = [self._samples(batch, batch.number % SCHEDULES, now) for batch in pods.new]
        return [*[usual] * (len(pods.batches) - len(new)), *new]

    def _samples(self, batch: Batch, schedule: int, now: float) -> dict[SampleKey, Sample]:
        start, end = self._times.window(schedule, now)
        is_usual = start >= self._usual_from(batch)
        return self._usual_samples(start, end) if is_usual else self._early_samples(batch, schedule, now)


def _within(size: Size, asked: Mapping[SampleKey, Sample]) -> dict[SampleKey, Sample]:
    """With the whole pod's sums."""
    samples = {**asked}
    for key, most in size.most.items():
        if sample := asked.get(key):
            value, whole = min(sample.value, most), samples.get((None, key[1]))
            samples[key] = Sample(value, sample.time, sample.window)
            samples[None, key[1]] = Sample(value + (whole.value if whole else 0), sample.time, sample.window)
    return samples
