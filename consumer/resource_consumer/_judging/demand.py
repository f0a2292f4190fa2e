"""What a step's load puts on each of the HPA's metrics, and which count that calls for."""

from dataclasses import replace

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import LoadJudged
from .._core.load import CPU, MEMORY, Load
from .._core.settings import Settings
from .delivery.delivery_check import DeliveryCheck
from .other_usage import OtherUsage
from .platform_state import PlatformState


class Demand:
    """Amounts are totals over `pods`. `load` is the step's first, and the owner keeps `levels` up to date."""

    def __init__(self, hpa: Hpa, state: PlatformState, delivery: DeliveryCheck, settings: Settings, load: Load) -> None:
        self.load = load
        self.levels = dict(load.levels)  # of each replica, if the load is
        self.other_usage = OtherUsage(hpa, state)
        self._first_hpa = hpa
        self._state = state
        self._delivery = delivery
        self._settings = settings

    @property
    def hpa(self) -> Hpa:
        """Give the HPA as it is now, since a VPA changes the requests that it goes by."""
        hpa = self._state.autoscaler() or self._first_hpa
        if not self.load.unreachable:
            return hpa
        return hpa.under(self.load, falls_back=self._state.conditions.get("Fallback", False))

    def asked(self, metric: Metric, pods: int) -> float | None:
        """Give what the step puts on this metric, or None if the step does not drive it."""
        if metric.external:
            read = self._state.reading(metric)
            load = replace(self.load, levels=self.levels)
            return self.hpa.reported(metric, load, pods, near=read.total if read else None)
        level = self.levels.get(metric.load)
        if level is None or not self.hpa.reads(metric, self.load.container):
            return None
        return level * max(pods, 1) if self.load.per_replica else level

    def due(self, metric: Metric, pods: int) -> float | None:
        """Give what is asked, plus what the pods use besides."""
        asked = self.asked(metric, pods)
        return None if asked is None else asked + self.other_usage.steady(metric, pods)

    @property
    def totals(self) -> dict[str, float | None]:
        """Give what is due on each metric at the present count."""
        return {metric.load: self.due(metric, self._state.desired) for metric in self.hpa.spec.metrics}

    def margin(self, metric: Metric, total: float, pods: int) -> float:
        """Give how far a reading may be from `total`. The HPA rounds each pod's value up."""
        rounding = {CPU: 1.0, MEMORY: 0.0}.get(metric.load, 0.001)
        return self._settings.margin(metric.load, total) + pods * rounding

    def arrived(self, metric: Metric, pods: int) -> tuple[float, float] | None:
        """Give the least and the most of the present load that is there to be read, or None if none is asked.

        It is less under a limit, and more where the servers' own usage is above their shares.
        """
        asked = self.asked(metric, pods)
        if asked is None:
            return None
        newest = self._newest_of_this_level(metric, pods)
        if not newest:
            return asked, asked
        scale = self._scale(newest, pods)
        low, high = sorted((asked - newest.held_back * scale, (newest.measured or 0) * scale))
        return low, high

    def level_within_limit(self, metric: Metric, pods: int) -> float:
        """Give the present level, less what the pods' limit holds back."""
        level = self.levels.get(metric.load, 0.0)
        if metric.load not in self.hpa.loads:  # a formula's result
            level = self.asked(metric, 1) or 0.0
        if judged := self._newest_of_this_level(metric, pods):
            level -= judged.held_back * self._scale(judged, 1)
        return level

    def _newest_of_this_level(self, metric: Metric, pods: int) -> LoadJudged | None:
        newest = self._delivery.newest(metric.load)
        if not newest or newest.measured is None or newest.error != newest.held_back or newest.lag:
            return None
        asked = self.asked(metric, pods) or 0
        is_alike = abs(newest.asked * self._scale(newest, pods) - asked) <= self.margin(metric, asked, pods)
        return newest if is_alike else None

    def _scale(self, judged: LoadJudged, pods: int) -> float:
        return pods / max(judged.replicas, 1) if self.load.per_replica else 1

    def proposal(self, pods: int) -> int:
        """Give the HPA's proposal for the load as asked. A metric that the step does not drive counts as it is read."""
        proposals = [0]
        for metric in self.hpa.spec.metrics:
            total = self.due(metric, pods)
            read = self._state.reading(metric)
            if total is None and read:
                total = read.total
            if total is not None and (pods or metric.external):
                proposals.append(self.hpa.proposal(metric, total, pods))
        return max(proposals)

    def count_from(self, count: int, proposal: int | None = None) -> int:
        """Give the count that the load takes `count` to."""
        if proposal is None:
            proposal = self.proposal(count)
        return self.hpa.count_for(proposal, self.totals, count, active=self._state.conditions.get("Active", False))

    @property
    def calls_for(self) -> int:
        """Give the count that the load takes the present one to next."""
        return self.count_from(self._state.desired)

    @property
    def resting_count(self) -> int:
        """Give the count that the load takes the present one to in the end."""
        count = self._state.desired
        seen = set()
        while count not in seen:
            seen.add(count)
            count = self.allowed_count(count, self.count_from(count))
        return count

    def allowed_count(self, count: int, wanted: int) -> int:
        """Give `wanted`, unless the HPA never moves that way from `count`."""
        spec = self.hpa.spec
        if self.hpa.clamp(count) != count or self.hpa.clamp(wanted) != wanted:  # its policies have no say in that
            return wanted
        rules = spec.behavior and (spec.behavior.scale_up if wanted > count else spec.behavior.scale_down)
        lacks_a_metric = not all(map(self._state.reading, spec.metrics))
        is_barred = (rules and rules.select_policy == "Disabled") or (wanted < count and lacks_a_metric)
        return count if is_barred else wanted

    @property
    def causes_flapping(self) -> bool:
        """Whether this load has KEDA lower the count to an idle one above zero, from which the HPA raises it again."""
        hpa = self.hpa
        if not (isinstance(hpa, KedaHpa) and hpa.idle_count) or hpa.keda.spec.is_paused:
            return False
        return self.count_from(hpa.spec.min_replicas) == hpa.idle_count
