"""A stretch of load with what is expected of it: when it is over, and its verdict."""

import math
from dataclasses import replace

from .._core.events import Result
from .._core.load import label
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING, format_amount, format_duration
from .delivery.account import DeliveryAccount
from .expectation_check import ExpectationCheck
from .platform_state import PlatformState
from .verdict import Verdict


class StepCheck:
    def __init__(
        self,
        start: float,
        duration: float,
        delivery: DeliveryAccount,
        expectation: ExpectationCheck | None,
        state: PlatformState,
        settings: Settings,
    ) -> None:
        self.start = start
        self.delivery = delivery
        self.expectation = expectation
        self._earliest_end = start + duration
        self._state = state
        # Replicas that have just become ready get their share on the next tick, and report on it on the one after.
        self._grace = 3 * settings.period + 10
        self._decided_at: float | None = None

    def is_lost(self, now: float) -> bool:
        """Whether the expectation has failed or become void, which leaves later steps without their premise."""
        return self.expectation is not None and bool(
            self.expectation.failure(now) or self.delivery.outage() or self.delivery.unverified()
        )

    def is_over(self, now: float) -> bool:
        time_is_up = now >= self._earliest_end - TIME_ROUNDING
        if self.expectation is None:
            return time_is_up
        if self.delivery.outage() or self.delivery.unverified():
            return True
        if not (self.expectation.failure(now) or (time_is_up and self.expectation.is_decided(now))):
            return False
        # The outcome says something about the autoscaler only once the load is known to be there.
        self._decided_at = now if self._decided_at is None else self._decided_at
        return self.delivery.arriving or (now >= self._decided_at + self._grace and not self.delivery.settling)

    def next_deadline(self, now: float) -> float:
        end = self._earliest_end if self._earliest_end > now + TIME_ROUNDING else math.inf
        decision = self.expectation.deadline if self.expectation else math.inf
        return decision if now + TIME_ROUNDING < decision < end else end

    def verdict(self, end: float) -> Verdict:
        failure = self.expectation.failure(end) if self.expectation else None
        milestones = {}
        if self.expectation and self.expectation.milestones:
            milestones = {**self.delivery.milestones, **self.expectation.milestones}
        if doubt := self.delivery.doubt():
            return replace(Verdict.of(doubt), message=self._explained(str(doubt)), milestones=milestones)
        if failure:
            return Verdict(Result.FAILED, "", self._explained(failure, *self.delivery.account()), milestones)
        cause, remark = self.delivery.remark()
        if weakness := self.weakness(end):
            remark = "; ".join(filter(None, [remark, weakness]))
            remark = self._explained(remark) if self._state.unread() else remark
        return Verdict(Result.PASSED, cause, remark, milestones)

    def weakness(self, end: float) -> str:
        """Why a count that merely stayed as it was may say less than it seems to."""
        if not self.expectation or self.expectation.milestones or not self.expectation.concerns_count:
            return ""
        length = end - self.start
        for what, seconds in (
            ("the HPA could not read a metric", self.expectation.unread_seconds(end)),
            ("the load was held back by its limit", min(self.delivery.saturated_seconds, length)),
        ):
            if seconds > length / 2:
                return f"{what} for {format_duration(round(seconds, 1))} of these {format_duration(round(length, 1))}"
        for resource, measured in self.delivery.last_measured().items():
            read = self._state.total_read(resource)
            if read is not None and not 0.5 <= read / measured <= 2:
                seen, arrived = (format_amount(resource, amount) for amount in (read, measured))
                return f"the HPA last read {seen} of {label(resource)}, and not the {arrived} that arrived"
        return ""

    def _explained(self, *lines: str) -> str:
        return "\n  ".join([*lines, *self._state.explain(self.start)])
