"""The rule for one resource over one step. docs/delivery.md states it in words.

The load arrived if the error is within the margin of what was due (total), no bad stretch is long (continuity), and
readings matched the step's own shares (proof).
"""

import math
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass

from ..._core.events import LoadJudged, Outcome
from ..._core.load import CPU, label
from ..._core.settings import Settings
from ..._core.units import format_amount, format_duration
from ..._errors import DeliveryError

SAMPLE_SECONDS = 15.0  # a stock cluster's


class Burst:
    """The most that an amount came to, within the length of one of an autoscaler's samples."""

    def __init__(self) -> None:
        self.most = self.peak = self._sum = 0.0
        self._recent: deque[tuple[float, float]] = deque()

    def add(self, start: float, end: float, amount: float) -> None:
        while self._recent and self._recent[0][0] <= end - SAMPLE_SECONDS:
            self._sum -= self._recent.popleft()[1]
        self._recent.append((end, amount * (end - start)))
        self._sum += amount * (end - start)
        self.most, self.peak = max(self.most, self._sum), max(self.peak, amount)

    def exceeds(self, margin: float, seconds: float) -> bool:
        return self.most > margin * min(seconds, SAMPLE_SECONDS)

    def may_mislead(self, resource: str, margin: float, seconds: float) -> bool:
        """Only a sample of CPU is a mean. Any other is of one instant."""
        return self.exceeds(margin, seconds) if resource == CPU else self.peak > margin


@dataclass(slots=True)
class _Flaw:
    """An interval that is bad, or will be unless capacity rises to meet what was held back."""

    event: LoadJudged
    error: float
    held_back: float
    certain: bool


@dataclass(slots=True)
class _Sums:
    """Each amount is multiplied by its seconds."""

    seconds: float = 0.0
    due: float = 0.0
    measured: float = 0.0
    lag: float = 0.0

    def add(self, other: "_Sums") -> None:
        self.seconds += other.seconds
        self.due += other.due
        self.measured += other.measured
        self.lag += other.lag


