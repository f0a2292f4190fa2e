"""Whether KEDA's operator can have made a change of the count. To and from zero, the API server names no writer."""

import math

from ...._autoscaling.keda.spec import ScaledObjectSpec
from ...._kube.api import Object

_SLACK = 2.0  # KEDA keeps its times in whole seconds


class OperatorClaims:
    """Its status follows each change that it makes."""

    def __init__(self, spec: ScaledObjectSpec) -> None:
        self._spec, self._reason, self._inactive_since = spec, "", -math.inf

    def update(self, item: Object, now: float) -> None:
        for condition in item.get("status", {}).get("conditions") or ():
            if condition["type"] == "Active":
                self._inactive_since = now if self._reason == "ScalerActive" else self._inactive_since
                self._reason = condition.get("reason", "")

    def covers(self, count: int, now: float) -> bool:
        spec = self._spec
        if spec.is_paused:
            return count == spec.paused_count
        if count == spec.idle_count:
            # The cooldown began one poll before the status said so.
            has_cooled = now - self._inactive_since >= spec.cooldown_period - spec.polling_interval - _SLACK
            return self._reason == "ScalerNotActive" and has_cooled
        return count == spec.least_active_count and (spec.idle_count is None or self._reason == "ScalerActive")
