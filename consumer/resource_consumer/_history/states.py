"""What kube-state-metrics says of an HPA besides its counts and its settings."""

from collections.abc import Iterator
from typing import Any

from .discovery import HPA, FoundHpa
from .store import Grid, Store, equal, present

_BUDGET = "poddisruptionbudget"
_LAST_SAMPLES = 3


class States:
    """`whole` covers the history, and `lately` its last minutes."""

    def __init__(self, store: Store, hpa: FoundHpa, whole: Grid, lately: Grid) -> None:
        self._store = store
        self._hpa = hpa
        self._whole = whole
        self._lately = lately
        self._desired = hpa.metric("status_desired_replicas")

    def read(self, *, may_be_at_zero: bool) -> dict[str, Any]:
        """Give fields of a `History`. An HPA is also not active while KEDA has the count at zero."""
        with_pods = f"and on() (max({self._desired}) > 0)" if may_be_at_zero else ""
        inactive = self._lacking("ScalingActive")
        unable = self._lacking("AbleToScale")
        step = self._whole.step
        blind = self._values(f"max(avg_over_time({inactive}[{step}s])) {with_pods}", self._whole)
        lately_blind = self._values(f"max({inactive}) {with_pods}", self._lately)[-_LAST_SAMPLES:]
        lately_unable = self._values(f"max({unable}) {with_pods}", self._lately)[-_LAST_SAMPLES:]
        spread = self._values(f"max({self._desired}) - min({self._desired})", self._whole)
        return {
            "blind_seconds": round(sum(blind) * step),
            "is_blind": all(lately_blind) if lately_blind else None,
            "has_no_target": bool(lately_unable) and all(lately_unable),
            "is_ambiguous": sum(map(bool, spread)) > len(spread) / 4,
            "tolerances": dict(self._tolerances()),
            "least_to_drain": max(self._counts_that_allow_drains(), default=0),
        }

    def _values(self, query: str, grid: Grid) -> list[float]:
        return present(self._store.one(query, grid))

    def _lacking(self, condition: str) -> str:
        return self._hpa.metric("status_condition", equal("condition", condition), equal("status", "false"))

    def _tolerances(self) -> Iterator[tuple[str, float]]:
        for side in ("up", "down"):
            metric = f"spec_behavior_scale_{side}_tolerance"
            if self._store.has(HPA + metric):
                for value in self._values(f"max({self._hpa.metric(metric)})", self._lately)[-1:]:
                    yield f"scale{side.title()}", value

    def _counts_that_allow_drains(self) -> Iterator[int]:
        """A budget's selector is not exported. One that expects as many pods as this workload has is taken for its."""
        expected, healthy = (f"kube_{_BUDGET}_status_{each}" for each in ("expected_pods", "desired_healthy"))
        if not self._store.has(expected):
            return
        counts = self._store.one(f"max({self._desired})", self._whole)
        budgets = self._store.by(_BUDGET, f"max by({_BUDGET})({expected}{self._hpa.within()})", self._whole)
        for name, pods in budgets.items():
            same = sum(count is not None and count == each for count, each in zip(counts, pods, strict=True))
            if same <= 0.7 * len(present(counts)):
                continue
            needed = {*self._values(f"max({healthy}{self._hpa.within(equal(_BUDGET, name))})", self._whole)}
            # One that follows the count is a maxUnavailable or a share, which seldom blocks a drain.
            if len(needed) == 1:
                yield round(needed.pop()) + 1
