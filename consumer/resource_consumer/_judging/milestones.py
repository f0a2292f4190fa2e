"""When the HPA saw a step's load, when it decided on the expected count, and when the pods were ready."""

from .._core.events import AutoscalerRead
from .._scenario.expectation import Expectation
from .goal import Goal


class Milestones:
    def __init__(self, expected: Expectation, goal: Goal) -> None:
        self.times: dict[str, float] = {}
        self._expected = expected
        self._goal = goal

    def note_reading(self, read: AutoscalerRead) -> None:
        counts = self._expected.final_replicas
        if not counts or read.calls_for is None:
            return
        first = self._goal.path[0]
        if (first < counts.low and read.calls_for > first) or (first > counts.high and read.calls_for < first):
            self.times.setdefault("hpa_saw", read.t)
        elif len(self._goal.path) == 1:
            self.times.pop("hpa_saw", None)  # that was a stale sample, not this load

    def note_count(self, now: float) -> None:
        if not self._expected.final_replicas or len(self._goal.path) < 2:
            return
        if not self._goal.count_holds():
            self.times.pop("hpa_decided", None)
            self.times.pop("pods_ready", None)
            return
        self.times.setdefault("hpa_decided", now)
        if self._expected.ready and self._goal.pods_are_ready():
            self.times.setdefault("pods_ready", now)
