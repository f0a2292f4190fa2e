"""Decides one expectation from every change as it is seen, so that no brief state is missed."""

import math
from typing import NamedTuple

from .._core.events import (
    AutoscalerRead,
    ConditionChanged,
    Event,
    LoadJudged,
    QueueRead,
    RecommendationChanged,
    ReplacementChanged,
    ReplicaChanged,
    RequestsChanged,
    Result,
    ScaleChanged,
    WatchChanged,
)
from .._core.units import TIME_ROUNDING, format_duration
from .._scenario.steps import Step
from .expectation_messages import ExpectationMessages
from .explanation import ExplainedMove
from .goal import Goal
from .interference import scaled_by_other
from .milestones import Milestones
from .platform_state import PlatformState
from .reading_check import ONE_SYNC, ReadingCheck
from .stay_check import StayCheck
from .timing import LEAST_SHARE_OF_HOLD, Timing, has_come
from .verdict import Verdict

_CHANGES = (
    ScaleChanged,
    RequestsChanged,
    RecommendationChanged,
    ReplicaChanged,
    ConditionChanged,
    AutoscalerRead,
    ReplacementChanged,
    QueueRead,
)
_STATUS_DELAY = 1.0  # a real HPA writes its status and its event just after its move
_JUST_BEFORE = 0.001
_PASSED = Verdict(Result.PASSED)


class _Failure(NamedTuple):
    t: float
    message: str


