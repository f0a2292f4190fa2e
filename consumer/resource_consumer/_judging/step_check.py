"""A stretch of load with what is expected of it: when it is over, and its verdict."""

import math
from dataclasses import dataclass, field

from .._core.events import Outcome, Result
from .._core.load import label
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING, format_amount, format_duration
from .._errors import DeliveryError, ExpectationError
from .._runtime.stream import Stream
from .delivery.account import DeliveryAccount
from .expectation_check import ExpectationCheck
from .platform_state import PlatformState


@dataclass(frozen=True, slots=True)
class Verdict:
    result: Result
    cause: str = ""
    message: str = ""
    milestones: dict[str, float] = field(default_factory=dict)

    def raise_unless_passed(self, prefix: str = "") -> None:
        if self.result is Result.FAILED:
            raise ExpectationError(prefix + self.message)
        if self.result is not Result.PASSED:
            raise DeliveryError(prefix + self.message, self.cause)


def result_of(error: DeliveryError) -> Result:
    return Result.UNVERIFIED if error.cause == Outcome.UNVERIFIED else Result.UNDELIVERED


class StepCheck:
    def __init__(
        self,
        start: float,
        duration: float,
        ledger: DeliveryAccount,
        monitor: ExpectationCheck | None,
        observations: PlatformState,
        settings: Settings,
    ) -> None:
        self.start = start
        self.ledger = ledger
        self.monitor = monitor
        self._earliest_end = start + duration
        self._observations = observations
        # Replicas that have just become ready get their share on the next tick, and report on it on the one after.
        self._grace = 3 * settings.period + 10
        self._decided_at: float | None = None

    def is_lost(self, now: float) -> bool:
        """Whether the expectation has failed or become void, which leaves later steps without their premise."""
        return self.monitor is not None and bool(
            self.monitor.failure(now) or self.ledger.outage() or self.ledger.unverified()
        )

    def is_over(self, now: float) -> bool:
        time_is_up = now >= self._earliest_end - TIME_ROUNDING
        if self.monitor is None:
            return time_is_up
        if self.ledger.outage() or self.ledger.unverified():
            return True
        if not (self.monitor.failure(now) or (time_is_up and self.monitor.is_decided(now))):
            return False
        # The outcome says something about the autoscaler only once the load is known to be there.
        self._decided_at = now if self._decided_at is None else self._decided_at
        return self.ledger.arriving or (now >= self._decided_at + self._grace and not self.ledger.settling)

    def next_deadline(self, now: float) -> float:
        end = self._earliest_end if self._earliest_end > now + TIME_ROUNDING else math.inf
        decision = self.monitor.deadline if self.monitor else math.inf
        return decision if now + TIME_ROUNDING < decision < end else end

    async def wait_until_over(self, stream: Stream) -> None:
        while not self.is_over(now := stream.clock.now()):
            await stream.wait_for_event(self.next_deadline(now))

    def verdict(self, end: float) -> Verdict:
        failure = self.monitor.failure(end) if self.monitor else None
        milestones = {}
        if self.monitor and self.monitor.milestones:
            milestones = {**self.ledger.milestones, **self.monitor.milestones}
        if doubt := self.ledger.doubt():
            return Verdict(result_of(doubt), doubt.cause, self._explained(str(doubt)), milestones)
        if failure:
            return Verdict(Result.FAILED, "", self._explained(failure, *self.ledger.account()), milestones)
        cause, remark = self.ledger.remark()
        if weakness := self.weakness(end):
            remark = "; ".join(filter(None, [remark, weakness]))
            remark = self._explained(remark) if self._observations.unread() else remark
        return Verdict(Result.PASSED, cause, remark, milestones)

    def weakness(self, end: float) -> str:
        """Why a count that merely stayed as it was may say less than it seems to."""
        if not self.monitor or self.monitor.milestones or not self.monitor.concerns_count:
            return ""
        length = end - self.start
        for what, seconds in (
            ("the HPA could not read a metric", self.monitor.unread_seconds(end)),
            ("the load was held back by its limit", min(self.ledger.saturated_seconds, length)),
        ):
            if seconds > length / 2:
                return f"{what} for {format_duration(round(seconds, 1))} of these {format_duration(round(length, 1))}"
        for resource, measured in self.ledger.last_measured().items():
            read = self._observations.total_read(resource)
            if read is not None and not 0.5 <= read / measured <= 2:
                seen, arrived = (format_amount(resource, amount) for amount in (read, measured))
                return f"the HPA last read {seen} of {label(resource)}, and not the {arrived} that arrived"
        return ""

    def _explained(self, *lines: str) -> str:
        return "\n  ".join([*lines, *self._observations.explain(self.start)])
