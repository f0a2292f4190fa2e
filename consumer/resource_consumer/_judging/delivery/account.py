"""The verdict on a stretch of load, folded from its judged intervals.

A resource's load is undelivered when
- it was out of tolerance for more than five intervals and five seconds running (an outage),
- it is still out of tolerance at the end,
- what was missing or extra, over the whole stretch, exceeds the tolerance, or
- no interval of it could be judged.
Saturation counts only at the end, since it is normal while an autoscaler catches up.
"""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from ..._core.events import Event, LoadJudged, Outcome, TickSent
from ..._core.load import MEMORY, label
from ..._core.settings import Settings
from ..._core.units import format_amount, format_duration
from ..._errors import DeliveryError

ALLOWANCES = ("saturation", "oom")
_OUTAGE_INTERVALS = 5
_OUTAGE_SECONDS = 5.0
_NOISE = (Outcome.STARVED, Outcome.EXCESS)
_AFTER_OOM = (Outcome.OOM_KILLED, Outcome.UNREACHABLE, Outcome.RESTARTED, Outcome.NO_REPLICAS)


@dataclass(slots=True)
class _Account:
    loaded: bool = False
    unverified: bool = False
    seconds: float = 0.0
    asked: float = 0.0
    errors: dict[Outcome, float] = field(default_factory=dict)
    examples: dict[Outcome, LoadJudged] = field(default_factory=dict)
    newest: LoadJudged | None = None
    last_judged: LoadJudged | None = None
    streak: int = 0
    streak_seconds: float = 0.0
    outage: LoadJudged | None = None
    arrived_at: float | None = None
    saturated_seconds: float = 0.0
    saturated_streak: int = 0
    unanswered: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=1000))