class ExpectationCheck:
    """A goal is first reached, and then met, once it has held for long enough with the HPA reading the load.

    `state` must hear each event before this does. `reading` is None where no HPA is known, or none is concerned.
    """

    def __init__(
        self, step: Step, state: PlatformState, reading: ReadingCheck | None, start: float, *, load_due: float = 0.0
    ) -> None:
        assert step.expect
        self.expected = step.expect
        self.reading = reading
        self.timing = Timing(step, state, reading, start, load_due)
        self._state = state
        self._goal = Goal(step, state)
        self.path = self._goal.path
        self.milestones = Milestones(step.expect, self._goal)
        self._messages = ExpectationMessages(step, state, reading, self._goal, self.timing, self.milestones)
        self._stay = StayCheck(step, state, reading, self.path) if reading else None
        self._has_stayed = False
        self._void: Verdict | None = None  # why nothing can be said
        self._failure: _Failure | None = None
        self._breaking_move: ExplainedMove | None = None
        self._met = False
        self._met_at = math.inf
        self._met_by_move = False
        self._met_by_reading = False
        self.was_cut_short = False  # the hold was over by the clock, and nearly so by the time that the HPA could see
        self._observe(start)

    def __call__(self, event: Event) -> None:
        if isinstance(event, _CHANGES):
            self._pass_time(event.t)
        if self.reading:
            self.reading(event)
        if not self._met_by_move and self._casts_doubt_on_meeting(event):
            self._met = False
        if isinstance(event, ScaleChanged) and event.by and self.reading and not self._void:
            self._void = scaled_by_other(event, f"after {self.timing.since_start(event.t)}")
        if isinstance(event, _CHANGES) or (isinstance(event, LoadJudged | WatchChanged) and not self._met):
            self._observe(event.t)
        if isinstance(event, AutoscalerRead):
            self.milestones.note_reading(event)

    def _casts_doubt_on_meeting(self, event: Event) -> bool:
        if isinstance(event, WatchChanged) and event.watch in self._state.broken_watches and not self.was_cut_short:
            # A watch is found dead only later, and the count may have moved in its silence.
            return self._met_at > self._state.broken_watches[event.watch]
        if isinstance(event, ScaleChanged) and self._met_by_reading:
            # The very reading that met the goal may have moved the count.
            return event.t < self._met_at + ONE_SYNC and event.desired != self.path[-1]
        return False

    def verdict(self, now: float) -> Verdict | None:
        """Give what the events so far say, or None while that is open."""
        timing = self.timing
        if self._void:
            return self._void
        if self._state.broken_watches:
            return None
        if self._failure:
            return self._verdict_on_failure(now, self._failure)
        if self._awaits_vpa:
            return self._messages.no_recommendation(now) if has_come(now, max(timing.due, timing.end)) else None
        if timing.reached_at is None:
            return self._verdict_on_reaching(now)
        self._pass_time(now)
        if self._met:
            return self._verdict_on_staying(now)
        if self._goal.awaits_new_pods:
            return self._messages.timed_out(now) if has_come(now, timing.due) else None
        if self.reading and has_come(now, timing.last_due + self._state.reading_patience):
            return self._messages.unseen(f"the count {self._goal.route()}")
        return None

    def _verdict_on_failure(self, now: float, failure: _Failure) -> Verdict | None:
        if self.reading and self.reading.informed_at is None:
            has_waited = has_come(now, failure.t + self._state.reading_patience)
            return self._messages.unseen(failure.message) if has_waited else None
        if not self._breaking_move:
            return Verdict(Result.FAILED, message=failure.message)
        if not (self._breaking_move.has_decision or has_come(now, failure.t + _STATUS_DELAY)):
            return None
        return Verdict(Result.FAILED, message=f"{failure.message}: {self._breaking_move.describe()}")

    def _verdict_on_reaching(self, now: float) -> Verdict | None:
        timing = self.timing
        messages = self._messages
        if self.reading and self.reading.informed_at is None and has_come(now, timing.due):
            return messages.unseen(messages.not_reached())
        if not has_come(now, timing.due + timing.seconds_excused(now)):
            return None
        if timing.seconds_lost(now) > self.expected.within:
            return messages.blinded(messages.not_reached(), timing.seconds_lost(now))
        if self._lacks_only_a_sample():
            message = f"{messages.not_reached()}, which the HPA had not yet read: raise `within`"
            return Verdict.inconclusive("unseen", message)
        return messages.timed_out(now)

    def _lacks_only_a_sample(self) -> bool:
        is_right = self.reading and self.reading.demand.calls_for == self._state.desired
        return bool(self.expected.settled and is_right and self._goal.count_holds() and self._goal.pods_are_ready())

    def _verdict_on_staying(self, now: float) -> Verdict | None:
        if not self._stay or self._has_stayed:
            return _PASSED
        if not has_come(now, self.timing.end):
            return None
        verdict = self._stay.verdict(is_overdue=has_come(now, self._stay_due))
        self._has_stayed = verdict == _PASSED
        if verdict and verdict.result is Result.FAILED:
            self._failure = _Failure(now, verdict.message)
        return verdict

    @property
    def _stay_due(self) -> float:
        return max(self._met_at, self.timing.end) + self._state.reading_patience

    @property
    def is_met_by_move(self) -> bool:
        """Whether the goal was met by a move that the load called for, and need not stay."""
        return self._met_by_move and not self.expected.count_must_stay

    @property
    def suits_the_load(self) -> bool:
        """Whether the load calls for a count that is expected. Where no HPA is known, nothing says otherwise."""
        return not self.reading or self.expected.accepts(self.reading.demand.calls_for)

    def next_deadline(self, now: float) -> float:
        """Give the next time at which the verdict may change without an event."""
        timing = self.timing
        patience = self._state.reading_patience
        if self._failure:
            times = [self._failure.t + patience, self._failure.t + _STATUS_DELAY]
        elif timing.reached_at is None:
            times = [timing.due, timing.due + timing.seconds_excused(now)]
        else:
            times = [timing.hold_end + timing.seconds_blind_in_hold(now), timing.last_due + patience]
            times += [timing.end, timing.due, self._stay_due, timing.startup_read_at]
        times += self.backlog_deadlines
        return min((time for time in times if time > now + TIME_ROUNDING), default=math.inf)

    @property
    def backlog_deadlines(self) -> list[float]:
        """Give the times at which the backlog decides the verdict, so that the queue must be read then."""
        if not self.awaits_backlog:
            return []
        if self.expected.not_before:
            return [self.timing.earliest - _JUST_BEFORE, self.timing.due]
        return [self.timing.due]

    @property
    def is_only_watching(self) -> bool:
        """Whether the load itself has no more to show, so that only a change or `watches_until` can now decide."""
        is_open = not (self._failure or self._void)
        if not self.reading:
            return is_open
        if self.awaits_backlog:
            return self.reading.informed
        if self.timing.reached_at is None or self.expected.settled:
            return False
        return is_open and self.reading.informed and (self._met or not self.expected.has_goal)

    @property
    def awaits_backlog(self) -> bool:
        return self.timing.reached_at is None and not (self._goal.backlog_holds or self._failure or self._void)

    @property
    def watches_until(self) -> float:
        due = self.timing.due
        if self.awaits_backlog and self._state.queue:
            return min((time for time in self.backlog_deadlines if time > self._state.queue.t), default=due)
        waits = self.timing.reached_at is None or self._goal.awaits_new_pods
        return due if waits and not self._met else math.inf

    @property
    def _awaits_vpa(self) -> bool:
        return self.expected.concerns_vpa and self._state.awaits_recommendation

    def _pass_time(self, now: float) -> None:
        """Mark a goal that has been reached as met, if it has now held for long enough."""
        timing = self.timing
        expected = self.expected
        reading = self.reading
        if self._met or self._failure or timing.reached_at is None or self._state.broken_watches:
            return
        if self._goal.awaits_new_pods or self._awaits_vpa or (reading and self._state.awaits_operator):
            return
        if not has_come(now, max(timing.startup_read_at, timing.outgrown_until)):
            return
        self._met_by_move = not expected.hold and (not reading or reading.moved_with_the_load)
        has_read_enough = not reading or self._has_read_enough(reading)
        # A load that moves is read in full only when it has come to rest, so that waits for the step's end.
        lasts_the_step = expected.settled or not expected.has_goal
        self._met = timing.has_held(now) and has_read_enough and (not lasts_the_step or has_come(now, timing.end))
        self._met_at = now
        self._met_by_reading = bool(reading and reading.read_at > now - ONE_SYNC and not expected.hold)

    def _has_read_enough(self, reading: ReadingCheck) -> bool:
        if self.expected.settled:
            return reading.matched and self._goal_holds()
        if self.expected.backlog is not None and not self.expected.has_goal_for_pods:
            return reading.informed  # a backlog has no level to be read in full
        return self._met_by_move or reading.calls_for_move or reading.matched

    def _observe(self, now: float) -> None:
        if self._failure or self._void or self.was_cut_short:
            return
        # A count that was kept for all of its `hold` has done what was asked.
        may_leave = self._has_stayed or (len(self.path) == 1 and bool(self.expected.hold))
        moved = not self.path or self.path[-1] != self._state.desired
        if moved:
            self.path.append(self._state.desired)
        is_reached = self.timing.reached_at is not None
        if not is_reached:
            self.milestones.note_count(now)
        if promise := self._broken_promise(now):
            self._break(now, promise, moved=moved and len(self.path) > 1)
        elif moved and not is_reached and self._goal.count_holds() and not self.timing.was_seen_to_wait(now):
            self._void = self._messages.blind_until_it_moved(now)
        elif not self._goal_holds():
            self._leave_goal(now, moved=moved, may_leave=may_leave)
        elif not is_reached and self._goal.pods_are_ready():
            self._reach(now)
        self._pass_time(now)

    def _leave_goal(self, now: float, *, moved: bool, may_leave: bool) -> None:
        stay = self._stay
        if self._met and may_leave:
            self._has_stayed = True
        if stay and stay.concerns_goal and moved and not self._has_stayed and self.timing.reached_at is not None:
            self._met = False
            if has_come(now, self.timing.end) and stay.is_leaving_for_good:
                self._failure = _Failure(now, stay.describe_failure())
        if not self._met:
            self.timing.reached_at = None

    def _reach(self, now: float) -> None:
        timing = self.timing
        messages = self._messages
        last_heard = min(self._state.broken_watches.values(), default=now)
        may_be_early = self.expected.not_before and last_heard < timing.earliest - TIME_ROUNDING
        if now <= timing.due + TIME_ROUNDING and not may_be_early:
            timing.reach(now)
        elif may_be_early or last_heard <= timing.due:
            self._void = messages.unwatched(f"it came to {self.expected.describe()} in time")
        elif self.reading and now <= timing.due + timing.seconds_excused(now):
            fix = "raise `within`, or see what serves its metrics"
            self._void = messages.blinded(messages.reached_late(now), timing.seconds_excused(now), fix)
        else:
            self._failure = _Failure(now, messages.reached_late(now))

    def _break(self, now: float, promise: str, *, moved: bool) -> None:
        timing = self.timing
        lacks_only_the_hold = self._lacks_only_the_hold(now)
        if lacks_only_the_hold and timing.has_held(now, share_seen=0) and self._state.broken_watches:
            self._void = self._messages.unwatched("the count left before the hold was over")
        elif lacks_only_the_hold and timing.seconds_blind_in_hold(now) and timing.has_held(now, LEAST_SHARE_OF_HOLD):
            self._met = self._has_stayed = self.was_cut_short = True
        elif moved and self.reading and self.reading.moved_on_old_samples:
            self._void = self._messages.moved_on_old_samples()
        else:
            message = self._messages.promise_broken(promise, now, with_queue=not moved)
            if moved and self.reading and self._state.moves.latest:
                self._breaking_move = ExplainedMove(self._state.moves.latest, self._state, self.reading)
            else:
                message += self._messages.why(now)
            self._failure = _Failure(now, message)

    def _lacks_only_the_hold(self, now: float) -> bool:
        timing = self.timing
        if timing.reached_at is None or not self.expected.hold or self._goal.awaits_new_pods:
            return False
        # A count that came in this step and is gone again has not stayed, however nearly its hold was over.
        if self.expected.count_must_stay and len(self.path) > 2:
            return False
        return has_come(now, timing.end) and has_come(now, timing.startup_read_at)

    def _broken_promise(self, now: float) -> str | None:
        expected = self.expected
        if bound := expected.out_of_bounds(self._state.desired):
            return bound
        if expected.path and tuple(self.path) != expected.path[: len(self.path)]:
            return f"the path {list(expected.path)}, counting from where the step begins"
        is_there = self._goal.count_holds() if expected.final_replicas else self._goal_holds()
        if is_there and now < self.timing.earliest - TIME_ROUNDING:
            return f"{expected.describe()} not before {format_duration(expected.not_before)}"
        if self.timing.reached_at is None:
            return None
        if expected.hold and not self._met and not self._goal.count_holds():
            return f"{expected.describe()} to hold for {format_duration(expected.hold)}"
        if expected.count_must_stay and now < self.timing.end + TIME_ROUNDING and not self._goal.backlog_holds:
            return f"{expected.describe()} to stay until the step's end"
        return None

    def _goal_holds(self) -> bool:
        if not self._goal.count_holds():
            return False
        if not self.expected.settled:
            return True
        if not self.reading:
            return False
        # Once the count has settled, a noisy sample does not unsettle it. A load that calls for another count does.
        stays = self.timing.reached_at is not None and self.reading.demand.calls_for == self._state.desired
        return stays or self.reading.is_settled
