"""The words for an expectation that was not met, or of which nobody can tell."""

from .._core.events import Result
from .._core.units import format_duration
from .._scenario.steps import Step
from .explanation import explain_count
from .goal import Goal
from .milestones import Milestones
from .platform_state import PlatformState
from .reading_check import ReadingCheck
from .timing import Timing
from .verdict import Verdict
from .vpa_explanation import explain_requests


class ExpectationMessages:
    def __init__(
        self,
        step: Step,
        state: PlatformState,
        reading: ReadingCheck | None,
        goal: Goal,
        timing: Timing,
        milestones: Milestones,
    ) -> None:
        assert step.expect
        self._expected = step.expect
        self._container = step.container
        self._state = state
        self._reading = reading
        self._goal = goal
        self._timing = timing
        self._milestones = milestones

    def not_reached(self) -> str:
        within = format_duration(self._expected.within)
        return f"expected {self._expected.describe() or 'new pods'} within {within}, but {self._goal.describe_state()}"

    def reached_late(self, now: float) -> str:
        settled = ", and settled" if self._expected.settled else ""
        return f"{self.not_reached()}{settled} only after {self._timing.since_start(now)}"

    def promise_broken(self, promise: str, now: float, *, with_queue: bool) -> str:
        state = self._goal.describe_state(with_queue=with_queue)
        return f"expected {promise}, but after {self._timing.since_start(now)} {state}"

    def why(self, now: float) -> str:
        """Give the reason for a failure, to follow its message, or "" if none is known."""
        timing = self._timing
        decided = self._milestones.times.get("hpa_decided", 0.0)
        if decided > timing.due and timing.reached_at is None and not (self._reading and self._reading.flaps):
            return f": it was scaled to {self._state.desired} only after {timing.since_start(decided)}"
        why = explain_count(self._state, self._reading, self._expected, self._goal.path, now)
        why = why or explain_requests(self._state, self._expected, self._container)
        return f": {why}" if why else ""

    def timed_out(self, now: float) -> Verdict:
        return Verdict(Result.FAILED, message=f"{self.not_reached()}{self.why(now)}")

    def unseen(self, what: str) -> Verdict:
        assert self._reading
        missing = self._reading.what_is_missing()
        return Verdict.inconclusive("unseen", f"{what}, and the HPA had not read this step's load; {missing}")

    def blinded(self, what: str, seconds: float, fix: str = "see what serves its metrics") -> Verdict:
        lost = format_duration(round(seconds, 1))
        return Verdict.inconclusive("unseen", f"{what}, and the HPA could not read this load for {lost}: {fix}")

    def blind_until_it_moved(self, now: float) -> Verdict:
        what = f"it came to {self._expected.describe()} after {self._timing.since_start(now)}"
        return self.blinded(f"{what}, which may be as soon as it could", self._timing.seconds_lost(now))

    def moved_on_old_samples(self) -> Verdict:
        what = f"the count went to {self._state.desired} before the HPA had read any load of this run"
        return Verdict.inconclusive("unseen", f"{what}: begin with a step that brings the count to rest")

    def no_recommendation(self, now: float) -> Verdict:
        what = f"the VPA made no recommendation in {self._timing.since_start(now)}"
        fix = "give it longer, or see that its recommender runs and can read the pods' metrics"
        return Verdict.inconclusive("unseen", f"{what}: {fix}")

    def unwatched(self, question: str) -> Verdict:
        watches = " and ".join(self._state.broken_watches)
        message = f"the watch on {watches} was broken, so nobody can tell whether {question}: check the connection"
        return Verdict(Result.BROKEN, message=f"{message}, and run again")