class DeliveryAccount:
    """Covers the rounds from `first_round` up to, and not including, `end_round`."""

    def __init__(self, settings: Settings, first_round: int = 0, allow: Collection[str] = ()) -> None:
        self.end_round: int | None = None
        self.milestones: dict[str, float] = {}
        self._resources = 0
        self._oom_kill: LoadJudged | None = None
        self._settings = settings
        self._first_round = first_round
        self._allow = allow
        self._accounts: dict[str, _Account] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, TickSent) and event.round >= self._first_round:
            self.milestones.setdefault("load_sent", event.t)
            self._resources = self._resources or len(event.levels)
        if not isinstance(event, LoadJudged) or event.round < self._first_round:
            return
        if self.end_round is not None and event.round >= self.end_round:
            return
        account = self._accounts.setdefault(event.resource, _Account())
        account.loaded |= bool(event.asked)
        account.unverified |= event.outcome is Outcome.UNVERIFIED
        account.newest = event
        if event.outcome is Outcome.OOM_KILLED:
            self._oom_kill = event
        if event.outcome is Outcome.UNVERIFIED:
            account.last_judged, account.streak, account.streak_seconds = None, 0, 0.0
            account.seconds += event.end - event.start
            account.asked += abs(event.asked) * (event.end - event.start)
        elif event.outcome is Outcome.LEFT and abs(event.measured or 0) < abs(event.asked) / 2:
            # One departure is left out. Replicas that keep leaving, with most of the load, are an outage.
            self._extend_streak(account, event)
        elif not event.outcome.left_out and event.since_round >= self._first_round:
            self._enter(account, event)
            if event.outcome.arrived:
                account.arrived_at = account.arrived_at or event.t
                arrivals = [other.arrived_at for other in self._accounts.values() if other.arrived_at]
                if len(arrivals) == self._resources:
                    self.milestones.setdefault("load_delivered", max(arrivals))

    def _enter(self, account: _Account, event: LoadJudged) -> None:
        seconds = event.end - event.start
        account.last_judged = event
        account.saturated_seconds += seconds * (event.outcome is Outcome.SATURATED)
        account.seconds += seconds
        account.asked += abs(event.asked) * seconds
        account.saturated_streak = account.saturated_streak + 1 if event.over_limit else 0
        if self._acceptable(event) or event.outcome is Outcome.SATURATED:
            # A reading that reaches back over unanswered requests shows that the lease carried the load through.
            refund = sum(charge for number, charge in account.unanswered if number >= event.since_round)
            if refund:
                account.errors[Outcome.UNREACHABLE] -= refund
            account.unanswered.clear()
            account.streak, account.streak_seconds = 0, 0.0
            return
        if event.outcome is Outcome.UNREACHABLE:
            account.unanswered.append((event.round, event.error * seconds))
        account.errors[event.outcome] = account.errors.get(event.outcome, 0.0) + event.error * seconds
        account.examples[event.outcome] = event
        self._extend_streak(account, event)

    @staticmethod
    def _extend_streak(account: _Account, event: LoadJudged) -> None:
        account.streak += 1
        account.streak_seconds += event.end - event.start
        if account.streak > _OUTAGE_INTERVALS and account.streak_seconds > _OUTAGE_SECONDS:
            account.outage = event

    def _acceptable(self, event: LoadJudged) -> bool:
        return (
            event.outcome.arrived
            or (event.outcome is Outcome.SATURATED and "saturation" in self._allow)
            or (event.outcome in _AFTER_OOM and self._oom_kill is not None and "oom" in self._allow)
            or (event.outcome is Outcome.UNVERIFIED and self._settings.allow_unverified)
        )

    def give_up(self, resource: str) -> None:
        """Its target is being lowered. After long saturation, that is the end of a load that never arrived."""
        account = self._accounts.get(resource)
        if account and account.saturated_streak > _OUTAGE_INTERVALS and "saturation" not in self._allow:
            account.outage = account.outage or (
                account.last_judged if account.saturated_seconds > _OUTAGE_SECONDS else None
            )

    @property
    def arriving(self) -> bool:
        """Whether the newest interval of every resource is as good as it has to be."""
        return bool(self._accounts) and all(
            account.newest and account.newest.since_round >= self._first_round and self._acceptable(account.newest)
            for account in self._accounts.values()
        )

    @property
    def saturated_seconds(self) -> float:
        return max((account.saturated_seconds for account in self._accounts.values()), default=0.0)

    def last_measured(self) -> dict[str, float]:
        lasts = (account.last_judged for account in self._accounts.values())
        return {last.resource: last.measured for last in lasts if last and last.asked and last.measured}

    @property
    def settling(self) -> bool:
        newest = self._accounts[MEMORY].newest if MEMORY in self._accounts else None
        return newest is not None and newest.outcome is Outcome.SETTLING and newest.measured is not None

    def current_problem(self) -> DeliveryError | None:
        """What is wrong with the newest judged interval, however briefly."""
        for account in self._accounts.values():
            if account.last_judged and not self._acceptable(account.last_judged):
                return _error(account.last_judged, "at the end")
        return None

    def outage(self) -> DeliveryError | None:
        """A failure that nothing later can make good."""
        for account in self._accounts.values():
            if account.outage:
                return _error(account.outage, f"for more than {_OUTAGE_INTERVALS} intervals running")
        return None

    def shortfall(self) -> DeliveryError | None:
        """Why the load is known not to have arrived, if the stretch were to end now."""
        return self.outage() or next(filter(None, map(self._shortfall, self._accounts.values())), None)

    def _shortfall(self, account: _Account) -> DeliveryError | None:
        last = account.last_judged
        # One noisy interval is weighed with the rest, wherever it falls.
        if last and not self._acceptable(last):
            saturated = last.over_limit and "saturation" not in self._allow
            if last.outcome not in _NOISE or saturated or (account.streak > 1 and account.streak_seconds > 2):
                return _error(last, "at the end")
        if not account.errors:
            return None
        example = account.examples[max(account.errors, key=account.errors.__getitem__)]
        asked, error = account.asked, sum(account.errors.values())
        margin = self._settings.tolerance * asked
        if example.measured is not None and account.seconds:
            margin = self._settings.margin(example.resource, asked / account.seconds) * account.seconds
        if error <= margin + 1e-6:
            return None
        share = f"{error / asked:.0%} of it" if asked else "it"
        return _error(example, f"so that {share} was off over {format_duration(round(account.seconds, 1))}")

    def unverified(self) -> DeliveryError | None:
        if self._settings.allow_unverified or not any(account.unverified for account in self._accounts.values()):
            return None
        return DeliveryError(
            "the load was accepted but cannot be verified, because upstream's protocol reports no usage: "
            "run resource-consumer's own server, or accept this with --allow-unverified (allow_unverified=True)",
            Outcome.UNVERIFIED,
        )

    def doubt(self) -> DeliveryError | None:
        """Why the load cannot be called delivered: a shortfall, or a lack of proof."""
        if error := self.shortfall() or self.unverified():
            return error
        unjudged = [key for key, account in self._accounts.items() if account.loaded and not account.seconds]
        if self._accounts and not unjudged:
            return None
        return DeliveryError(
            f"no interval of {' or '.join(map(label, unjudged)) or 'the load'} could be judged: "
            "hold the load for longer (CPU needs a second, memory the time to settle)",
            "unjudged",
        )

    def remark(self) -> tuple[str, str]:
        """What a pass should still mention, as a cause and a sentence: something that was only allowed."""
        if self._oom_kill:
            return Outcome.OOM_KILLED, f"{self._oom_kill.detail} (allowed)"
        for account in self._accounts.values():
            if account.unverified:
                return Outcome.UNVERIFIED, "the load was accepted but not verified (allowed)"
            if account.last_judged and account.last_judged.outcome is Outcome.SATURATED:
                return Outcome.SATURATED, f"{_figures(account.last_judged)}: saturated (allowed)"
        return "", ""

    def account(self) -> list[str]:
        """What was delivered, to quote beside a failed expectation."""
        lines = []
        for account in self._accounts.values():
            if account.last_judged:
                seconds = format_duration(round(account.saturated_seconds, 1))
                throttled = f", after {seconds} held back by its limit" if account.saturated_seconds else ""
                lines.append(f"the load: {_figures(account.last_judged)}{throttled}")
        return lines


def _figures(event: LoadJudged) -> str:
    measured = "nothing" if event.measured is None else format_amount(event.resource, event.measured)
    return f"{label(event.resource)} asked {format_amount(event.resource, event.asked)}, measured {measured}"


def _error(event: LoadJudged, when: str) -> DeliveryError:
    cause = event.outcome.replace("_", " ")
    return DeliveryError(f"{_figures(event)} ({cause} {when}): {event.detail}", event.outcome)
