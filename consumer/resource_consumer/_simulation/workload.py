"""What the modelled autoscalers look at and change: the pods, their load, and the external values."""

import copy
from collections.abc import Mapping
from dataclasses import replace

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.keda.operator import Operator
from .._core.events import Event
from .._core.load import EXTERNAL, MEMORY, Load
from .._core.units import MAX_REPLICAS
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .._workload.template import PodTemplate, mean_pod
from .metrics import PodMetrics
from .pods import Observer, Pods
from .sample_times import SampleTimes
from .sampling import sampled_keys
from .sized_metrics import SizedMetrics
from .status import Status


class ClusterObserver(Observer):
    def note(self, event: Event) -> None: ...


class ModelledWorkload:
    """While `hurried`, a reading that changes nothing is told to nobody. `external` has the values that can be read."""

    def __init__(self, scenario: Scenario, times: SampleTimes, observer: ClusterObserver) -> None:
        keys, keda = sampled_keys(scenario.hpa.metrics if scenario.hpa else ()), scenario.autoscalers.keda
        self.has_sizes = bool(scenario.autoscalers.vpa) or any("oom" in step.allow for step in scenario.steps)
        self.pods = Pods(scenario, observer)
        self.metrics = (SizedMetrics if self.has_sizes else PodMetrics)(scenario.pod, keys, times)
        self.operator = Operator(keda, scenario.started_at or 0.0) if keda else None
        self.status = Status(scenario.autoscaler, scenario.timings) if scenario.autoscaler else None
        self.external: Mapping[str, float] = {}
        self.sources = Load()  # what KEDA's triggers find
        self.load, self.observer = Load(), observer
        self.changed_at = 0.0
        self.hurried = self._has_external = False
        self._template, self._loaded = scenario.pod, scenario.pod.default
        self._mean, self._autoscaler = scenario.pod, scenario.autoscaler
        self._mean_of = 0, 0, 0
        self._shared_over = 0

    def fork(self, observer: ClusterObserver) -> "ModelledWorkload":
        twin = copy.copy(self)
        twin.observer, twin.pods, twin.metrics = observer, self.pods.fork(observer), self.metrics.fork()
        twin.operator, twin.status = self.operator and self.operator.fork(), self.status and self.status.copy()
        return twin

    @property
    def mean_pod(self) -> PodTemplate:
        if self.has_sizes and self.pods.count and self._mean_of != self.pods.edition:
            mean = mean_pod([(size.pod, count) for size, count in self.pods.sizes(ready=False).items()])
            self._mean, self._mean_of = self._mean if mean == self._mean else mean, self.pods.edition
        return self._mean

    def autoscaler(self) -> Hpa | None:
        """The HPA, as it sees the pods that there are now."""
        if self.has_sizes and self._autoscaler and (mean := self.mean_pod) is not self._autoscaler.pod:
            self._autoscaler = self._autoscaler.for_pod(mean)
        return self._autoscaler

    def hold(self, now: float, load: Load) -> None:
        """Share it out over the ready pods. Their other containers get nothing."""
        container = self._template.find(load.container)
        assert container
        for history in self.metrics.histories:
            history.aim_at(container.name)
        if (load.failing, load.unreachable) != (self.load.failing, self.load.unreachable):
            self.sources = replace(load, levels=self.external)
            self.changed_at = now
        self.load, self._loaded = load, container
        self._has_external = bool(self.external) or any(key.startswith(EXTERNAL) for key in load.levels)
        self.hold_levels(now, load.levels)

    def hold_levels(self, now: float, levels: Mapping[str, float]) -> None:
        """The same load at other levels."""
        pods, load = self.pods, self.load
        self._shared_over = pods.ready
        for batch in pods.new:
            if batch.ready and batch.loaded_at > now:
                batch.loaded_at = self.changed_at = now
        if sharing := pods.ready and (1 if load.per_replica else pods.ready):
            for history in self.metrics.histories:
                if history.hold(now, levels, sharing):
                    self.changed_at = now
            if load.allow_oom and MEMORY in levels:
                pods.overfill(now, self._loaded.name, levels[MEMORY] / sharing + self._loaded.baseline.get(MEMORY, 0))
        if self._has_external:
            failing = load.failing
            external = {key: level for key, level in levels.items() if key.startswith(EXTERNAL) and key not in failing}
            if external != self.external:
                self.external, self.changed_at = external, now
                self.sources = Load(external, failing=failing, unreachable=load.unreachable)

    def needs_resharing(self, now: float) -> bool:
        """Say whether pods have come or gone since the load was last shared out."""
        pods = self.pods
        return pods.ready != self._shared_over or any(batch.ready and batch.loaded_at > now for batch in pods.new)

    def scale_to(self, now: float, count: int) -> None:
        if count > MAX_REPLICAS:
            raise ConfigError(f"the HPA goes to {count} replicas, above the model's {MAX_REPLICAS}: lower maxReplicas")
        self.changed_at = now
        self.pods.scale_to(now, count)
