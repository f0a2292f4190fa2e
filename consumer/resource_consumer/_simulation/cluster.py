"""A workload under an HPA, with pods that start, samples that lag and a controller that syncs. Pure."""

import copy
import math
from collections.abc import Mapping

from .._autoscaling.hpa.controller import Controller, Decision
from .._autoscaling.hpa.pods import Census, to_milli
from .._autoscaling.hpa.spec import Metric
from .._core.load import EXTERNAL, Load
from .._core.units import MAX_REPLICAS
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .metrics import PodMetrics
from .pods import Observer, Pods
from .sample_times import SampleTimes
from .sampling import single_values
from .usage import ABSENT

_PROPOSALS_KEPT = 50_000
# On exact periods, every sample of a trace would meet the same delay, and one seed's luck would last for a week.
_SYNC_DRIFT, _SCRAPE_DRIFT = 1.001, 1.0003


class ClusterObserver(Observer):
    def decided(self, now: float, current: int, decision: Decision) -> bool:
        """Returns whether that was news, for which `advance` should stop."""
        return False


class Cluster:
    """At time 0 the workload's pods have just become ready and the HPA is new, as in a run on the target `k8s`.

    While `hurried`, a sync that reads every metric and changes nothing is told to nobody.
    """

    def __init__(self, scenario: Scenario, seed: int, observer: ClusterObserver) -> None:
        assert scenario.autoscaler
        timings, self._hpa = scenario.timings, scenario.autoscaler
        sync_period, resolution = timings.sync_period * _SYNC_DRIFT, timings.metrics_resolution * _SCRAPE_DRIFT
        self._times = SampleTimes(seed, sync_period, resolution, timings.pod_start)
        self.pods, self._metrics = Pods(scenario, observer), PodMetrics(scenario, self._times)
        self.external: Mapping[str, float] = {}
        self.changed_at = 0.0
        self.hurried = False
        self.syncs_run = 0
        self.next_sync = self._times.first_sync
        self._observer, self._controller, self._template = observer, Controller(self._hpa), scenario.pod
        self._sync_period, self._syncs = sync_period, 0
        self._load, self._has_external = Load(), False
        self._can_hurry = False  # the last sync that was told could read every metric
        self._proposals: dict[tuple[int, float, int], int] = {}

    def fork(self, observer: ClusterObserver) -> "Cluster":
        twin = copy.copy(self)
        twin._observer, twin._controller = observer, self._controller.fork()
        twin.pods, twin._metrics = self.pods.fork(observer), self._metrics.fork()
        return twin

    def hold(self, now: float, load: Load) -> None:
        """Share it out over the ready pods. Their other containers get nothing."""
        container = self._template.find(load.container)
        assert container
        for history in self._metrics.histories:
            history.aim_at(container.name)
        self._load, self._has_external = (
            load,
            bool(self.external) or any(key.startswith(EXTERNAL) for key in load.levels),
        )
        self.hold_levels(now, load.levels)

    def hold_levels(self, now: float, levels: Mapping[str, float]) -> None:
        """The same load at other levels."""
        pods = self.pods
        for batch in pods.new:
            if batch.ready and batch.loaded_at > now:
                batch.loaded_at = self.changed_at = now
        for history in self._metrics.histories if pods.ready else ():
            if history.hold(now, levels, 1 if self._load.per_replica else pods.ready):
                self.changed_at = now
        if self._has_external:
            failing = self._load.failing
            external = {key: level for key, level in levels.items() if key.startswith(EXTERNAL) and key not in failing}
            if external != self.external:
                self.external, self.changed_at = external, now

    def replace_pods(self, now: float, kill: int) -> None:
        self.changed_at = now
        self.pods.replace(now, kill)

    def advance(self, until: float) -> float:
        """Go on to `until`, or to the next change of the pods or of a reading if that is sooner. Returns the time."""
        pods = self.pods
        while True:
            now = self.next_sync
            if pods.next_change <= now:
                if (now := pods.next_change) > until:
                    return until
                self.changed_at = now
                pods.change(now)
                return now
            if now > until:
                return until
            self._syncs += 1
            self.syncs_run += 1
            self.next_sync = self._times.first_sync + self._syncs * self._sync_period
            if pods.new:
                self._metrics.settle(now, pods)
            if not (self.hurried and self._can_hurry and not pods.new and self._is_uneventful(now)) and self._sync(now):
                return now
            if now - self.changed_at > self._times.reach and not pods.new:
                self._skip_repeats(now, until)

    def _skip_repeats(self, now: float, until: float) -> None:
        """Once every sample shows the present load, syncs repeat themselves. Only the last of them leaves a trace."""
        end = min(until, self._controller.next_expiry(now), self.pods.next_change)
        if (last := math.floor((end - self._times.first_sync) / self._sync_period)) > self._syncs:
            self._syncs, self.next_sync = last, self._times.first_sync + last * self._sync_period

    def _sync(self, now: float) -> bool:
        current, states = self.pods.desired, self._metrics.states(now, self.pods)
        values = single_values(self._hpa.spec.metrics, states, self.external)
        decision = self._controller.reconcile(now, current, states, values)
        self._can_hurry = bool(decision.reads) and not any(read.problem for read in decision.reads)
        news = self._observer.decided(now, current, decision)
        if decision.replicas == current:
            return news
        if decision.replicas > MAX_REPLICAS:
            raise ConfigError(
                f"the HPA goes to {decision.replicas} replicas, above the model's {MAX_REPLICAS}: lower maxReplicas"
            )
        self.changed_at = now
        self.pods.scale_to(now, decision.replicas)
        return True

    def _is_uneventful(self, now: float) -> bool:
        """With no new pod, the controller's own arithmetic is asked for just a count."""
        count, highest = self.pods.desired, 0
        for index, metric in enumerate(self._hpa.spec.metrics):
            if (proposal := self._proposal(index, metric, now, count)) is None:
                return False
            highest = proposal if proposal > highest else highest
        return self._controller.keeps(now, count, highest)

    def _proposal(self, index: int, metric: Metric, now: float, count: int) -> int | None:
        if metric.is_single_value:
            if metric.object or (value := self.external.get(metric.load)) is None:
                return None
            return self._hpa.proposal_from_value(metric, to_milli(metric.load, value), count, count, count)
        key = metric.container, metric.load
        least, most = self._metrics.bounds(key, now)
        if most == ABSENT or not count:
            return None
        # More usage never calls for fewer pods. So if both ends call for the same, the samples need not be taken.
        proposal = self._if_all_use(index, metric, least, count)
        if least == most or proposal == self._if_all_use(index, metric, most, count):
            return proposal
        return self._hpa.proposal_from_pods(metric, Census(self._metrics.total(key, now, count), count), count)

    def _if_all_use(self, index: int, metric: Metric, usage: float, count: int) -> int:
        key = index, (milli := to_milli(metric.load, usage)), count
        if (proposal := self._proposals.get(key)) is None:
            if len(self._proposals) > _PROPOSALS_KEPT:
                self._proposals.clear()
            proposal = self._proposals[key] = self._hpa.proposal_from_pods(metric, Census(milli * count, count), count)
        return proposal