class Balance:
    def __init__(self, resource: str, settings: Settings, allow: Collection[str], *, per_replica: bool) -> None:
        self.resource = resource
        self.newest: LoadJudged | None = None
        self.arriving = self.proven = self.loaded = False
        self.outage: LoadJudged | None = None
        self.outcomes: Counter[Outcome] = Counter()  # in milliseconds
        self.examples: dict[Outcome, LoadJudged] = {}
        self.errors = Burst()
        self.lagging_seconds = 0.0
        self._settings = settings
        self._allow = allow
        self._per_replica = per_replica
        self._sums = _Sums()
        self._flaws: list[_Flaw] = []
        self._capacity = 0.0
        self._bad_since: float | None = None
        # While the level stays, a reading may still catch up with it. Until then its settling intervals wait here.
        self._level, self._level_matched, self._settling = math.nan, False, _Sums()

    def enter(self, event: LoadJudged, *, allowed: bool) -> None:
        """`allowed`: what became of this interval was accepted in advance, so it counts as a matching reading."""
        seconds, outcome, self.newest = event.end - event.start, event.outcome, event
        self.loaded |= bool(event.asked)
        self.outcomes[outcome] += round(seconds * 1000)
        self.examples[outcome] = event
        error, held_back = (0.0, 0.0) if allowed else (event.error - event.held_back, event.held_back)
        # Where saturation is allowed, any replica is enough, also for the load that had to wait for one.
        has_enough = "saturation" in self._allow and bool(event.capacity)
        self._forgive(math.inf if has_enough or (allowed and outcome is not Outcome.UNVERIFIED) else self._reach(event))
        if has_enough:
            held_back = 0.0
        due = abs(event.asked) - event.unread - event.held_back
        failed = outcome.failed and not allowed and (bool(error) or not event.held_back)
        certain = failed or (event.unread > abs(event.asked) / 2 and outcome is Outcome.LEFT)
        if certain or held_back:
            self._flaws.append(_Flaw(event, error, held_back, certain))
            self.errors.add(event.start, event.end, error)
        self._bad_since = (event.start if self._bad_since is None else self._bad_since) if certain else None
        if self._bad_since is not None and self._is_long(event.end - self._bad_since):
            self.outage = self.outage or event

        matched = allowed or (event.measured is not None and not failed and not event.lag)
        self.arriving, self.proven = matched and not held_back, self.proven or matched
        level = abs(event.asked) / (max(event.replicas, 1) if self._per_replica else 1)
        if not abs(level - self._level) <= self._settings.margin(self.resource, level) / 10:
            self._sums.add(self._settling)
            self._level, self._level_matched, self._settling = level, False, _Sums()
        if self.is_lagging:
            self.lagging_seconds += seconds
        if matched:
            self._level_matched, self._settling = True, _Sums()
        sums = _Sums(seconds, due * seconds, abs(event.measured or 0) * seconds, 0.0 if failed else event.lag * seconds)
        if failed or (matched and not allowed):
            self._sums.add(sums)
        elif event.lag and not allowed and not self._level_matched:
            self._settling.add(sums)
        elif outcome is Outcome.UNVERIFIED:
            self._sums.add(_Sums(seconds, due * seconds))

    def enter_exact(self, seconds: float, amount: float) -> None:
        """A stretch in which all that was due arrived. `amount` is multiplied by its seconds."""
        self._sums.add(_Sums(seconds, amount, amount))

    @property
    def is_even(self) -> bool:
        return not self._flaws

    @property
    def is_lagging(self) -> bool:
        """Whether it moves towards its shares, or towards a limit below them, in good time."""
        newest = self.newest
        return bool(newest and newest.lag and newest.outcome in (Outcome.SETTLING, Outcome.SATURATED))

    @property
    def is_on_its_way(self) -> bool:
        """The same, for a level that it has not yet been at."""
        return self.is_lagging and not self._level_matched

    def _reach(self, event: LoadJudged) -> float:
        """More replicas do nothing for a load that each of them gets whole."""
        if event.capacity is None:
            return math.inf if event.measured is not None else 0.0
        return event.capacity / (max(event.replicas, 1) if self._per_replica else 1)

    def _forgive(self, capacity: float) -> None:
        if capacity > self._capacity:
            for flaw in self._flaws:
                scale = max(flaw.event.replicas, 1) if self._per_replica else 1
                flaw.held_back = min(flaw.held_back, max(0.0, abs(flaw.event.asked) - capacity * scale))
            self._flaws = [flaw for flaw in self._flaws if flaw.certain or flaw.held_back]
        self._capacity = capacity

    def _is_long(self, seconds: float) -> bool:
        return seconds > self._settings.lease_seconds + min(self._settings.period, 1) / 4

    def means(self) -> tuple[float, float] | None:
        """Measured and due, over the time that the verdict rests on."""
        sums = self._all_sums()
        if not sums.seconds or not self.newest or self.outcomes[Outcome.UNVERIFIED]:
            return None
        sign = -1 if self.newest.asked < 0 else 1
        return sign * sums.measured / sums.seconds, sign * sums.due / sums.seconds

    def _all_sums(self) -> _Sums:
        sums = _Sums()
        for part in (self._sums, self._settling):
            sums.add(part)
        for flaw in self._flaws:
            seconds = flaw.event.end - flaw.event.start
            sums.add(_Sums(seconds * (flaw.event.measured is None and not flaw.certain), flaw.held_back * seconds))
        return sums

    def shortfall(self, *, ignoring_held_back: bool = False) -> DeliveryError | None:
        """Why the load is known not to have arrived, if the step were to end now."""
        if self.outage:
            return explain(self.outage, "for more than five periods running")
        errors: Counter[Outcome] = Counter()
        start = end = -math.inf
        for flaw in self._flaws:
            event, held_back = flaw.event, flaw.held_back * (not ignoring_held_back)
            if not flaw.certain and held_back <= self._settings.margin(self.resource, event.asked) * bool(
                event.capacity
            ):
                continue
            errors[event.outcome] += (flaw.error + held_back) * (event.end - event.start)  # type: ignore[assignment]
            start, end = start if event.start <= end + 1e-6 else event.start, event.end
            if self._is_long(end - start):
                # Capacity may have risen since, and the newest figure is what it still lacks.
                return explain(
                    event if flaw.certain else self.examples[event.outcome], "for more than five periods running"
                )
        if not errors:
            return self._lag(self._sums)
        assert self.newest
        period, sums, example = self._settings.period, self._all_sums(), self.examples[errors.most_common(1)[0][0]]
        if end >= self.newest.end and end - start >= max(2 * period, 2) - min(period, 1) / 10:
            return explain(self.newest, "at the end")
        # As in one interval, the least margin is no excuse for load that nobody measured.
        silent = sum(error for outcome, error in errors.items() if outcome.silent)
        if errors.total() + self._sums.lag > self._margin(sums) or silent > self._settings.tolerance * sums.due + 1e-6:
            return explain(example, _share(errors.total() + self._sums.lag, sums))
        return None if self.proven or ignoring_held_back else explain(example, "at the end")

    def doubt(self) -> DeliveryError | None:
        """The same for the level that was held last, which a longer step might still have reached."""
        return self._lag(self._all_sums()) if self.proven else None

    def _lag(self, sums: _Sums) -> DeliveryError | None:
        if sums.lag <= self._margin(sums) or not (last := self.examples.get(Outcome.SETTLING)):
            return None
        fix = "change it more slowly, hold it for longer, or raise `cpu` or its limit"
        return DeliveryError(f"{figures(last)} (lagging {_share(sums.lag, sums)}): {fix}", "lagging")

    def _margin(self, sums: _Sums) -> float:
        return (
            self._settings.margin(self.resource, sums.due / sums.seconds) * sums.seconds + 1e-6 if sums.seconds else 0.0
        )

    @property
    def was_disturbed(self) -> bool:
        """Whether an autoscaler's sample may have been off by more than the margin, or missing for a new server."""
        if any(flaw.event.outcome in (Outcome.LOST, Outcome.RESTARTED) for flaw in self._flaws):
            return True
        sums = self._all_sums()
        seconds = sums.seconds
        return bool(seconds) and self.errors.may_mislead(self.resource, self._margin(sums) / seconds, seconds)


def _share(error: float, sums: _Sums) -> str:
    share = f"{error / sums.due:.0%} of it" if sums.due else "it"
    return f"so that {share} was off over {format_duration(round(sums.seconds, 1))}"


def figures(event: LoadJudged) -> str:
    measured = "nothing" if event.measured is None else format_amount(event.resource, event.measured)
    return f"{label(event.resource)} asked {format_amount(event.resource, event.asked)}, measured {measured}"


def explain(event: LoadJudged, when: str) -> DeliveryError:
    return DeliveryError(f"{figures(event)} ({event.outcome.replace('_', ' ')} {when}): {event.detail}", event.outcome)
