"""The HPA controller's syncs."""

import math
from collections.abc import Mapping
from typing import Self

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.controller import Controller
from ..._autoscaling.hpa.pods import Census, to_milli
from ..._autoscaling.hpa.spec import Metric
from ..sample_times import SampleTimes
from ..sampling import single_values
from ..usage import ABSENT
from ..workload import ModelledWorkload
from .loop import Loop

_PROPOSALS_KEPT = 50_000


class HpaLoop(Loop):
    """If it `is_alone`, no other loop can change what it reads."""

    def __init__(self, hpa: Hpa, times: SampleTimes, period: float, *, is_alone: bool) -> None:
        self.next_run = times.first_sync
        self._hpa, self._controller, self._times = hpa, Controller(hpa), times
        self._period, self._syncs, self._is_alone = period, 0, is_alone
        self._can_hurry = self._is_off = False  # the last sync that was told read every metric, or found no pods
        self._proposals: dict[tuple[int, float, int], int] = {}

    def fork(self) -> Self:
        twin = super().fork()
        twin._controller = self._controller.fork()
        return twin

    def run(self, workload: ModelledWorkload, now: float, until: float) -> bool:
        pods, operator = workload.pods, workload.operator
        self._syncs += 1
        self.next_run = self._times.first_sync + self._syncs * self._period
        if pods.new:
            workload.metrics.settle(now, pods)
        values: Mapping[str, float | None] = workload.external
        if operator and not pods.desired and self._is_off:
            return False
        if operator and self._controller.reads_metrics_at(pods.desired):
            values = operator.read(now, pods.desired, pods.ready, workload.sources)
        may_hurry = workload.hurried and self._can_hurry and not pods.new and not workload.has_sizes
        if not (may_hurry and self._is_uneventful(workload, now, values)) and self._sync(workload, now, values):
            return True
        if self._is_alone and now - workload.changed_at > self._times.reach and not pods.new:
            self._skip_repeats(now, min(until, pods.next_change))
        return False

    def _skip_repeats(self, now: float, until: float) -> None:
        """Once every sample shows the present load, syncs repeat themselves. Only the last of them leaves a trace."""
        end = min(until, self._controller.next_expiry(now))
        if (last := math.floor((end - self._times.first_sync) / self._period)) > self._syncs:
            self._syncs, self.next_run = last, self._times.first_sync + last * self._period

    def _sync(self, workload: ModelledWorkload, now: float, values: Mapping[str, float | None]) -> bool:
        pods, status, note = workload.pods, workload.status, workload.observer.note
        assert status
        current, states = pods.desired, workload.metrics.states(now, pods)
        decision = self._controller.reconcile(
            now, current, states, single_values(self._hpa.spec.metrics, states, values)
        )
        self._can_hurry = bool(decision.reads) and not any(read.problem for read in decision.reads)
        self._is_off = not current
        news = bool(workload.operator and status.tell_fallback(note, now, workload.operator.falls_back))
        if not (workload.hurried and decision.replicas == current and status.reads_as_well(decision)):
            news |= status.update(note, now, current, decision, workload.autoscaler())
        if decision.replicas != current:
            workload.scale_to(now, decision.replicas)
        return news or decision.replicas != current

    def _is_uneventful(self, workload: ModelledWorkload, now: float, values: Mapping[str, float | None]) -> bool:
        """With no new pod, the controller's own arithmetic is asked for just a count."""
        count, highest = workload.pods.desired, 0
        if workload.pods.count != count or (workload.operator and not self._controller.reads_metrics_at(count)):
            return False
        for index, metric in enumerate(self._hpa.spec.metrics):
            if not metric.is_single_value:
                proposal = self._proposal(workload, index, metric, now, count)
            elif metric.object or (value := values.get(metric.load)) is None:
                return False
            else:
                proposal = self._hpa.proposal_from_value(metric, to_milli(metric.load, value), count, count, count)
            if proposal is None:
                return False
            highest = proposal if proposal > highest else highest
        return self._controller.keeps(now, count, highest)

    def _proposal(self, workload: ModelledWorkload, index: int, metric: Metric, now: float, count: int) -> int | None:
        key = metric.container, metric.load
        least, most = workload.metrics.bounds(key, now)
        if most == ABSENT or not count:
            return None
        # More usage never calls for fewer pods. So if both ends call for the same, the samples need not be taken.
        proposal = self._if_all_use(index, metric, least, count)
        if least == most or proposal == self._if_all_use(index, metric, most, count):
            return proposal
        return self._hpa.proposal_from_pods(metric, Census(workload.metrics.total(key, now, count), count), count)

    def _if_all_use(self, index: int, metric: Metric, usage: float, count: int) -> int:
        key = index, (milli := to_milli(metric.load, usage)), count
        if (proposal := self._proposals.get(key)) is None:
            if len(self._proposals) > _PROPOSALS_KEPT:
                self._proposals.clear()
            proposal = self._proposals[key] = self._hpa.proposal_from_pods(metric, Census(milli * count, count), count)
        return proposal
