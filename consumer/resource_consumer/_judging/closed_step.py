"""The verdict on a step that is over: its outcome, weighed against the evidence, and put in words."""

from collections.abc import Iterator
from dataclasses import replace

from .._core.events import Result, ScaleChanged
from .._core.units import counted, format_duration
from .._scenario.steps import Step
from .deaths import Deaths
from .delivery.balance import figures
from .delivery.delivery_check import DeliveryCheck
from .expectation_check import ExpectationCheck
from .explanation import details, explain_move_against_the_load
from .interference import scaled_by_other
from .other_causes import application_cause, application_change, undriven_cause
from .platform_state import PlatformState
from .reading_check import ReadingCheck
from .verdict import Verdict
from .vpa_explanation import doubt_requests, lowered_limit

_ALLOW_OTHER_LOAD = "or add `allow: [other_load]`"


class ClosedStep:
    """Make it at the step's end, when it notes how things stand. `delivery` may still get its last readings."""

    def __init__(
        self,
        step: Step,
        state: PlatformState,
        delivery: DeliveryCheck,
        expectation: ExpectationCheck | None,
        deaths: Deaths,
        *,
        start: float,
        end: float,
        dropped: int,
    ) -> None:
        """`dropped` counts the items that timed out in this step."""
        self._step = step
        self._state = state
        self._delivery = delivery
        self._expectation = expectation
        self._reading = expectation.reading if expectation else None
        self._deaths = deaths
        self._start = start
        self._end = end
        self._dropped = dropped
        self._allows_other_load = "other_load" in step.allow
        self._details = details(state, start)
        self._warnings = list(self._weaknesses())
        self._suits_the_load = not expectation or expectation.suits_the_load
        self._application_change = self._describe_application_change()
        self._why_unseen = self._describe_unseen()

    def weigh(
        self, outcome: Verdict, *, known_disturbance: str, disturbance: str, set_by_other: ScaleChanged | None
    ) -> Verdict:
        """Give `outcome` if the evidence bears it out, and otherwise the reason why it says nothing.

        `known_disturbance` is a fault of the load itself. `disturbance` is whatever may have misled the autoscaler
        about this step's counts.
        """
        delivery = self._delivery
        is_passed = outcome.result is Result.PASSED
        # Load that waits for replicas which the HPA knows it should add is the result of a failure, not its excuse.
        if outcome.result is Result.FAILED and self._hpa_sees_the_need():
            doubt = delivery.shortfall(ignoring_held_back=True) or delivery.unverified()
        else:
            doubt = delivery.doubt()
        if doubt:
            return Verdict.of(doubt)
        if outcome.cause == "unexplained" and known_disturbance:
            return _disturbed(known_disturbance)
        # The step may have ended before the reading that shows the other load came in.
        other_load = delivery.other_load(self._reading.hpa.loads if self._reading else ())
        if other_load and outcome.cause == "unseen":
            return Verdict.inconclusive("other_load", other_load)
        if not self._expectation or outcome.result is Result.INCONCLUSIVE:
            return outcome
        if set_by_other and self._reading and set_by_other.t <= self._start:
            return scaled_by_other(set_by_other, "in an earlier step")
        if other_cause := other_load or self._other_cause(self._expectation, outcome):
            return Verdict.inconclusive("other_load", other_cause)
        # After a disturbance, only an outcome stands that the load as asked would have led to as well.
        if disturbance and is_passed != self._suits_the_load:
            return _disturbed(disturbance)
        if not is_passed:
            return outcome
        if self._why_unseen:
            return Verdict.inconclusive("unseen", self._why_unseen)
        return self._flaw_in_pass(self._expectation) or outcome

    def with_details(self, verdict: Verdict, outcome: Verdict, *, judged_since: float) -> Verdict:
        """Add the figures and the remarks. Only intervals that end from `judged_since` on are quoted."""
        delivery = self._delivery
        milestones = {}
        if self._expectation and self._expectation.milestones.times:
            milestones = delivery.milestones | self._expectation.milestones.times
        verdict = replace(verdict, milestones=milestones, means=delivery.means())
        deaths = self._deaths.describe()
        if verdict.result is Result.PASSED:
            cause, allowance = delivery.allowance()
            warnings = [*self._step.warnings, *delivery.warnings(), *self._warnings]
            if deaths:
                warnings.append(deaths)
            return replace(
                verdict, cause=cause, message=allowance or "; ".join(delivery.held_back()), warnings=warnings
            )
        lines = [deaths, verdict.message] if deaths else [verdict.message]
        if outcome.result is Result.FAILED and outcome.message not in verdict.message:
            lines.append(f"meanwhile: {outcome.message}")
        lines += self._describe_load(verdict, judged_since)
        return replace(verdict, message="\n  ".join([*lines, *self._details]))

    def _describe_load(self, verdict: Verdict, judged_since: float) -> Iterator[str]:
        judged = map(self._delivery.newest, self._step.levels_at(0))
        # A long prediction may have judged none since the step's beginning.
        recent = [event for event in judged if event and event.end >= judged_since]
        if verdict.result is not Result.UNDELIVERED:
            if not self._state.is_predicted:  # then all of it arrives, and nothing measures it
                yield from (f"the load: {figures(event)}" for event in recent if event.measured is not None)
            yield from self._delivery.held_back()
        for event in recent:
            lowered = lowered_limit(self._state, event.resource)
            if lowered and event.over_limit:
                yield lowered

    def _hpa_sees_the_need(self) -> bool:
        goal = self._step.expect.final_replicas if self._step.expect else None
        if not (self._reading and goal):
            return False
        # A saturated pod shows only part of the load, so any call for more is all that the HPA can know.
        calls_for = max((each.calls_for or 0 for each in self._state.readings.values()), default=0)
        return self._state.ready < goal.low and (self._state.ready < calls_for or self._reading.sees_all_it_can)

    def _other_cause(self, check: ExpectationCheck, outcome: Verdict) -> str:
        """Say what led to the outcome in place of this step's load, or give ""."""
        if outcome.result is Result.FAILED and self._application_change:
            return f"{self._application_change}: test when it is steadier, {_ALLOW_OTHER_LOAD}"
        reading = self._reading
        goal = check.expected.final_replicas
        has_risen = check.path[-1] > check.path[0]
        if self._allows_other_load or not (reading and goal and has_risen and outcome.result is Result.PASSED):
            return ""
        if own := application_cause(reading.demand, reading.first_count, goal.low):
            return f"the count rose for the application's own {own}: test when it is quieter, {_ALLOW_OTHER_LOAD}"
        if read := undriven_cause(reading.demand, self._state, goal.low):
            return f"the count rose for {read}, which this step does not drive: drive it, {_ALLOW_OTHER_LOAD}"
        return ""

    def _flaw_in_pass(self, check: ExpectationCheck) -> Verdict | None:
        """Find a goal that is met only in name: by pods between two crashes, or by a queue that timeouts empty."""
        expected = check.expected
        pod = self._deaths.looping_since(check.timing.reached_at or self._start)
        if pod and expected.final_replicas and expected.ready:
            is_killed_by_the_load = "oom" in self._step.allow and self._deaths.was_last_oom_killed
            if not is_killed_by_the_load:
                return _disturbed(f"{pod} died more than once")
            flaw = f"{pod} crashes in a loop. If the count alone matters, add `ready: false`"
        elif self._dropped and expected.backlog is not None and "saturation" not in self._step.allow:
            flaw = f"{counted(self._dropped, 'item')} timed out. To accept that, add `allow: [saturation]`"
        else:
            return None
        return Verdict(Result.FAILED, message=f"expected {expected.describe()}, but {flaw}")

    def _describe_application_change(self) -> str:
        if self._allows_other_load or not (self._reading and self._step.expect):
            return ""
        return application_change(self._reading.demand, self._reading.first_count, self._step.expect.accepts)

    def _describe_unseen(self) -> str:
        """Say why a pass would not be this load's doing, or give ""."""
        reading = self._reading
        if not reading:
            return ""
        if self._step.is_level_from(0):
            if reading.moved_against_the_load and not self._suits_the_load and not self._allows_other_load:
                return explain_move_against_the_load(self._state, reading)
        elif self._was_mostly_unreadable(reading):
            missed = "so it may have missed the part that matters: see what serves its metrics"
            return f"{self._describe_blindness(reading)}, {missed}"
        return ""

    def _weaknesses(self) -> Iterator[str]:
        """Yield the reasons why a pass may say less than it seems to."""
        check = self._expectation
        if not check:
            return
        if doubt := doubt_requests(self._state, check.expected, self._step.container):
            yield doubt
        if self._reading and (check.was_cut_short or self._was_mostly_unreadable(self._reading)):
            yield self._describe_blindness(self._reading)

    def _was_mostly_unreadable(self, reading: ReadingCheck) -> bool:
        # A hold is not concerned, since it counts only the time in which the HPA could see.
        if not self._step.duration or (self._step.expect and self._step.expect.hold):
            return False
        return reading.seconds_unreadable(self._end) > (self._end - self._start) / 2

    def _describe_blindness(self, reading: ReadingCheck) -> str:
        blind = format_duration(round(reading.seconds_blind(self._end), 1))
        length = format_duration(round(self._end - self._start, 1))
        return f"the HPA had not read this load for {blind} of these {length}"


def _disturbed(by: str) -> Verdict:
    return Verdict.inconclusive("disturbed", f"the run was disturbed, which may have misled the autoscaler: {by}")
