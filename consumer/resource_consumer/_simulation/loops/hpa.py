"""The HPA controller's syncs."""

import copy
from collections.abc import Mapping
from typing import Self

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.controller import Controller
from ..sample_times import SampleTimes
from ..sampling import single_values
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
        twin._controller = copy.copy(self._controller)
        twin._controller._state = copy.deepcopy(self._controller._state)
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
        return self._sync(workload, now, values)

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
