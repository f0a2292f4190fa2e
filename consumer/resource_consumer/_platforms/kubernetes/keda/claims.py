"""Whether KEDA's operator can have made a change of the count. To and from zero, the API server names no writer."""

import math

from ...._autoscaling.keda.spec import ScaledObjectSpec
from ...._kube.api import Object

_SLACK = 5.0  # KEDA keeps its times in whole seconds, and its status may come late


class OperatorClaims:
    """Its status follows each change that it makes."""

    def __init__(self, spec: ScaledObjectSpec) -> None:
        self._spec, self._reason, self._last_active = spec, "", -math.inf
        self._stamp: str | None = None

    def update(self, item: Object, now: float) -> None:
        """Another machine's clock is not taken on trust, so `lastActiveTime` counts from when it is seen to change."""
        status = item.get("status", {})
        stamp = status.get("lastActiveTime", "")
        self._last_active, self._stamp = self._last_active if self._stamp in (None, stamp) else now, stamp
        for condition in status.get("conditions") or ():
            self._reason = condition.get("reason", "") if condition["type"] == "Active" else self._reason

    def covers(self, count: int, now: float) -> bool:
        spec = self._spec
        if spec.is_paused:
            return count == spec.paused_count
        if count == spec.idle_count:
            has_cooled = now - self._last_active >= spec.cooldown_period - _SLACK
            return self._reason == "ScalerNotActive" and has_cooled
        return count == spec.least_active_count and (spec.idle_count is None or self._reason == "ScalerActive")
