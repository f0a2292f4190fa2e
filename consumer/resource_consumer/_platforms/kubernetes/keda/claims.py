"""Whether KEDA's operator can have made a change of the count. To and from zero, the API server names no writer."""

import math

from ...._autoscaling.keda.spec import ScaledObjectSpec
from ...._kube.api import Object

_SLACK = 5.0  # KEDA keeps its times in whole seconds, and its status may come late


class OperatorClaims:
    """Follows a ScaledObject's status, which the operator updates with each change that it makes."""

    def __init__(self, spec: ScaledObjectSpec) -> None:
        self._spec = spec
        self._reason = ""
        self._last_active = -math.inf
        self._stamp: str | None = None

    def update(self, item: Object, now: float) -> None:
        """Take in a status. `lastActiveTime` is on another clock, so it counts from when it is seen to change."""
        status = item.get("status", {})
        stamp = status.get("lastActiveTime", "")
        if self._stamp is not None and stamp != self._stamp:
            self._last_active = now
        self._stamp = stamp
        for condition in status.get("conditions") or ():
            if condition["type"] == "Active":
                self._reason = condition.get("reason", "")

    def covers(self, count: int, now: float) -> bool:
        """Say whether the operator, by its status, would now set this count."""
        spec = self._spec
        if spec.is_paused:
            return count == spec.paused_count
        if count == spec.idle_count:
            has_cooled = now - self._last_active >= spec.cooldown_period - _SLACK
            return self._reason == "ScalerNotActive" and has_cooled
        return count == spec.least_active_count and (spec.idle_count is None or self._reason == "ScalerActive")
