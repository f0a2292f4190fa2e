"""When each part of an expectation falls due. Time in which the HPA could not see does not count against it."""

import math

from .._core.units import TIME_ROUNDING, format_duration
from .._scenario.steps import Step
from .platform_state import PlatformState
from .reading_check import USUAL_LAG, ReadingCheck

# An HPA's windows run on while it is blind, so a hold as long as a window would always break just before its end.
LEAST_SHARE_OF_HOLD = 0.75


class Timing:
    """`reached_at` is when the goal was reached, and None while it is not."""

    def __init__(
        self, step: Step, state: PlatformState, reading: ReadingCheck | None, start: float, load_due: float
    ) -> None:
        """`load_due` is when the load goes out, if that is after `start`: a hold before then would show nothing."""
        assert step.expect
        self.start = start
        self.end = start + step.duration
        self.earliest = start + step.expect.not_before
        self.due = start + step.expect.within
        self.reached_at: float | None = None
        self._expected = step.expect
        self._replaces_pods = step.replaces_pods
        self._state = state
        self._reading = reading
        self._load_due = load_due
        self._blind_before_hold = 0.0

    def reach(self, now: float) -> None:
        """Note that the goal has been reached, which begins any hold."""
        self.reached_at = now
        self._blind_before_hold = self._reading.seconds_blind(now) if self._reading else 0.0

    def since_start(self, now: float) -> str:
        return format_duration(round(now - self.start, 1))

    def seconds_lost(self, now: float) -> float:
        """Give the seconds in which the HPA could not have acted."""
        reading = self._reading
        if not reading:
            return 0.0
        return max(reading.seconds_unreadable(now), reading.seconds_blind(now) - USUAL_LAG, reading.seconds_filling)

    def seconds_excused(self, now: float) -> float:
        """Give the seconds by which the goal may come after `due`."""
        return min(self.seconds_lost(now), self._expected.within)

    def was_seen_to_wait(self, now: float) -> bool:
        """Say whether `not_before` was put to the test. It was not if the HPA was blind until it moved."""
        wait = self._expected.not_before
        if not (wait and self._reading):
            return True
        return self._reading.last_able_to_move(now) >= self.start + LEAST_SHARE_OF_HOLD * wait

    @property
    def hold_end(self) -> float:
        return self._hold_began + self._expected.hold

    @property
    def _hold_began(self) -> float:
        reached_at = self.reached_at or 0.0
        if not self._expected.hold:
            return max(reached_at, 0.0)
        seen_by_vpa = self._state.first_recommended_at if self._expected.concerns_vpa else 0.0
        return max(reached_at, self._load_due, seen_by_vpa)

    def seconds_blind_in_hold(self, now: float) -> float:
        if not (self._reading and self._expected.hold):
            return 0.0
        blind = self._reading.seconds_blind(now) - self._blind_before_hold
        return max(0.0, min(blind, now - self._hold_began))

    def has_held(self, now: float, share_seen: float = 1.0) -> bool:
        """Say whether the hold is over by the clock, and the HPA could see for at least that share of it."""
        held = now - self._hold_began
        hold = self._expected.hold
        return has_come(held, hold) and has_come(held - self.seconds_blind_in_hold(now), share_seen * hold)

    @property
    def last_due(self) -> float:
        """Give the end of all that the goal has to last for."""
        return max(self.hold_end, self.end, self.startup_read_at, self.outgrown_until)

    @property
    def outgrown_until(self) -> float:
        """Give until when a count must last whose pods fall behind a queue, and so will be read as too few."""
        expected = self._expected
        queue = self._state.queue
        count = self._state.desired
        has_length = expected.hold or self.end > self.start
        must_stay = expected.settled or (expected.count_must_stay and expected.final_replicas and not has_length)
        if not (queue and self._reading and must_stay and expected.ready) or queue.keeps_up:
            return -math.inf
        is_at_rest = count >= self._reading.hpa.spec.max_replicas or not (count or queue.backlog)
        return -math.inf if is_at_rest else self.due

    @property
    def startup_read_at(self) -> float:
        """Give the time by which the HPA has had one whole sample of the start-up of this step's new pods."""
        if not (self._reading and self._replaces_pods):
            return -math.inf
        return self._reading.demand.other_usage.startup_ends + self._state.shares.reach / 2


def has_come(now: float, time: float) -> bool:
    return now >= time - 1000 * TIME_ROUNDING
