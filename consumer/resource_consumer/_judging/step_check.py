"""A stretch of load with what is expected of it: when it is over, and its verdict."""

import math
from collections.abc import Iterator
from dataclasses import replace

from .._core.events import CONTROLLER_RUNNING, Event, Result, ScaleChanged, SetupChanged
from .._core.load import Load
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING, counted, format_duration
from .._scenario.expectation import DEFAULT_WITHIN
from .._scenario.steps import Step
from .._workload.queue.keeper import QueueKeeper
from .deaths import Deaths
from .delivery.account import DeliveryAccount
from .delivery.balance import figures
from .expectation_check import ExpectationCheck, controller_stopped, scaled_by_other, setup_changed
from .explanation import details, explain_move_against_the_load
from .platform_state import PlatformState
from .reading_check import ReadingCheck
from .reconciliation import Reconciliation
from .verdict import Verdict
from .vpa_explanation import doubt_requests, lowered_limit

_CONFIRMATION_PATIENCE = 150.0
_UNREADABLE = Verdict(Result.BROKEN, message="the count cannot be read: check the connection, and run again")
_TOLD_TOO_LATE = Verdict(
    Result.BROKEN,
    message="the count changed while a watch was broken, perhaps within this step: check the connection, and run again",
)
_MISDIRECTED = "the replicas changed while a watch was broken, so it went to the former ones"


