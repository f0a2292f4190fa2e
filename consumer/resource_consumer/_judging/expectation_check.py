"""Decides one expectation from every change as it is seen, so that no brief state is missed."""

from collections.abc import Mapping

from .._core.events import (
    AutoscalerRead,
    ConditionChanged,
    Event,
    RecommendationChanged,
    ReplicaChanged,
    RequestsChanged,
    ScaleChanged,
)
from .._core.units import TIME_ROUNDING, format_amount, format_duration
from .._scenario.expectation import Expectation, Range
from .platform_state import PlatformState

_CHANGES = (ScaleChanged, RequestsChanged, RecommendationChanged, ReplicaChanged, ConditionChanged)


class ExpectationCheck:
    """`state` must hear each event before this does."""

    def __init__(
        self,
        expectation: Expectation,
        state: PlatformState,
        start: float,
        container: str = "",
        load_due: float = 0.0,
    ) -> None:
        """`load_due` is when the load goes out, if that is after `start`: a hold before then would show nothing."""
        self.milestones: dict[str, float] = {}
        self.concerns_count = expectation.concerns_count
        self._expected = expectation
        self._seen = state
        self._start = start
        self._container = container
        self._path: list[int] = []
        self._failure: str | None = None
        self._reached_at: float | None = None
        self._load_due = load_due
        self._unread_since = start if state.unread() else None
        self._unread_seconds = 0.0
        self._observe(start)
        self.milestones.clear()

    def __call__(self, event: Event) -> None:
        if isinstance(event, AutoscalerRead):
            self._unread_seconds = self.unread_seconds(event.t)
            self._unread_since = event.t if self._seen.unread() else None
        if isinstance(event, _CHANGES):
            self._observe(event.t)
        elif (
            isinstance(event, AutoscalerRead)
            and (goal := self._expected.final_replicas)
            and event.calls_for is not None
        ):
            began = self._path[0]
            if (began < goal.low and event.calls_for > began) or (began > goal.high and event.calls_for < began):
                self.milestones.setdefault("hpa_saw", event.t)
            elif len(self._path) == 1:
                self.milestones.pop("hpa_saw", None)  # that was a stale sample, not this load

    @property
    def deadline(self) -> float:
        """When time alone will decide it."""
        if self._reached_at is None:
            return self._start + self._expected.within
        return max(self._reached_at, self._load_due if self._expected.hold else 0) + self._expected.hold

    def unread_seconds(self, now: float) -> float:
        """For how long the HPA could not read one of its metrics."""
        return self._unread_seconds + (0 if self._unread_since is None else now - self._unread_since)

    def is_decided(self, now: float) -> bool:
        return self._failure is not None or (now >= self.deadline - TIME_ROUNDING and not self._seen.broken_watches)

    def failure(self, now: float) -> str | None:
        if self._failure or self._reached_at is not None or not self.is_decided(now):
            return self._failure
        return self._too_late()

    def _too_late(self) -> str:
        within = format_duration(self._expected.within)
        return f"expected {self._expected.describe()} within {within}, but {self._describe_state()}"

    def _observe(self, now: float) -> None:
        if self._failure:
            return
        if self._reached_at is None and now > self.deadline + TIME_ROUNDING:
            self._failure = self._too_late()
            return
        if self._path[-1:] != [self._seen.desired]:
            self._path.append(self._seen.desired)
        if broken := self._broken_promise(now):
            self._failure = (
                f"expected {broken}, but after {format_duration(now - self._start)} {self._describe_state()}"
            )
        elif self._reached_at is None and self._goal_holds():
            goal = self._expected.final_replicas
            if goal and len(self._path) > 1:
                self.milestones.setdefault("hpa_decided", now)
            if not (goal and self._expected.ready) or self._seen.ready in goal:
                self._reached_at = now
                if "hpa_decided" in self.milestones and self._expected.ready:
                    self.milestones["pods_ready"] = now

    def _broken_promise(self, now: float) -> str | None:
        expected = self._expected
        if bound := expected.out_of_bounds(self._seen.desired):
            return f"{bound} replicas"
        if expected.path and tuple(self._path) != expected.path[: len(self._path)]:
            return f"the path {list(expected.path)}, counting from where the step begins"
        if self._goal_holds() and now < self._start + expected.not_before - TIME_ROUNDING:
            return f"{expected.describe()} not before {format_duration(expected.not_before)}"
        # What a broken watch reports late may have happened during the hold.
        holding = now < self.deadline or (expected.hold and self._seen.broken_watches)
        if self._reached_at is not None and holding and not self._goal_holds():
            return f"{expected.describe()} to hold for {format_duration(expected.hold)}"
        return None

    def _goal_holds(self) -> bool:
        expected, pods = self._expected, self._pod_requests()
        return (
            (not expected.replicas or self._seen.desired in expected.replicas)
            and len(self._path) >= len(expected.path)
            and (not expected.requests or bool(pods))
            and all(_inside(requests, expected.requests) for requests in pods.values())
            and _inside(self._recommendation(), expected.recommendation)
            and expected.conditions.items() <= self._seen.conditions.items()
        )

    def _pod_requests(self) -> dict[str, dict[str, int]]:
        if not self._expected.requests:
            return {}
        return {pod: containers.get(self._container, {}) for pod, containers in self._seen.requests.items()}

    def _recommendation(self) -> dict[str, int]:
        return self._seen.recommendations.get(self._container, {})

    def _describe_state(self) -> str:
        route = f"went {' -> '.join(map(str, self._path[-20:]))}" if len(self._path) > 1 else f"was {self._path[0]}"
        parts = [f"the count {route}, with {self._seen.ready} ready"]
        outside = [pair for pair in self._pod_requests().items() if not _inside(pair[1], self._expected.requests)]
        parts += [f"{pod} requests {_amounts(requests)}" for pod, requests in outside[:5]]
        if self._expected.recommendation:
            parts.append(f"the recommendation is {_amounts(self._recommendation())}")
        parts += [f"{name} is {self._seen.conditions.get(name, 'not set')}" for name in self._expected.conditions]
        return "; ".join(parts)


def _inside(amounts: Mapping[str, int], ranges: Mapping[str, Range]) -> bool:
    return all(resource in amounts and amounts[resource] in span for resource, span in ranges.items())


def _amounts(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{key} {format_amount(key, amount)}" for key, amount in amounts.items()) or "nothing"
