"""Whether the library's load arrived. It has no steps, so there is a check for all of it, and one for each target."""

import math
from collections.abc import Collection
from weakref import WeakSet

from .._core.events import Event, LoadJudged, OtherLoadSeen, TickSent
from .._core.settings import Settings
from .._core.units import format_duration
from .._errors import DeliveryError
from .._judging.delivery.delivery_check import DeliveryCheck
from .._runtime.stream import Stream


class DeliveryChecks:
    """A listener. `whole` covers the whole run, and `of_target` the present targets."""

    def __init__(self, settings: Settings, allow: Collection[str], *, per_replica: bool) -> None:
        self._settings = settings
        self._allow = allow
        self._per_replica = per_replica
        self._open: WeakSet[DeliveryCheck] = WeakSet()
        self._scenario_rounds = range(0)
        self.begin_target(0)
        self.whole = self.of_target

    def begin_target(self, first_round: int) -> None:
        """Start the check of a new target. The one before it goes on for as long as a wait refers to it."""
        self.of_target = DeliveryCheck(self._settings, first_round, self._allow, per_replica=self._per_replica)
        self._open.add(self.of_target)

    def leave_out(self, round_number: int) -> None:
        """Leave out a round that belongs to a scenario, whose steps have verdicts and allowances of their own."""
        first = self._scenario_rounds.start if round_number == self._scenario_rounds.stop else round_number
        self._scenario_rounds = range(first, round_number + 1)

    def __call__(self, event: Event) -> None:
        if isinstance(event, TickSent) and event.reshared and event.round - 1 in self._scenario_rounds:
            self.leave_out(event.round)
        if isinstance(event, LoadJudged) and (
            event.round in self._scenario_rounds or event.since_round in self._scenario_rounds
        ):
            return
        if isinstance(event, OtherLoadSeen) and event.round in self._scenario_rounds:
            return
        for check in self._open:
            check(event)

    async def wait_for_delivery(self, stream: Stream, within: float | None) -> None:
        check = self.of_target
        seconds = 4 * self._settings.period + 30 if within is None else within
        await stream.wait_until(lambda: check.arriving or check.unverified(), stream.clock.now() + seconds)
        if within is None:
            await stream.wait_until(lambda: not check.is_filling, math.inf)  # a fill that is too slow is a shortfall
        if unverified := check.unverified():
            raise unverified
        if check.arriving:
            return
        waited = f"the load did not arrive within {format_duration(seconds)}"
        if problem := check.current_problem():
            raise DeliveryError(f"{waited}: {problem}", problem.cause)
        period = format_duration(self._settings.period)
        raise DeliveryError(
            f"{waited}: no interval could be judged yet. A new target takes up to two periods of {period} to be "
            "sent and measured, and memory needs time to settle: wait longer",
            "unjudged",
        )
