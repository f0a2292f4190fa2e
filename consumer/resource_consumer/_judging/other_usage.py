"""What an HPA reads besides a step's load, and is meant to: baseline, start-up and the application's own usage."""

import math

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import Metric
from .._core.load import MEMORY
from .platform_state import PlatformState


class OtherUsage:
    """Amounts are totals over `pods`."""

    def __init__(self, hpa: Hpa, state: PlatformState) -> None:
        self._hpa = hpa
        self._state = state
        self._application_at_first = state.application[-1:]

    def steady(self, metric: Metric, pods: int) -> float:
        return self._hpa.baseline(metric) * pods + self.application(metric, pods)[-1]

    def band(self, metric: Metric, pods: int, now: float, lag: float) -> tuple[float, float]:
        """Give the least and the most that a sample may show."""
        baseline = self._hpa.baseline(metric) * pods
        application = self.application(metric, pods)
        startup = self.starting(now, lag).get(metric.load, 0) * pods
        return baseline + min(application), baseline + max(application) + startup

    def application(self, metric: Metric, pods: int, *, at_first: bool = False) -> list[float]:
        """Give the application's recent usage, or the step's first. More pods share its CPU, but not its memory."""
        reads = self._application_at_first if at_first else self._state.application
        if not reads:
            return [0.0]
        if metric.load == MEMORY:
            return [read.levels.get(MEMORY, 0.0) * (pods / read.pods) for read in reads]
        return [read.levels.get(metric.load, 0.0) for read in reads]

    def starting(self, now: float, lag: float) -> dict[str, int]:
        """Give what a new pod uses of the HPA's resources, if samples that are `lag` old may show one that starts."""
        return self._startup() if now <= self.startup_ends + lag else {}

    @property
    def startup_ends(self) -> float:
        """Give the time at which the newest pod is through with a start-up that the HPA reads."""
        if not (self._hpa.pod and self._startup()):
            return -math.inf
        return self._state.pod_added_at + self._hpa.pod.default.startup_seconds

    def _startup(self) -> dict[str, int]:
        container = self._hpa.pod and self._hpa.pod.default
        if not container or not container.startup:
            return {}
        read = {metric.load for metric in self._hpa.spec.metrics if metric.container in (None, container.name)}
        return {resource: amount for resource, amount in container.startup.items() if resource in read}
