"""The VPA's recommender and its updater, each once a minute. Its admission controller sizes every new pod."""

import math
from random import Random
from typing import Self

from ..._autoscaling.vpa.reading import recommendation_events
from ..._autoscaling.vpa.recommender import Peak, Recommendation, Recommender
from ..._autoscaling.vpa.resizing import resized
from ..._autoscaling.vpa.spec import VpaSpec
from ..._autoscaling.vpa.updater import PodGroup, choose_updates
from ..._core.load import CPU, MEMORY
from ..._workload.template import PodTemplate
from ..size import Size
from ..sized_metrics import SizedMetrics
from ..workload import ModelledWorkload
from .loop import DRIFT, Loop

_PERIOD = 60 * DRIFT
_NO_PEAK = Peak()
_NOTABLE = 1.05  # a bound moves with every sample, and is told only when it has moved this far


class VpaLoop(Loop):
    """The recommender samples all pods from the start. The VPA itself is there from `created_at` on."""

    def __init__(self, spec: VpaSpec, pod: PodTemplate, created_at: float, phases: Random) -> None:
        self._spec, self._template, self._created_at = spec, pod, created_at
        self._recommender = Recommender(spec, (each.name for each in pod.containers if not each.is_init))
        self._next_sample, self._next_update = phases.random() * _PERIOD, phases.random() * _PERIOD
        self._next_update = self._next_update if spec.updates_pods else math.inf
        self.next_run = min(self._next_sample, self._next_update)
        self._wanted: Recommendation = {}
        self._told: Recommendation = {}

    def fork(self) -> Self:
        twin = super().fork()
        twin._recommender = self._recommender.fork()
        return twin

    def run(self, workload: ModelledWorkload, now: float, until: float) -> bool:
        if now == self._next_sample:
            self._next_sample += _PERIOD
            self._sample(workload, now)
            news = now >= self._created_at and self._recommend(workload, now)
        else:
            self._next_update += _PERIOD
            news = self._update(workload, now)
        self.next_run = min(self._next_sample, self._next_update)
        return news

    def _sample(self, workload: ModelledWorkload, now: float) -> None:
        pods, metrics = workload.pods, workload.metrics
        assert isinstance(metrics, SizedMetrics)
        if pods.new:
            metrics.settle(now, pods)
        for batch, samples in zip(pods.batches, metrics.of_batches(now, pods), strict=True):
            most, count = batch.size.most, batch.count
            for name, history in self._recommender.histories.items():
                peak = before = batch.peaks.get(name, _NO_PEAK)
                if (cpu := samples.get((name, CPU))) and (memory := samples.get((name, MEMORY))):
                    history.add_cpu(min(math.ceil(cpu.value - 1e-6), most[name, CPU]), cpu.time, count)
                    peak = history.add_memory(peak, min(int(memory.value), most[name, MEMORY]), memory.time, count)
                if batch.killed_at is not None and name == batch.dying:
                    peak = history.add_kill(peak, batch.size.requests.get((name, MEMORY), 0), batch.killed_at, count)
                if peak is not before:
                    batch.peaks = {**batch.peaks, name: peak}
            batch.killed_at = None

    def _recommend(self, workload: ModelledWorkload, now: float) -> bool:
        wanted = self._wanted = self._recommender.recommend()
        has_moved = has_new_target = not self._told
        for name, by_resource in self._told.items():
            for resource, told in by_resource.items():
                lower, target, upper = wanted[name][resource]
                has_new_target |= target != told.target
                has_moved |= not (
                    told.lower / _NOTABLE <= lower <= told.lower * _NOTABLE
                    and told.upper / _NOTABLE <= upper <= told.upper * _NOTABLE
                )
        if has_new_target and self._spec.mode != "Off":
            workload.pods.admitted = Size(resized(self._spec, self._template, wanted))
        if has_new_target or has_moved:
            for event in recommendation_events(now, self._told, wanted, self._template.default.name, self._spec):
                workload.observer.note(event)
            self._told = wanted
        return has_new_target and bool(wanted)

    def _update(self, workload: ModelledWorkload, now: float) -> bool:
        pods, batches = workload.pods, workload.pods.batches[:]
        if not self._wanted or pods.is_replacing:
            return False
        groups = [
            PodGroup(each.size.pod, each.count, now - each.born_at, not pods.is_running(each, now), each.killed_after)
            for each in batches
        ]
        if not (updates := choose_updates(self._spec, self._wanted, groups, pods.desired)):
            return False
        for index, count, pod in updates:
            if pod:
                pods.resize(now, batches[index], count, pods.admitted if pod == pods.admitted.pod else Size(pod))
            else:
                pods.evict(now, batches[index], count)
        workload.changed_at = now
        pods.refill(now)
        return True
