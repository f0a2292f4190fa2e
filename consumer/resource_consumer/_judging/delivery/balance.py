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
        self.most = max(self.most, self._sum)
        self.peak = max(self.peak, amount)

    def exceeds(self, margin: float, seconds: float) -> bool:
        return self.most > margin * min(seconds, SAMPLE_SECONDS)

    def may_mislead(self, resource: str, margin: float, seconds: float) -> bool:
        """Say whether a sample may show the amount. One of CPU is a mean, and any other is of one instant."""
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
        self.arriving = False  # the newest interval matched its shares, with nothing held back
        self.proven = False  # some interval has matched its shares
        self.loaded = False  # some interval has asked for more than zero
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
        self._level = math.nan
        self._level_matched = False
        self._settling = _Sums()

    def enter(self, event: LoadJudged, *, allowed: bool) -> None:
        """Add one interval. If its outcome is `allowed`, it counts as a reading that matched."""
        seconds = event.end - event.start
        outcome = event.outcome
        self.newest = event
        self.loaded |= bool(event.asked)
        self.outcomes[outcome] += round(seconds * 1000)
        self.examples[outcome] = event
        # Where saturation is allowed, any replica is enough, also for the load that had to wait for one.
        has_enough = "saturation" in self._allow and bool(event.capacity)
        if has_enough or (allowed and outcome is not Outcome.UNVERIFIED):
            self._forgive(math.inf)
        else:
            self._forgive(self._capacity_in(event))
        error = 0.0 if allowed else event.error - event.held_back
        held_back = 0.0 if allowed or has_enough else event.held_back
        failed = outcome.failed and not allowed and (bool(error) or not event.held_back)
        certain = failed or (event.unread > abs(event.asked) / 2 and outcome is Outcome.LEFT)
        if certain or held_back:
            self._flaws.append(_Flaw(event, error, held_back, certain))
            self.errors.add(event.start, event.end, error)
        self._note_outage(event, is_bad=certain)

        matched = allowed or (event.measured is not None and not failed and not event.lag)
        self.arriving = matched and not held_back
        self.proven = self.proven or matched
        self._note_level(event, matched=matched)
        if self.is_lagging:
            self.lagging_seconds += seconds
        due = abs(event.asked) - event.unread - event.held_back
        lag = 0.0 if failed else event.lag
        sums = _Sums(seconds, due * seconds, abs(event.measured or 0) * seconds, lag * seconds)
        if failed or (matched and not allowed):
            self._sums.add(sums)
        elif event.lag and not allowed and not self._level_matched:
            self._settling.add(sums)
        elif outcome is Outcome.UNVERIFIED:
            self._sums.add(_Sums(seconds, due * seconds))

    def _note_outage(self, event: LoadJudged, *, is_bad: bool) -> None:
        if not is_bad:
            self._bad_since = None
            return
        if self._bad_since is None:
            self._bad_since = event.start
        if not self.outage and self._is_long(event.end - self._bad_since):
            self.outage = event

    def _note_level(self, event: LoadJudged, *, matched: bool) -> None:
        """Count the settling intervals against a level that is left unmatched, and drop them once it is matched."""
        level = abs(event.asked) / self._copies(event)
        is_same = abs(level - self._level) <= self._settings.margin(self.resource, level) / 10
        if not is_same:
            self._sums.add(self._settling)
            self._level = level
            self._level_matched = False
            self._settling = _Sums()
        if matched:
            self._level_matched = True
            self._settling = _Sums()

    def _copies(self, event: LoadJudged) -> int:
        """Count how many times the level is asked for: once, or once for each replica."""
        return max(event.replicas, 1) if self._per_replica else 1

    def enter_exact(self, seconds: float, amount: float) -> None:
        """Add a stretch in which all that was due arrived. `amount` is multiplied by its seconds."""
        self._sums.add(_Sums(seconds, amount, amount))

    @property
    def is_flawless(self) -> bool:
        return not self._flaws

    @property
    def is_lagging(self) -> bool:
        """Whether the usage moves towards its shares, or towards a limit below them, in good time."""
        newest = self.newest
        return bool(newest and newest.lag and newest.outcome in (Outcome.SETTLING, Outcome.SATURATED))

    @property
    def is_on_its_way(self) -> bool:
        """Whether the usage is lagging behind a level that it has not yet been at."""
        return self.is_lagging and not self._level_matched

    def _capacity_in(self, event: LoadJudged) -> float:
        """Give the highest level that fits. More replicas do nothing for a load that each of them gets whole."""
        if event.capacity is None:
            return math.inf if event.measured is not None else 0.0
        return event.capacity / self._copies(event)

    def _forgive(self, capacity: float) -> None:
        """Excuse the load that was held back earlier, as far as a higher `capacity` would have carried it."""
        if capacity > self._capacity:
            for flaw in self._flaws:
                beyond = abs(flaw.event.asked) - capacity * self._copies(flaw.event)
                flaw.held_back = min(flaw.held_back, max(0.0, beyond))
            self._flaws = [flaw for flaw in self._flaws if flaw.certain or flaw.held_back]
        self._capacity = capacity

    def _is_long(self, seconds: float) -> bool:
        return seconds > self._settings.lease_seconds + min(self._settings.period, 1) / 4

    def means(self) -> tuple[float, float] | None:
        """Give what was measured and what was due, over the time that the verdict rests on."""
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
            is_counted = flaw.certain or flaw.event.measured is not None
            sums.add(_Sums(0.0 if is_counted else seconds, flaw.held_back * seconds))
        return sums

    def shortfall(self, *, ignoring_held_back: bool = False) -> DeliveryError | None:
        """Say why the load is known not to have arrived, if the step were to end now."""
        if self.outage:
            return explain(self.outage, "for more than five periods running")
        errors: Counter[Outcome] = Counter()
        start = end = -math.inf
        for flaw in self._flaws:
            event = flaw.event
            held_back = 0.0 if ignoring_held_back else flaw.held_back
            margin = self._settings.margin(self.resource, event.asked) if event.capacity else 0.0
            if not flaw.certain and held_back <= margin:
                continue
            errors[event.outcome] += (flaw.error + held_back) * (event.end - event.start)  # type: ignore[assignment]
            if event.start > end + 1e-6:  # a new run of bad intervals begins
                start = event.start
            end = event.end
            if self._is_long(end - start):
                # Capacity may have risen since, and the newest figure is what it still lacks.
                example = event if flaw.certain else self.examples[event.outcome]
                return explain(example, "for more than five periods running")
        if not errors:
            return self._lag(self._sums)
        assert self.newest
        period = self._settings.period
        sums = self._all_sums()
        worst_outcome, _ = errors.most_common(1)[0]
        example = self.examples[worst_outcome]
        if end >= self.newest.end and end - start >= max(2 * period, 2) - min(period, 1) / 10:
            return explain(self.newest, "at the end")
        # As in one interval, the least margin is no excuse for load that nobody measured.
        silent = sum(error for outcome, error in errors.items() if outcome.silent)
        if errors.total() + self._sums.lag > self._margin(sums) or silent > self._settings.tolerance * sums.due + 1e-6:
            return explain(example, _share(errors.total() + self._sums.lag, sums))
        return None if self.proven or ignoring_held_back else explain(example, "at the end")

    def doubt(self) -> DeliveryError | None:
        """Say why the last level lagged too far behind. A longer step might still have reached it."""
        return self._lag(self._all_sums()) if self.proven else None

    def _lag(self, sums: _Sums) -> DeliveryError | None:
        last = self.examples.get(Outcome.SETTLING)
        if not last or sums.lag <= self._margin(sums):
            return None
        fix = "change it more slowly, hold it for longer, or raise `cpu` or its limit"
        return DeliveryError(f"{figures(last)} (lagging {_share(sums.lag, sums)}): {fix}", "lagging")

    def _margin(self, sums: _Sums) -> float:
        if not sums.seconds:
            return 0.0
        return self._settings.margin(self.resource, sums.due / sums.seconds) * sums.seconds + 1e-6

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
