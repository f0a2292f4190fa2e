"""The modelled pods as the metrics APIs show them to the controller."""

import copy
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

from .._autoscaling.hpa.pods import PodState, Sample, SampleKey, to_milli
from .._core.load import CPU, MEMORY
from .._workload.template import PodTemplate
from .pods import Batch, Pods
from .sample_times import SCHEDULES, SampleTimes
from .usage import ABSENT, History


class PodMetrics:
    """`histories` are all that a change of load has to be told to."""

    def __init__(self, pod: PodTemplate, keys: Sequence[SampleKey], times: SampleTimes) -> None:
        self._times, reach = times, times.reach + 1
        self._usual = {key: History(pod, key, reach, starting=False) for key in keys}
        self._starting = {key: History(pod, key, reach, starting=True) for key in keys if pod.default.startup}
        self.histories = [*self._usual.values(), *self._starting.values()]

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._usual, twin._starting = ({k: v.fork() for k, v in each.items()} for each in (self._usual, self._starting))
        twin.histories = [*twin._usual.values(), *twin._starting.values()]
        return twin

    def states(self, now: float, pods: Pods) -> list[PodState]:
        """One for all the pods of a batch that are read at the same times."""
        windows = [self._times.window(schedule, now) for schedule in range(min(pods.count, SCHEDULES))]
        usual = [self._usual_samples(*window) for window in windows]
        position = pods.count - sum(batch.count for batch in pods.new)
        states = [PodState(usual[schedule], count=count) for schedule, count in spread(0, position)]
        for batch in pods.new:
            runs = pods.is_running(batch, now)
            since, usual_from = batch.ready_at if batch.ready else batch.created_at, self._usual_from(batch)
            for schedule, count in spread(position, batch.count) if runs else [(0, batch.count)]:
                is_usual = windows[schedule][0] >= usual_from
                samples = usual[schedule] if is_usual else self._early_samples(batch, schedule, now)
                state = PodState(
                    samples, "Running" if runs else "Pending", batch.ready, batch.created_at, since, False, count
                )
                states.append(state)
            position += batch.count
        return states

    def settle(self, now: float, pods: Pods) -> None:
        """A batch is no longer new once no sample can tell it from the older ones."""
        scrape, oldest, _ = self._times.windows(now)
        while pods.new and self._usual_from(pods.new[0]) <= scrape - oldest:
            del pods.new[0]

    def _usual_from(self, batch: Batch) -> float:
        return max(batch.loaded_at, batch.startup_ends_at, batch.created_at + self._times.second_reading)

    def _usual_samples(self, start: float, end: float) -> dict[SampleKey, Sample]:
        return {
            key: Sample(value, end, end - start)
            for key, history in self._usual.items()
            if (value := history.sample(start, end)) != ABSENT
        }

    def _early_samples(self, batch: Batch, schedule: int, now: float) -> dict[SampleKey, Sample]:
        samples, early = {}, self._times.early_window(schedule, batch.created_at, now)
        for key in self._usual:
            # A gauge does not come by way of the kubelet, and needs only one reading.
            if not (window := early if key[1] in (CPU, MEMORY) else self._times.window(schedule, now)):
                continue
            start, end = window
            if key[1] == CPU:
                turns = sorted(time for time in (batch.loaded_at, batch.startup_ends_at) if start < time < end)
                value = sum(self._used(batch, key, *span) for span in pairwise([start, *turns, end])) / (end - start)
            else:
                history = self._history(batch, key, end)
                value = history.at(end) if end >= batch.loaded_at else history.unloaded
            if value != ABSENT:
                samples[key] = Sample(value, end, end - start)
        return samples

    def _history(self, batch: Batch, key: SampleKey, time: float) -> History:
        return (self._starting if time < batch.startup_ends_at and self._starting else self._usual)[key]

    def _used(self, batch: Batch, key: SampleKey, start: float, end: float) -> float:
        history = self._history(batch, key, start)
        return history.used(start, end) if start >= batch.loaded_at else history.unloaded * (end - start)

    def bounds(self, key: SampleKey, now: float) -> tuple[float, float]:
        """Every sample of a pod that is not new lies between these."""
        scrape, oldest, _ = self._times.windows(now)
        history = self._usual[key]
        recent = history.values[bisect_right(history.times, scrape - oldest, 1) - 1 :]
        return min(recent), max(recent)

    def total(self, key: SampleKey, now: float, pods: int) -> int:
        """In thousandths, over that many pods of which none is new."""
        scrape, _, ages = self._times.windows(now)
        sample, (each, more) = self._usual[key].sample, divmod(pods, SCHEDULES)
        if key[1] == CPU:  # `to_milli`, spelt out for speed
            values = [math.ceil(sample(scrape - start, scrape - end) - 1e-6) for start, end in ages[:pods]]
        else:
            values = [to_milli(key[1], sample(scrape - start, scrape - end)) for start, end in ages[:pods]]
        return each * sum(values) + sum(values[:more])


def spread(position: int, count: int) -> Iterator[tuple[int, int]]:
    """The schedules of `count` pods from that position on, and how many have each."""
    each, more = divmod(count, SCHEDULES)
    return (((position + n) % SCHEDULES, each + (n < more)) for n in range(min(count, SCHEDULES)))