class StepCheck:
    """A listener. `state` must hear each event before this does."""

    def __init__(
        self,
        step: Step,
        load: Load,
        start: float,
        first_round: int,
        state: PlatformState,
        settings: Settings,
        *,
        load_due: float = 0.0,
        is_test: bool = True,
    ) -> None:
        """`load` is the step's first. Unless the run `is_test`, it only makes load, and its autoscaler may change."""
        self.start = start
        self.end: float | None = None
        self.delivery = DeliveryAccount(settings, first_round, step.allow, per_replica=step.per_replica)
        # New requests may take new pods. Each can miss two intervals as it goes.
        self.delivery.replacements = 2 * state.desired if step.expect and step.expect.requests else 0
        self.expectation: ExpectationCheck | None = None
        self._step = step
        self._state = state
        # Replicas that have just become ready get their share on the next tick, and report on it on the one after.
        self._grace = 3 * settings.period + 10
        self._decided: tuple[float, Verdict] | None = None
        self._unwatched_since = math.inf
        self._counts_when_misdirected: int | None = None
        self._is_test = is_test
        self._void: Verdict | None = None
        self._deaths = Deaths(state, allows_oom="oom" in step.allow)
        self._reconciliation: Reconciliation | None = None
        self._doubted_since = math.inf
        self._dropped_before = self._dropped = state.queue.dropped if state.queue else 0
        if expected := step.expect:
            hpa = state.autoscaler() if expected.rests_on_hpa else None
            reading = ReadingCheck(hpa, state, self.delivery, settings, load, start) if hpa else None
            self.expectation = ExpectationCheck(step, state, reading, start, load_due=load_due)
            if reading:
                self._reconciliation = Reconciliation(reading, state, allows_other_load="other_load" in step.allow)

    def __call__(self, event: Event) -> None:
        self.delivery(event)
        if self.end is None:
            self._deaths(event)
        if self.expectation and self.end is None:
            self.expectation(event)
        if self._reconciliation and self.end is None:
            self._reconciliation(event)
        # A change that the step's fresh read brings to light may have come before its end.
        if isinstance(event, SetupChanged) and self._is_test and (self.end is None or self.wants_confirmation):
            self._void = self._void or setup_changed(event)
        told_late = isinstance(event, ScaleChanged) and self._state.broken_watches
        if told_late and self.end is not None and self.wants_confirmation:
            self._decided = self.end, _TOLD_TOO_LATE
        if told_late and self.end is None and self._counts_when_misdirected is None:
            self._counts_when_misdirected = len(self.expectation.path) if self.expectation else 0

    def outcome(self, now: float) -> Verdict | None:
        """What the expectation has come to, if anything. It still wants a fresh read, and proof of the load."""
        if self._reconciliation and self.end is None and self._state.conditions.get(CONTROLLER_RUNNING) is False:
            self._void = self._void or controller_stopped()
        if self._void:
            return self._void
        if not self.expectation or self.end is not None:
            return self._decided[1] if self._decided else None
        verdict = self._reconciled(self.expectation.verdict(now), now)
        if other := self.delivery.other_load(self._read_by_hpa()):
            verdict = Verdict(Result.INCONCLUSIVE, "other_load", other)
        if verdict and verdict.result is Result.PASSED and not self._time_is_up(now):
            verdict = None
        stuck = self._state.broken_watches or self.wants_confirmation
        self._unwatched_since = min(self._unwatched_since, now) if stuck else math.inf
        if now > self._unwatched_since + _CONFIRMATION_PATIENCE:
            verdict = _UNREADABLE
        if not verdict:
            self._decided = None
        elif not self._decided or self._decided[1].result is not verdict.result:
            self._decided = now, verdict
        return self._decided[1] if self._decided else None

    def _reconciled(self, verdict: Verdict | None, now: float) -> Verdict | None:
        """Let a pass or a failure stand only if the HPA's reading is accounted for."""
        reconciliation = self._reconciliation
        if not (reconciliation and self.expectation) or self._state.broken_watches:
            return verdict
        if not verdict:
            return reconciliation.lasting_difference(now)
        if verdict.result not in (Result.PASSED, Result.FAILED):
            is_about_reading = verdict.cause in ("unseen", "unexplained")
            return (is_about_reading and reconciliation.difference(now)) or verdict
        if self._decided and self._decided[1].result is verdict.result:
            return verdict
        if difference := reconciliation.difference(now):
            return difference
        # An outcome that the load does not call for waits until old samples can no longer be the reason.
        is_passed = verdict.result is Result.PASSED
        is_called_for = is_passed == self._count_is_what_the_load_calls_for()
        is_level = self._step.is_level_from(now - self.start)
        if is_called_for or (is_passed and self.expectation.was_prompted) or not is_level:
            return verdict
        self._doubted_since = min(self._doubted_since, now)
        return None if now < self._doubt_ends and reconciliation.is_open(now) else verdict

    @property
    def _doubt_ends(self) -> float:
        return self._doubted_since + self._state.reading_patience

    @property
    def wants_confirmation(self) -> bool:
        """A watch can die in silence, so no pass or failure rests on it alone."""
        if self._void or not self._decided or self._decided[1].result not in (Result.PASSED, Result.FAILED):
            return False
        return self._state.confirmed_at < self._decided[0] - TIME_ROUNDING

    def read_queue_if_due(self, queue: QueueKeeper, now: float) -> None:
        """A queue is read at the ticks, and a deadline may lie between two."""
        for time in self.expectation.backlog_deadlines if self.expectation else ():
            if self._state.queue and self._state.queue.t < time <= now + TIME_ROUNDING:
                queue.read(time)

    def is_lost(self, now: float) -> bool:
        """Whether the expectation has failed or become void, which leaves later steps without their premise."""
        outcome = self.outcome(now)
        return bool(self.expectation and self.delivery.is_out) or bool(outcome and outcome.result is not Result.PASSED)

    def is_over(self, now: float, *, may_confirm_later: bool = False) -> bool:
        """A pass that falls on a tick cannot yet have had its fresh read. Waiting for it would cost a whole period."""
        if self._void:
            return True
        if self.expectation is None:
            return self._time_is_up(now) and not self._awaits_new_pods(now) and not self._awaits_memory
        if self.delivery.is_out:
            return True
        if not (outcome := self.outcome(now)):
            return False
        has_just_passed = outcome.result is Result.PASSED and self.decided_at >= now - TIME_ROUNDING
        if self.wants_confirmation and not (may_confirm_later and has_just_passed):
            return False
        # The outcome says something about the autoscaler only once the load is known to be there.
        return self.delivery.arriving or (now >= self.decided_at + self._grace and not self.delivery.settling)

    def _awaits_new_pods(self, now: float) -> bool:
        """A rollout or kill with no length and no expectation lasts until the new pods have their load."""
        if self._step.duration or self.expectation or self.delivery.is_out or now >= self.start + DEFAULT_WITHIN:
            return False
        return self._step.replaces_pods and (self._state.replacing or not self.delivery.arriving)

    @property
    def _awaits_memory(self) -> bool:
        """A step that holds one level lasts until that has been filled."""
        return self._step.is_level_from(0) and self.delivery.is_filling

    @property
    def decided_at(self) -> float:
        return self._decided[0] if self._decided else math.inf

    def _time_is_up(self, now: float) -> bool:
        return now >= self.start + self._step.duration - TIME_ROUNDING

    def next_deadline(self, now: float) -> float:
        end = math.inf if self._time_is_up(now) else self.start + self._step.duration
        end = self.start + DEFAULT_WITHIN if self._awaits_new_pods(now) else end
        return min(end, self.expectation.next_deadline(now)) if self.expectation else end

    def _read_by_hpa(self) -> set[str]:
        reading = self.expectation and self.expectation.reading
        return reading.hpa.loads if reading else set()

    def close(self, end: float) -> None:
        """What the platform does from here on is no part of this step. Its last readings are still to come."""
        self.outcome(end)
        self.end, self._details = end, details(self._state, self.start)
        if self._step.replaces_pods and self._state.replacing and not (self._step.duration or self.expectation):
            message = f"the pods were not replaced in {format_duration(round(end - self.start))}"
            self._decided = end, Verdict(Result.INCONCLUSIVE, "disturbed", f"{message}: see why new ones are not ready")
        self._dropped = self._state.queue.dropped if self._state.queue else 0
        self._warnings = list(self._weaknesses(end))
        self._as_called_for = self._count_is_what_the_load_calls_for()
        self._why_unseen = ""
        reading = self.expectation and self.expectation.reading
        self._application_change = (
            reading.application_change(self._step.expect.accepts) if reading and self._step.expect else ""
        )
        if self.expectation and reading and reading.moved_against_the_load and self._is_uncalled_for_level():
            self._why_unseen = explain_move_against_the_load(self._state, reading)
        elif reading and not self._step.is_level_from(0) and self._was_mostly_unreadable(reading, end):
            missed = "so it may have missed the part that matters: see what serves its metrics"
            self._why_unseen = f"{self._describe_blindness(reading, end)}, {missed}"

    def _is_uncalled_for_level(self) -> bool:
        return not self._as_called_for and self._step.is_level_from(0) and "other_load" not in self._step.allow

    def disturbance(self, counts: float = math.inf) -> str:
        """What may have misled the autoscaler about this step's first `counts`, or by default about any to come."""
        misled_by = self._reconciliation.misled_by if self._reconciliation else ""
        return self._known_disturbance(counts) or misled_by

    def _known_disturbance(self, counts: float = math.inf) -> str:
        hpa = self._state.autoscaler()
        read = hpa.loads if hpa else set()
        misdirected = self._counts_when_misdirected is not None and self._counts_when_misdirected < counts
        return self.delivery.disturbance(read) or (_MISDIRECTED if misdirected else "")

    def verdict(self, earlier_disturbance: str = "", set_by_other: ScaleChanged | None = None) -> Verdict:
        """The arguments tell of earlier steps: what upset them, and who set a count that the HPA left alone."""
        assert self.end is not None
        verdict, delivery, check = self._decide(earlier_disturbance, set_by_other), self.delivery, self.expectation
        milestones = {**delivery.milestones, **check.milestones} if check and check.milestones else {}
        verdict = replace(verdict, milestones=milestones, means=delivery.means())
        if verdict.result is Result.PASSED:
            cause, allowance = delivery.allowance()
            remarks = [allowance] if allowance else [*delivery.held_back()]
            warnings = [*self._step.warnings, *delivery.warnings(), *self._warnings]
            warnings += filter(None, [self._deaths.describe()])
            return replace(verdict, cause=cause, message="; ".join(remarks), warnings=warnings)
        judged = filter(None, map(delivery.newest, self._step.levels_at(0)))
        # A long prediction may have judged none since the step's beginning.
        newest = [event for event in judged if event.end >= self.end - self._grace]
        load = [f"the load: {figures(event)}" for event in newest if event.measured is not None]
        load = [] if verdict.result is Result.UNDELIVERED else [*load, *delivery.held_back()]
        load += filter(None, (lowered_limit(self._state, event.resource) for event in newest if event.over_limit))
        failure = self._decided[1].message if self._decided and self._decided[1].result is Result.FAILED else ""
        lines = [*filter(None, [self._deaths.describe()]), verdict.message]
        if failure and failure not in verdict.message:
            lines.append(f"meanwhile: {failure}")
        return replace(verdict, message="\n  ".join([*lines, *load, *self._details]))

    def _decide(self, earlier_disturbance: str, set_by_other: ScaleChanged | None) -> Verdict:
        if self._void:
            return self._void
        outcome = self._decided[1] if self._decided else Verdict(Result.PASSED)
        if outcome.result is Result.BROKEN:
            return outcome
        if outcome.result is Result.PASSED and self.wants_confirmation and not self.delivery.is_out:
            return _UNREADABLE
        # Load that waits for replicas which the HPA knows it should add is the result of a failure, not its excuse.
        if outcome.result is Result.FAILED and self._hpa_sees_the_need():
            doubt = self.delivery.shortfall(ignoring_held_back=True) or self.delivery.unverified()
        else:
            doubt = self.delivery.doubt()
        if doubt:
            return Verdict.of(doubt)
        if outcome.cause == "unexplained" and (known := self._known_disturbance() or earlier_disturbance):
            return _disturbed(known)
        # The step may have ended before the reading that shows the other load came in.
        other = self.delivery.other_load(self._read_by_hpa())
        if other and outcome.cause == "unseen":
            return Verdict(Result.INCONCLUSIVE, "other_load", other)
        if not self.expectation or outcome.result is Result.INCONCLUSIVE:
            return outcome
        if set_by_other and self.expectation.reading and set_by_other.t <= self.start:
            return scaled_by_other(set_by_other, "in an earlier step")
        if other := other or self._undriven_cause(outcome):
            return Verdict(Result.INCONCLUSIVE, "other_load", other)
        # After a disturbance, only an outcome stands that the load as asked would have led to as well.
        disturbance = self.disturbance(len(self.expectation.path)) or earlier_disturbance
        if disturbance and (outcome.result is Result.PASSED) != self._as_called_for:
            return _disturbed(disturbance)
        if outcome.result is Result.PASSED and self._why_unseen:
            return Verdict(Result.INCONCLUSIVE, "unseen", self._why_unseen)
        if outcome.result is Result.PASSED:
            return self._flaw_in_pass(self.expectation) or outcome
        return outcome

    def _flaw_in_pass(self, check: ExpectationCheck) -> Verdict | None:
        """Pods that are ready between two crashes, or a queue that timeouts empty, meet a goal only in name."""
        expected = check.expected
        pod = self._deaths.looping_since(check.reached_at or self.start)
        dropped = self._dropped - self._dropped_before
        if pod and expected.final_replicas and expected.ready:
            is_killed_by_the_load = "oom" in self._step.allow and self._deaths.was_last_oom_killed
            if not is_killed_by_the_load:
                return _disturbed(f"{pod} died more than once")
            flaw = f"{pod} crashes in a loop. If the count alone matters, add `ready: false`"
        elif dropped and expected.backlog is not None and "saturation" not in self._step.allow:
            flaw = f"{counted(dropped, 'item')} timed out. To accept that, add `allow: [saturation]`"
        else:
            return None
        return Verdict(Result.FAILED, message=f"expected {expected.describe()}, but {flaw}")

    def _hpa_sees_the_need(self) -> bool:
        check = self.expectation
        if not (check and check.reading and (goal := check.expected.final_replicas)):
            return False
        # A saturated pod shows only part of the load, so any call for more is all that the HPA can know.
        calls_for = max((each.calls_for or 0 for each in self._state.readings.values()), default=0)
        return self._state.ready < goal.low and (self._state.ready < calls_for or check.reading.sees_all_it_can)

    def _undriven_cause(self, outcome: Verdict) -> str:
        check = self.expectation
        if outcome.result is Result.FAILED and self._application_change:
            return f"{self._application_change}: test when it is steadier, or add `allow: [other_load]`"
        if not (check and check.reading and outcome.result is Result.PASSED and check.path[-1] > check.path[0]):
            return ""
        goal = check.expected.final_replicas
        if goal and (own := check.reading.application_cause(goal.low)):
            return (
                f"the count rose for the application's own {own}: test when it is quieter, or add `allow: [other_load]`"
            )
        read = check.reading.undriven_cause(goal.low) if goal else ""
        return (
            read
            and f"the count rose for {read}, which this step does not drive: drive it, or add `allow: [other_load]`"
        )

    def _count_is_what_the_load_calls_for(self) -> bool:
        """Where no HPA is known, nothing says otherwise."""
        if not (self.expectation and (reading := self.expectation.reading)):
            return True
        return self.expectation.expected.accepts(reading.load_calls_for)

    def _weaknesses(self, end: float) -> Iterator[str]:
        """Why a pass may say less than it seems to."""
        if self._step.expect and (doubt := doubt_requests(self._state, self._step.expect, self._step.container)):
            yield doubt
        if not (self.expectation and (reading := self.expectation.reading)):
            return
        if self.expectation.was_cut_short or self._was_mostly_unreadable(reading, end):
            yield self._describe_blindness(reading, end)

    def _was_mostly_unreadable(self, reading: ReadingCheck, end: float) -> bool:
        """A hold is not concerned, since it counts only the time in which the HPA could see."""
        if not self._step.duration or (self._step.expect and self._step.expect.hold):
            return False
        return reading.seconds_unreadable(end) > (end - self.start) / 2

    def _describe_blindness(self, reading: ReadingCheck, end: float) -> str:
        blind = format_duration(round(reading.seconds_blind(end), 1))
        return f"the HPA had not read this load for {blind} of these {format_duration(round(end - self.start, 1))}"


def _disturbed(by: str) -> Verdict:
    return Verdict(
        Result.INCONCLUSIVE, "disturbed", f"the run was disturbed, which may have misled the autoscaler: {by}"
    )
