"""Whether a count that meets an expectation is one that stays, or only lies on the way to another."""

from collections.abc import Sequence

from .._core.events import Result
from .._scenario.steps import Step
from .explanation import explain_load
from .goal import describe_path
from .platform_state import PlatformState
from .reading_check import ReadingCheck
from .verdict import Verdict

_OPT_OUT = "If passing through is enough, add `settled: false`"


class StayCheck:
    """`path` has every count since the step began. `ExpectationCheck` keeps it up to date."""

    def __init__(self, step: Step, state: PlatformState, reading: ReadingCheck, path: Sequence[int]) -> None:
        assert step.expect
        self._step = step
        self._expected = step.expect
        self._state = state
        self._reading = reading
        self._path = path

    @property
    def concerns_goal(self) -> bool:
        """Whether the goal's count has to stay, and not only the bounds."""
        expected = self._expected
        # A count that has been kept for a stated time, against the load, is a test of a window or a policy.
        if len(self._path) == 1 and (expected.hold or self._step.duration):
            return False
        return expected.count_must_stay and bool(expected.final_replicas) and not expected.settled

    @property
    def is_leaving_for_good(self) -> bool:
        """Whether the count has just left the goal, and the load calls for one that lies that way."""
        resting = self._resting_count()
        if resting is None or self._expected.accepts(resting):
            return False
        return (resting - self._path[-2]) * (self._path[-1] - self._path[-2]) > 0

    def verdict(self, *, is_overdue: bool) -> Verdict | None:
        """Give the verdict, or None while the HPA's next readings may still decide it."""
        reading = self._reading
        if reading.demand.causes_flapping and self.concerns_goal:
            return self._verdict_on_flapping(is_overdue=is_overdue)
        resting = self._resting_count()
        by_reading = reading.calls_for
        is_informed = reading.matched and reading.is_of_present_pods
        if resting is None:
            resting = by_reading if is_overdue else self._path[-1]
        if self._accepts(resting) and (not self.concerns_goal or (is_informed and self._accepts(by_reading))):
            return Verdict(Result.PASSED)
        if not self._accepts(resting) and not self._accepts(by_reading):
            return Verdict(Result.FAILED, message=self.describe_failure(resting))
        if not is_overdue:
            return None
        if not is_informed:
            why = reading.what_is_missing() if not reading.matched else "it has no sample of all these pods"
            message = f"the count is {self._path[-1]}, and the HPA has not shown that it stays there; {why}"
            return Verdict.inconclusive("unseen", message)
        message = (
            f"the load calls for {resting} and the HPA's reading of it for {by_reading}, so it is too near the edge "
            "between them to tell which count stays: move the load away from that edge"
        )
        return Verdict.inconclusive("unexplained", message)

    def _verdict_on_flapping(self, *, is_overdue: bool) -> Verdict | None:
        """Judge a count that never rests: the goal must take in both of its ends."""
        hpa = self._reading.hpa
        if self._state.conditions.get("Active", True):
            message = "KEDA has not found its triggers inactive: see that its operator runs"
            return Verdict.inconclusive("unseen", message) if is_overdue else None
        for count in (hpa.idle_count or 0, hpa.spec.min_replicas):
            if not self._accepts(count):
                return Verdict(Result.FAILED, message=self.describe_failure(count))
        return Verdict(Result.PASSED)

    def describe_failure(self, resting: int | None = None) -> str:
        expected = self._expected
        resting = self._resting_count() if resting is None else resting
        assert resting is not None
        promise = expected.out_of_bounds(resting) or f"{expected.describe()} to stay"
        route = describe_path(self._path) if len(self._path) > 1 else f"is {self._path[-1]}"
        as_read = "other_load" in self._step.allow or self._reading.sees_all_it_can
        why = explain_load(self._state, self._reading, resting, as_read=as_read)
        return f"expected {promise}, but the count {route}, and {why}. {_OPT_OUT}"

    def _resting_count(self) -> int | None:
        """Give the count that the load leads to, or None where the HPA is meant to read other load too."""
        reading = self._reading
        if "other_load" in self._step.allow:
            return None
        return reading.calls_for if reading.sees_all_it_can else reading.demand.resting_count

    def _accepts(self, count: int) -> bool:
        expected = self._expected
        path = self._path
        if self.concerns_goal:
            return expected.accepts(count)
        is_heading_there = len(path) > 1 and (count - path[-1]) * (path[-1] - path[-2]) > 0
        return not (expected.bounds_must_stay and is_heading_there and expected.out_of_bounds(count))
