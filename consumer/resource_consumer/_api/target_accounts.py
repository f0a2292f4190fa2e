"""The accounts of a load that has no steps: one for all of it, and one for each target that somebody waits on."""

import math
from collections.abc import Collection
from weakref import WeakSet

from .._core.events import Event, LoadJudged, OtherLoadSeen, TickSent
from .._core.settings import Settings
from .._core.units import format_duration
from .._errors import DeliveryError
from .._judging.delivery.delivery_check import DeliveryCheck
from .._runtime.stream import Stream


class TargetAccounts:
    def __init__(self, settings: Settings, allow: Collection[str], *, per_replica: bool) -> None:
        self._settings = settings
        self._allow = allow
        self._per_replica = per_replica
        self._open: WeakSet[DeliveryCheck] = WeakSet()
        self._scripted = range(0)
        self.turn_to(0)
        self.whole = self.of_target

    def turn_to(self, first_round: int) -> None:
        """A new target begins. The last one's account is kept up for as long as a wait holds it."""
        self.of_target = DeliveryCheck(self._settings, first_round, self._allow, per_replica=self._per_replica)
        self._open.add(self.of_target)

    def leave_out(self, round_number: int) -> None:
        """This round is a scenario's, whose steps have verdicts and allowances of their own."""
        first = self._scripted.start if round_number == self._scripted.stop else round_number
        self._scripted = range(first, round_number + 1)

    def __call__(self, event: Event) -> None:
        if isinstance(event, TickSent) and event.reshared and event.round - 1 in self._scripted:
            self.leave_out(event.round)
        if isinstance(event, LoadJudged) and (event.round in self._scripted or event.since_round in self._scripted):
            return
        if isinstance(event, OtherLoadSeen) and event.round in self._scripted:
            return
        for account in self._open:
            account(event)

    async def wait_for_delivery(self, stream: Stream, within: float | None) -> None:
        account = self.of_target
        seconds = 4 * self._settings.period + 30 if within is None else within
        await stream.wait_until(lambda: account.arriving or account.unverified(), stream.clock.now() + seconds)
        if within is None:
            await stream.wait_until(lambda: not account.is_filling, math.inf)  # a fill that is too slow is a shortfall
        if unverified := account.unverified():
            raise unverified
        if account.arriving:
            return
        waited = f"the load did not arrive within {format_duration(seconds)}"
        if problem := account.current_problem():
            raise DeliveryError(f"{waited}: {problem}", problem.cause)
        period = format_duration(self._settings.period)
        raise DeliveryError(
            f"{waited}: no interval could be judged yet. A new target takes up to two periods of {period} to be "
            "sent and measured, and memory needs time to settle: wait longer",
            "unjudged",
        )
