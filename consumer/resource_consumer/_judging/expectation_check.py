"""Decides one expectation from every change as it is seen, so that no brief state is missed."""

import math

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
    SetupChanged,
    WatchChanged,
)
from .._core.units import TIME_ROUNDING, format_duration
from .._scenario.steps import Step
from .explanation import ExplainedMove, explain_count
from .goal import Goal
from .platform_state import PlatformState
from .reading_check import ONE_SYNC, USUAL_LAG, ReadingCheck
from .stay_check import StayCheck
from .verdict import Verdict
from .vpa_explanation import explain_requests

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
# An HPA's windows run on while it is blind, so a hold as long as a window would always break just before its end.
_LEAST_SHARE_OF_HOLD = 0.75
_STATUS_DELAY = 1.0  # a real HPA writes its status and its event just after its move
_JUST_BEFORE = 0.001
_PASSED = Verdict(Result.PASSED)


class ExpectationCheck:
    """`state` must hear each event before this does. `reading` is None where no HPA is known, or none is concerned."""

    def __init__(
        self, step: Step, state: PlatformState, reading: ReadingCheck | None, start: float, *, load_due: float = 0.0
    ) -> None:
        """`load_due` is when the load goes out, if that is after `start`: a hold before then would show nothing."""
        assert step.expect
        self.expected = step.expect
        self.reading = reading
        self.milestones: dict[str, float] = {}
        self._state = state
        self._start, self._container = start, step.container
        self._end = start + step.duration
        self._replaces_pods = step.replaces_pods
        self._goal = Goal(step, state)
        self.path = self._goal.path
        self._stay = StayCheck(step, state, reading, self.path) if reading else None
        self._has_stayed = False
        self._load_due = load_due
        self._void: Verdict | None = None  # why nothing can be said
        self._failure: tuple[float, str] | None = None
        self._breaking_move: ExplainedMove | None = None
        self._reached_at: float | None = None
        self._blind_before = 0.0  # the HPA's blind seconds when the hold began
        self._met, self._met_at, self._was_prompted = False, math.inf, False
        self._met_by_reading = False
        self.was_cut_short = False  # the hold was over by the clock, and nearly so by the time that the HPA could see
        self._observe(start)
        self.milestones.clear()

    def __call__(self, event: Event) -> None:
        if isinstance(event, _CHANGES):
            self._pass_time(event.t)
        if self.reading:
            self.reading(event)
        if isinstance(event, WatchChanged) and event.watch in self._state.broken_watches and not self.was_cut_short:
            # A watch is found dead only later, and the count may have moved in its silence.
            self._met &= self._met_at <= self._state.broken_watches[event.watch] or self._was_prompted
        if (
            isinstance(event, ScaleChanged)
            and self.reading
            and event.t < self._met_at + ONE_SYNC
            and self._met_by_reading
        ):
            self._met &= event.desired == self.path[-1] or self._was_prompted  # or the reading that met it has moved it
        if isinstance(event, ScaleChanged) and event.by:
            self._void = self._void or (
                scaled_by_other(event, f"after {self._since(event.t)}") if self.reading else None
            )
        if isinstance(event, _CHANGES) or (isinstance(event, LoadJudged | WatchChanged) and not self._met):
            self._observe(event.t)
        if isinstance(event, AutoscalerRead) and (goal := self.expected.final_replicas) and event.calls_for is not None:
            began = self.path[0]
            if (began < goal.low and event.calls_for > began) or (began > goal.high and event.calls_for < began):
                self.milestones.setdefault("hpa_saw", event.t)
            elif len(self.path) == 1:
                self.milestones.pop("hpa_saw", None)  # that was a stale sample, not this load

    def verdict(self, now: float) -> Verdict | None:
        """What the events so far say, or None while that is open."""
        reading, patience = self.reading, self._state.reading_patience
        if self._void:
            return self._void
        if self._state.broken_watches:
            return None
        if self._failure:
            return self._verdict_on_failure(now, *self._failure)
        if self._awaits_vpa:
            why = "give it longer, or see that its recommender runs and can read the pods' metrics"
            silent = _inconclusive("unseen", f"the VPA made no recommendation in {self._since(now)}: {why}")
            return silent if _has_come(now, max(self._due, self._end)) else None
        if self._reached_at is None:
            if reading and reading.informed_at is None and _has_come(now, self._due):
                return self._unseen(self._too_late())
            if not _has_come(now, self._due + self._excused(now)):
                return None
            if self._lost(now) > self.expected.within:
                return self._blinded(self._too_late(), self._lost(now), "see what serves its metrics")
            if self._lacks_only_a_sample():
                return _inconclusive("unseen", f"{self._too_late()}, which the HPA had not yet read: raise `within`")
            return Verdict(Result.FAILED, message=f"{self._too_late()}{self._why(now)}")
        self._pass_time(now)
        if self._met:
            return self._verdict_on_staying(now)
        if self._goal.awaits_new_pods:
            return (
                Verdict(Result.FAILED, message=f"{self._too_late()}{self._why(now)}")
                if _has_come(now, self._due)
                else None
            )
        waited = reading and _has_come(now, self._last_due + patience)
        return self._unseen(f"the count {self._goal.route()}") if waited else None

    def _verdict_on_failure(self, now: float, failed_at: float, message: str) -> Verdict | None:
        if self.reading and self.reading.informed_at is None:
            return self._unseen(message) if _has_come(now, failed_at + self._state.reading_patience) else None
        if not self._breaking_move:
            return Verdict(Result.FAILED, message=message)
        if not (self._breaking_move.has_decision or _has_come(now, failed_at + _STATUS_DELAY)):
            return None
        return Verdict(Result.FAILED, message=f"{message}: {self._breaking_move.describe()}")

    def _verdict_on_staying(self, now: float) -> Verdict | None:
        if not self._stay or self._has_stayed:
            return _PASSED
        if not _has_come(now, self._end):
            return None
        verdict = self._stay.verdict(is_overdue=_has_come(now, self._stay_due))
        self._has_stayed = verdict == _PASSED
        if verdict and verdict.result is Result.FAILED:
            self._failure = now, verdict.message
        return verdict

    @property
    def _stay_due(self) -> float:
        return max(self._met_at, self._end) + self._state.reading_patience

    @property
    def reached_at(self) -> float | None:
        return self._reached_at

    @property
    def was_prompted(self) -> bool:
        """Whether it was met by a move that the load called for, and need not stay."""
        return self._was_prompted and not self.expected.count_must_stay

    def next_deadline(self, now: float) -> float:
        """When time alone may change the verdict."""
        patience, times = self._state.reading_patience, [self._due, self._due + self._excused(now)]
        if self._failure:
            times = [self._failure[0] + patience, self._failure[0] + _STATUS_DELAY]
        elif self._reached_at is not None:
            hold_end = self._hold_began + self.expected.hold
            times = [hold_end + self._blind_in_hold(now), self._last_due + patience, self._end, self._due]
            times += [self._stay_due, self._startup_read_at]
        times += self.backlog_deadlines
        return min((time for time in times if time > now + TIME_ROUNDING), default=math.inf)

    @property
    def backlog_deadlines(self) -> list[float]:
        """Give the times at which the backlog decides the verdict, so that the queue must be read then."""
        if not self.awaits_backlog:
            return []
        too_soon = self._start + self.expected.not_before - _JUST_BEFORE
        return [too_soon, self._due] if self.expected.not_before else [self._due]

    @property
    def is_only_watching(self) -> bool:
        """Whether the load itself has no more to show, so that only a change or `watches_until` can now decide."""
        if not self.reading:
            return not (self._failure or self._void)
        informed = self.reading.informed
        if self.awaits_backlog:
            return informed
        at_rest = (
            self._reached_at is not None and not self.expected.settled and (self._met or not self.expected.has_goal)
        )
        return informed and at_rest and not (self._failure or self._void)

    @property
    def awaits_backlog(self) -> bool:
        return self._reached_at is None and not (self._goal.backlog_holds or self._failure or self._void)

    @property
    def watches_until(self) -> float:
        waits = self._reached_at is None or self._goal.awaits_new_pods
        if self.awaits_backlog and self._state.queue:
            return min((time for time in self.backlog_deadlines if time > self._state.queue.t), default=self._due)
        return self._due if waits and not self._met else math.inf

    @property
    def _awaits_vpa(self) -> bool:
        return self.expected.concerns_vpa and self._state.awaits_recommendation

    @property
    def _due(self) -> float:
        return self._start + self.expected.within

    @property
    def _hold_began(self) -> float:
        seen = self._state.first_recommended_at if self.expected.concerns_vpa else 0.0
        return max(self._reached_at or 0.0, max(self._load_due, seen) if self.expected.hold else 0.0)

    @property
    def _last_due(self) -> float:
        """When all that it has to last for is over."""
        return max(self._hold_began + self.expected.hold, self._end, self._startup_read_at, self._outgrown_until)

    @property
    def _outgrown_until(self) -> float:
        """Pods that fall behind a queue will be read as too few. Their count stays only if it lasts all of `within`."""
        expected, queue, count = self.expected, self._state.queue, self._state.desired
        has_length = expected.hold or self._end > self._start
        must_stay = expected.settled or (expected.count_must_stay and expected.final_replicas and not has_length)
        if not (queue and self.reading and must_stay and expected.ready) or queue.keeps_up:
            return -math.inf
        is_at_rest = count >= self.reading.hpa.spec.max_replicas or not (count or queue.backlog)
        return -math.inf if is_at_rest else self._due

    @property
    def _startup_read_at(self) -> float:
        """When the HPA has had one whole sample of the start-up of the pods that this step brought."""
        if not (self.reading and self._replaces_pods):
            return -math.inf
        return self.reading.other_usage.startup_ends + self._state.shares.reach / 2

    def _blind_in_hold(self, now: float) -> float:
        if not (self.reading and self.expected.hold):
            return 0.0
        return max(0.0, min(self.reading.seconds_blind(now) - self._blind_before, now - self._hold_began))

    def _lost(self, now: float) -> float:
        """The seconds in which the HPA could not have acted."""
        reading = self.reading
        if not reading:
            return 0.0
        return max(reading.seconds_unreadable(now), reading.seconds_blind(now) - USUAL_LAG, reading.seconds_filling)

    def _excused(self, now: float) -> float:
        return min(self._lost(now), self.expected.within)

    def _has_held(self, now: float, share: float = 1.0) -> bool:
        held, hold = now - self._hold_began, self.expected.hold
        return _has_come(held, hold) and _has_come(held - self._blind_in_hold(now), share * hold)

    def _pass_time(self, now: float) -> None:
        """It is met once it has held for long enough, with the HPA in the know."""
        if self._met or self._failure or self._reached_at is None or self._state.broken_watches:
            return
        if self._goal.awaits_new_pods or self._awaits_vpa or (self.reading and self._state.awaits_operator):
            return
        if not _has_come(now, max(self._startup_read_at, self._outgrown_until)):
            return
        reading, hold = self.reading, self.expected.hold
        # A load that moves is read in full only when it has come to rest, so that waits for the step's end.
        self._was_prompted = not hold and (not reading or reading.prompted)
        convinced = not reading or self._was_prompted or reading.pressed or reading.matched
        if reading and self.expected.backlog is not None and not self.expected.has_goal_for_pods:
            convinced = reading.informed  # a backlog has no level to be read in full
        if self.expected.settled and reading:
            convinced = reading.matched and self._goal_holds()
        lasts_the_step = self.expected.settled or not self.expected.has_goal
        self._met = self._has_held(now) and convinced and (not lasts_the_step or _has_come(now, self._end))
        self._met_at, self._met_by_reading = now, bool(reading and reading.read_at > now - ONE_SYNC and not hold)

    def _observe(self, now: float) -> None:
        if self._failure or self._void or self.was_cut_short:
            return
        expected, state = self.expected, self._state
        moved = self.path[-1:] != [state.desired]
        # A count that was kept for all of its `hold` has done what was asked.
        may_leave = self._has_stayed or (len(self.path) == 1 and bool(expected.hold))
        self.path += [state.desired] * moved
        self._note_milestones(now)
        if broken := self._broken_promise(now):
            self._break(now, broken, moved=moved and len(self.path) > 1)
        elif moved and self._reached_at is None and self._goal.count_holds() and not self._was_seen_to_wait(now):
            what = f"it came to {expected.describe()} after {self._since(now)}, which may be as soon as it could"
            self._void = self._blinded(what, self._lost(now), "see what serves its metrics")
        elif not self._goal_holds():
            self._leave_goal(now, moved=moved, may_leave=may_leave)
        elif self._reached_at is None and self._goal.pods_are_ready():
            self._reach(now)
        self._pass_time(now)

    def _leave_goal(self, now: float, *, moved: bool, may_leave: bool) -> None:
        stay = self._stay
        self._has_stayed |= self._met and may_leave
        must_stay = stay and stay.concerns_goal and not self._has_stayed and moved
        if stay and must_stay and self._reached_at is not None:
            self._met = False
            if _has_come(now, self._end) and stay.is_leaving_for_good:
                self._failure = now, stay.describe_failure()
        if not self._met:
            self._reached_at = None

    def _note_milestones(self, now: float) -> None:
        if self._reached_at is not None or not self.expected.final_replicas or len(self.path) < 2:
            return
        if not self._goal.count_holds():
            self.milestones.pop("hpa_decided", None)
            self.milestones.pop("pods_ready", None)
            return
        self.milestones.setdefault("hpa_decided", now)
        if self.expected.ready and self._goal.pods_are_ready():
            self.milestones.setdefault("pods_ready", now)

    def _lacks_only_a_sample(self) -> bool:
        right = self.reading and self.reading.load_calls_for == self._state.desired
        return bool(self.expected.settled and right and self._goal.count_holds() and self._goal.pods_are_ready())

    def _was_seen_to_wait(self, now: float) -> bool:
        """`not_before` says nothing of an HPA that was blind until the moment at which it moved."""
        wait, reading = self.expected.not_before, self.reading
        return not (wait and reading) or reading.last_able_to_move(now) >= self._start + _LEAST_SHARE_OF_HOLD * wait

    def _reach(self, now: float) -> None:
        last_word = min(self._state.broken_watches.values(), default=now)
        early = last_word < self._start + self.expected.not_before - TIME_ROUNDING and self.expected.not_before
        if now <= self._due + TIME_ROUNDING and not early:
            self._reached_at, self._blind_before = now, self.reading.seconds_blind(now) if self.reading else 0.0
        elif early or last_word <= self._due:
            self._void = self._unwatched(f"it came to {self.expected.describe()} in time")
        elif self.reading and now <= self._due + (blind := self._excused(now)):
            self._void = self._blinded(self._late(now), blind, "raise `within`, or see what serves its metrics")
        else:
            self._failure = now, self._late(now)

    def _break(self, now: float, promise: str, *, moved: bool) -> None:
        held = self._reached_at is not None and self.expected.hold and _has_come(now, self._end)
        held = held and not self._goal.awaits_new_pods and _has_come(now, self._startup_read_at)
        # A count that came in this step and is gone again has not stayed, however nearly its hold was over.
        held = held and not (self.expected.count_must_stay and len(self.path) > 2)
        if held and self._has_held(now, 0) and self._state.broken_watches:
            self._void = self._unwatched("the count left before the hold was over")
        elif held and self._blind_in_hold(now) and self._has_held(now, _LEAST_SHARE_OF_HOLD):
            self._met = self._has_stayed = self.was_cut_short = True
        elif moved and self.reading and self.reading.moved_on_the_past:
            what = f"the count went to {self._state.desired} before the HPA had read any load of this run"
            self._void = _inconclusive("unseen", f"{what}: begin with a step that brings the count to rest")
        else:
            message = (
                f"expected {promise}, but after {self._since(now)} {self._goal.describe_state(with_queue=not moved)}"
            )
            if moved and self.reading and self._state.moves.latest:
                self._breaking_move = ExplainedMove(self._state.moves.latest, self._state, self.reading)
            else:
                message += self._why(now)
            self._failure = now, message

    def _broken_promise(self, now: float) -> str | None:
        expected = self.expected
        if bound := expected.out_of_bounds(self._state.desired):
            return bound
        if expected.path and tuple(self.path) != expected.path[: len(self.path)]:
            return f"the path {list(expected.path)}, counting from where the step begins"
        there = self._goal.count_holds() if expected.final_replicas else self._goal_holds()
        if there and now < self._start + expected.not_before - TIME_ROUNDING:
            return f"{expected.describe()} not before {format_duration(expected.not_before)}"
        if self._reached_at is not None and expected.hold and not self._met and not self._goal.count_holds():
            return f"{expected.describe()} to hold for {format_duration(expected.hold)}"
        must_stay = expected.count_must_stay and now < self._end + TIME_ROUNDING
        if self._reached_at is not None and must_stay and not self._goal.backlog_holds:
            return f"{expected.describe()} to stay until the step's end"
        return None

    def _goal_holds(self) -> bool:
        reading, settled = self.reading, not self.expected.settled
        if reading and not settled:
            # Once it has settled, a noisy sample does not unsettle it. A load that calls for another count does.
            stays = self._reached_at is not None and reading.load_calls_for == self._state.desired
            settled = stays or reading.is_settled
        return self._goal.count_holds() and settled

    def _since(self, now: float) -> str:
        return format_duration(round(now - self._start, 1))

    def _too_late(self) -> str:
        within = format_duration(self.expected.within)
        return f"expected {self.expected.describe() or 'new pods'} within {within}, but {self._goal.describe_state()}"

    def _late(self, now: float) -> str:
        return f"{self._too_late()}{', and settled' * self.expected.settled} only after {self._since(now)}"

    def _why(self, now: float) -> str:
        decided = self.milestones.get("hpa_decided", 0.0)
        if decided > self._due and self._reached_at is None and not (self.reading and self.reading.flaps):
            return f": it was scaled to {self._state.desired} only after {self._since(decided)}"
        why = explain_count(self._state, self.reading, self.expected, self.path, now)
        why = why or explain_requests(self._state, self.expected, self._container)
        return f": {why}" if why else ""

    def _unseen(self, what: str) -> Verdict:
        assert self.reading
        return _inconclusive(
            "unseen", f"{what}, and the HPA had not read this step's load; {self.reading.what_is_missing()}"
        )

    def _blinded(self, what: str, seconds: float, fix: str) -> Verdict:
        lost = format_duration(round(seconds, 1))
        return _inconclusive("unseen", f"{what}, and the HPA could not read this load for {lost}: {fix}")

    def _unwatched(self, question: str) -> Verdict:
        watches = " and ".join(self._state.broken_watches)
        message = f"the watch on {watches} was broken, so nobody can tell whether {question}: check the connection"
        return Verdict(Result.BROKEN, message=f"{message}, and run again")


def _has_come(now: float, time: float) -> bool:
    return now >= time - 1000 * TIME_ROUNDING


def scaled_by_other(event: ScaleChanged, when: str) -> Verdict:
    what = f"{event.by} scaled the workload to {event.desired} {when}"
    return _inconclusive("scaled_by_other", f"{what}, so the count is not the HPA's: leave it to the HPA")


def setup_changed(event: SetupChanged) -> Verdict:
    writer = f", by {event.by}" if event.by else ""
    what = f"{event.subject} {event.change} at {format_duration(round(event.t, 1))}{writer}"
    return _inconclusive("setup_changed", f"what is under test changed: {what}. Leave it as it is, and run again")


def controller_stopped() -> Verdict:
    why = "kube-controller-manager has stopped renewing its lease, so the HPA's status is stale"
    return _inconclusive("unseen", f"{why}: see that it runs, and run again")


def _inconclusive(cause: str, message: str) -> Verdict:
    return Verdict(Result.INCONCLUSIVE, cause, message)
