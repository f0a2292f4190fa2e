"""Follows a stretch of load, with what is expected of it, until it has an outcome and is over."""

import math

from .._core.events import CONTROLLER_RUNNING, Event, Result, ScaleChanged, SetupChanged
from .._core.load import Load
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING, format_duration
from .._scenario.expectation import DEFAULT_WITHIN
from .._scenario.steps import Step
from .._workload.queue.keeper import QueueKeeper
from .closed_step import ClosedStep
from .deaths import Deaths
from .delivery.delivery_check import DeliveryCheck
from .expectation_check import ExpectationCheck
from .interference import controller_stopped, setup_changed
from .platform_state import PlatformState
from .reading_check import ReadingCheck
from .reconciliation import Reconciliation
from .verdict import Verdict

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
        self.delivery = DeliveryCheck(settings, first_round, step.allow, per_replica=step.per_replica)
        # New requests may take new pods. Each can miss two intervals as it goes.
        self.delivery.replacements = 2 * state.desired if step.expect and step.expect.requests else 0
        self.expectation: ExpectationCheck | None = None
        self._step = step
        self._state = state
        # Replicas that have just become ready get their share on the next tick, and report on it on the one after.
        self._grace = 3 * settings.period + 10
        self._outcome: Verdict | None = None
        self.decided_at = math.inf  # since when the outcome has had its result
        self._closed: ClosedStep | None = None
        self._unwatched_since = math.inf
        self._counts_when_misdirected: int | None = None
        self._is_test = is_test
        self._void: Verdict | None = None
        self._deaths = Deaths(state, allows_oom="oom" in step.allow)
        self._reconciliation: Reconciliation | None = None
        self._doubted_since = math.inf
        self._dropped_before = self._dropped_so_far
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
            if self.expectation:
                self.expectation(event)
            if self._reconciliation:
                self._reconciliation(event)
        # A change that the step's fresh read brings to light may have come before its end.
        if isinstance(event, SetupChanged) and self._is_test and (self.end is None or self.wants_confirmation):
            self._void = self._void or setup_changed(event)
        if isinstance(event, ScaleChanged) and self._state.broken_watches:
            self._note_count_told_late()

    def _note_count_told_late(self) -> None:
        if self.end is None:
            if self._counts_when_misdirected is None:
                self._counts_when_misdirected = self._counts_so_far
        elif self.wants_confirmation:
            self._decide(_TOLD_TOO_LATE, self.end)

    @property
    def _counts_so_far(self) -> int:
        return len(self.expectation.path) if self.expectation else 0

    @property
    def _dropped_so_far(self) -> int:
        return self._state.queue.dropped if self._state.queue else 0

    def _decide(self, outcome: Verdict | None, at: float) -> None:
        self._outcome = outcome
        self.decided_at = at

    def outcome(self, now: float) -> Verdict | None:
        """Give what the expectation has come to, if anything. That still wants a fresh read, and proof of the load."""
        if self._reconciliation and self.end is None and self._state.conditions.get(CONTROLLER_RUNNING) is False:
            self._void = self._void or controller_stopped()
        if self._void:
            return self._void
        if not self.expectation or self.end is not None:
            return self._outcome
        verdict = self._reconciled(self.expectation.verdict(now), now)
        reading = self.expectation.reading
        if other := self.delivery.other_load(reading.hpa.loads if reading else ()):
            verdict = Verdict.inconclusive("other_load", other)
        if verdict and verdict.result is Result.PASSED and not self._time_is_up(now):
            verdict = None
        is_unwatched = self._state.broken_watches or self.wants_confirmation
        self._unwatched_since = min(self._unwatched_since, now) if is_unwatched else math.inf
        if now > self._unwatched_since + _CONFIRMATION_PATIENCE:
            verdict = _UNREADABLE
        if not verdict:
            self._decide(None, math.inf)
        elif not self._outcome or self._outcome.result is not verdict.result:
            self._decide(verdict, now)
        return self._outcome

    def _reconciled(self, verdict: Verdict | None, now: float) -> Verdict | None:
        """Let a pass or a failure stand only if the HPA's reading is accounted for."""
        reconciliation = self._reconciliation
        if not (reconciliation and self.expectation) or self._state.broken_watches:
            return verdict
        if not verdict:
            return reconciliation.lasting_difference(now)
        if verdict.result not in (Result.PASSED, Result.FAILED):
            if verdict.cause in ("unseen", "unexplained"):
                return reconciliation.difference(now) or verdict
            return verdict
        if self._outcome and self._outcome.result is verdict.result:
            return verdict
        if difference := reconciliation.difference(now):
            return difference
        # An outcome that the load does not call for waits until old samples can no longer be the reason.
        is_passed = verdict.result is Result.PASSED
        is_called_for = is_passed == self.expectation.suits_the_load
        is_level = self._step.is_level_from(now - self.start)
        if is_called_for or (is_passed and self.expectation.is_met_by_move) or not is_level:
            return verdict
        self._doubted_since = min(self._doubted_since, now)
        is_in_doubt = now < self._doubted_since + self._state.reading_patience and reconciliation.is_open(now)
        return None if is_in_doubt else verdict

    @property
    def wants_confirmation(self) -> bool:
        """Whether a pass or a failure awaits a fresh read of the count. A watch can die in silence."""
        if self._void or not self._outcome or self._outcome.result not in (Result.PASSED, Result.FAILED):
            return False
        return self._state.confirmed_at < self.decided_at - TIME_ROUNDING

    def read_queue_if_due(self, queue: QueueKeeper, now: float) -> None:
        """Read the queue at each deadline that has come. It is otherwise read only at the ticks."""
        if not self.expectation:
            return
        for time in self.expectation.backlog_deadlines:
            if self._state.queue and self._state.queue.t < time <= now + TIME_ROUNDING:
                queue.read(time)

    def is_lost(self, now: float) -> bool:
        """Whether the expectation has failed or become void, which leaves later steps without their premise."""
        outcome = self.outcome(now)
        return bool(self.expectation and self.delivery.is_out) or bool(outcome and outcome.result is not Result.PASSED)

    def is_over(self, now: float, *, may_confirm_later: bool = False) -> bool:
        """Say whether the step can end now.

        A pass that falls on a tick cannot yet have had its fresh read, and to wait for that would cost a whole period.
        With `may_confirm_later`, the step ends all the same.
        """
        if self._void:
            return True
        if self.expectation is None:
            return self._time_is_up(now) and not self._awaits_new_pods(now) and not self._awaits_memory
        if self.delivery.is_out:
            return True
        outcome = self.outcome(now)
        if not outcome:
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

    def _time_is_up(self, now: float) -> bool:
        return now >= self.start + self._step.duration - TIME_ROUNDING

    def next_deadline(self, now: float) -> float:
        if self._awaits_new_pods(now):
            end = self.start + DEFAULT_WITHIN
        elif self._time_is_up(now):
            end = math.inf
        else:
            end = self.start + self._step.duration
        return min(end, self.expectation.next_deadline(now)) if self.expectation else end

    def close(self, end: float) -> None:
        """End the step. What the platform does from here on is no part of it, but its last readings are to come."""
        self.outcome(end)
        self.end = end
        if self._step.replaces_pods and self._state.replacing and not (self._step.duration or self.expectation):
            message = f"the pods were not replaced in {format_duration(round(end - self.start))}"
            self._decide(Verdict.inconclusive("disturbed", f"{message}: see why new ones are not ready"), end)
        self._closed = ClosedStep(
            self._step,
            self._state,
            self.delivery,
            self.expectation,
            self._deaths,
            start=self.start,
            end=end,
            dropped=self._dropped_so_far - self._dropped_before,
        )

    def disturbance(self, counts: float = math.inf) -> str:
        """Say what may have misled the autoscaler about this step's first `counts`, or by default about any to come."""
        misled_by = self._reconciliation.misled_by if self._reconciliation else ""
        return self._known_disturbance(counts) or misled_by

    def _known_disturbance(self, counts: float = math.inf) -> str:
        hpa = self._state.autoscaler()
        read = hpa.loads if hpa else set()
        misdirected = self._counts_when_misdirected is not None and self._counts_when_misdirected < counts
        return self.delivery.disturbance(read) or (_MISDIRECTED if misdirected else "")

    def verdict(self, earlier_disturbance: str = "", set_by_other: ScaleChanged | None = None) -> Verdict:
        """Give the verdict on the closed step.

        The arguments tell of earlier steps: what upset them, and who set a count that the HPA left alone.
        """
        assert self._closed
        assert self.end is not None
        outcome = self._outcome or Verdict(Result.PASSED)
        if self._void:
            verdict = self._void
        elif outcome.result is Result.BROKEN:
            verdict = outcome
        elif outcome.result is Result.PASSED and self.wants_confirmation and not self.delivery.is_out:
            verdict = _UNREADABLE
        else:
            verdict = self._closed.weigh(
                outcome,
                known_disturbance=self._known_disturbance() or earlier_disturbance,
                disturbance=self.disturbance(self._counts_so_far) or earlier_disturbance,
                set_by_other=set_by_other,
            )
        return self._closed.with_details(verdict, outcome, judged_since=self.end - self._grace)
