"""Whether a step's load arrived, folded from its judged intervals: a balance for each resource."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from operator import mul

from ..._core.events import Event, LoadForeseen, LoadJudged, OtherLoadSeen, Outcome, ReplicaChanged, TickSent
from ..._core.load import EXTERNAL, MEMORY, label
from ..._core.settings import Settings
from ..._core.units import format_amount, format_duration
from ..._errors import DeliveryError
from .balance import SAMPLE_SECONDS, Balance, Burst, explain, figures

_AFTER_OOM = (Outcome.OOM_KILLED, Outcome.UNREACHABLE, Outcome.RESTARTED, Outcome.NO_REPLICAS, Outcome.LOST)


class DeliveryCheck:
    """A listener. It covers the rounds from `first_round` up to, and not including, `end_round`."""

    def __init__(
        self, settings: Settings, first_round: int = 0, allow: Collection[str] = (), *, per_replica: bool = False
    ) -> None:
        self.first_round = self.load_since = first_round  # a wait may begin in the middle of a load
        self.end_round: int | None = None
        self.milestones: dict[str, float] = {}
        self.allow = allow
        self.replacements = 0  # how many intervals may lose a replica, because the step replaces pods
        self._replaced_in: set[int] = set()
        self.per_replica = per_replica
        self._settings = settings
        self._resources = 0
        self._oom_kill = ""  # the sentence on an OOM kill that was allowed
        self._balances: dict[str, Balance] = {}
        self._other_load: defaultdict[str, Burst] = defaultdict(Burst)
        self._most_other: dict[str, OtherLoadSeen] = {}
        self._start = self.judged_until = -1.0

    def __call__(self, event: Event) -> None:
        if isinstance(event, LoadForeseen) and self.end_round is None:
            self._enter_foreseen(event)
        if isinstance(event, ReplicaChanged) and event.change == "oom_killed" and self.end_round is None:
            self._note_oom_kill(event.replica)
        if not isinstance(event, TickSent | LoadJudged | OtherLoadSeen) or event.round < self.first_round:
            return
        if self.end_round is not None and event.round >= self.end_round:
            return
        if isinstance(event, TickSent) and event.reshared and event.round == self.load_since:
            self.first_round = self.load_since = event.round + 1  # that was still the load before
        elif isinstance(event, TickSent):
            self.milestones.setdefault("load_sent", event.t)
            self._resources = self._resources or len(event.levels)
        elif isinstance(event, OtherLoadSeen):
            self._other_load[event.resource].add(event.start, event.end, event.amount)
            if event.amount >= self._most_other.setdefault(event.resource, event).amount:
                self._most_other[event.resource] = event
        else:
            self._enter(event)

    def _note_oom_kill(self, replica: str) -> None:
        if "oom" in self.allow and not self._oom_kill:
            self._oom_kill = f"{replica} was OOM-killed"

    def _enter(self, event: LoadJudged) -> None:
        resource = event.resource
        outcome = event.outcome
        if resource not in self._balances:
            per_replica = self.per_replica and not resource.startswith(EXTERNAL)
            self._balances[resource] = Balance(resource, self._settings, self.allow, per_replica=per_replica)
        if self._start < 0:
            self._start = event.start
        self.judged_until = event.end
        self._balances[resource].loaded |= bool(event.asked)
        if event.since_round < self.load_since:
            return  # a mean that reaches back into the load before
        if outcome is Outcome.OOM_KILLED and "oom" in self.allow:
            self._oom_kill = event.detail
        if outcome is Outcome.LOST and len(self._replaced_in | {event.round}) <= self.replacements:
            self._replaced_in.add(event.round)
            event = replace(event, outcome=Outcome.LEFT, measured=None, error=0.0, unread=event.error)
        unverified = outcome is Outcome.UNVERIFIED and self._settings.allow_unverified
        # A killed pod comes back, and fills up to its limit again.
        follows_oom = outcome in _AFTER_OOM or (resource == MEMORY and outcome is Outcome.SATURATED)
        self._balances[resource].enter(event, allowed=unverified or bool(self._oom_kill and follows_oom))
        if self.arriving and len(self._balances) == self._resources and not unverified:
            self.milestones.setdefault("load_delivered", event.t)

    def _enter_foreseen(self, event: LoadForeseen) -> None:
        spans = [end - start for start, end in pairwise([*event.times, event.t])]
        for resource, levels in event.levels.items():
            balance = self._balances[resource]
            limit = event.limits.get(resource, math.inf)
            if max(levels) > limit:
                held_back = sum(span for level, span in zip(levels, spans, strict=True) if level > limit)
                balance.outcomes[Outcome.SATURATED if limit else Outcome.NO_REPLICAS] += round(held_back * 1000)
                levels = [min(level, limit) for level in levels]
            balance.enter_exact(event.t - event.times[0], abs(sum(map(mul, levels, spans))))

    @property
    def is_steady(self) -> bool:
        """Whether the load is arriving, with nothing held back that more replicas may still make good."""
        return (
            self.arriving
            and len(self._balances) == self._resources
            and all(each.is_flawless for each in self._balances.values())
        )

    @property
    def arriving(self) -> bool:
        """Whether the newest interval of every resource matched its shares."""
        return bool(self._balances) and all(balance.arriving for balance in self._balances.values())

    @property
    def settling(self) -> bool:
        return MEMORY in self._balances and self._balances[MEMORY].is_lagging

    @property
    def is_filling(self) -> bool:
        """Whether memory is still on its way to a new level."""
        return MEMORY in self._balances and self._balances[MEMORY].is_on_its_way

    @property
    def fill_seconds(self) -> float:
        """Give for how long memory has been on its way to the shares."""
        return self._balances[MEMORY].lagging_seconds if MEMORY in self._balances else 0.0

    def newest(self, resource: str) -> LoadJudged | None:
        return self._balances[resource].newest if resource in self._balances else None

    def means(self) -> dict[str, tuple[float, float]]:
        means = {resource: balance.means() for resource, balance in self._balances.items()}
        return {resource: pair for resource, pair in means.items() if pair}

    def current_problem(self) -> DeliveryError | None:
        """Say what is wrong with the newest interval, however briefly."""
        newest = (each.newest for each in self._balances.values() if each.newest and not each.arriving)
        problem = next((explain(event, "at the end") for event in newest if event.outcome.failed), None)
        memory = self.newest(MEMORY)
        if not problem and memory and self.is_filling:
            fix = "wait longer, or raise `cpu` or its limit, since filling costs CPU"
            return DeliveryError(f"{figures(memory)}, and it is still on its way: {fix}", "lagging")
        return problem

    @property
    def is_out(self) -> bool:
        """Whether the load has failed in a way that nothing later can make good."""
        return any(balance.outage for balance in self._balances.values()) or self.unverified() is not None

    def shortfall(self, *, ignoring_held_back: bool = False) -> DeliveryError | None:
        """Say why the load is known not to have arrived, if the step were to end now."""
        found = (balance.shortfall(ignoring_held_back=ignoring_held_back) for balance in self._balances.values())
        return next(filter(None, found), None)

    def unverified(self) -> DeliveryError | None:
        if self._settings.allow_unverified or not self._seconds(Outcome.UNVERIFIED):
            return None
        return DeliveryError(
            "the load was accepted but cannot be verified, because upstream's protocol reports no usage: "
            "run resource-consumer's own server, or accept this with --allow-unverified (allow_unverified=True)",
            Outcome.UNVERIFIED,
        )

    def doubt(self) -> DeliveryError | None:
        """Say why the load cannot be called delivered: a shortfall, or a lack of proof."""
        lags = filter(None, (balance.doubt() for balance in self._balances.values()))
        if error := self.shortfall() or self.unverified() or next(lags, None):
            return error
        unjudged = [key for key, balance in self._balances.items() if balance.loaded and not balance.proven]
        if self._balances and not unjudged:
            return None
        return DeliveryError(
            f"no interval of {' or '.join(map(label, unjudged)) or 'the load'} could be judged: "
            "hold the load for longer (CPU needs a second, memory the time to settle)",
            "unjudged",
        )

    def other_load(self, among: Collection[str] = (), *, however_brief: bool = False) -> str:
        """Describe load that is not ours and moved a reading beyond the margin, or give "".

        Only the resources that are driven count, and any `among` these.
        """
        if "other_load" in self.allow:
            return ""
        for resource, seen in self._most_other.items():
            newest = self.newest(resource)
            asked = newest.asked if newest else 0
            margin = self._settings.margin(resource, asked)
            moved = however_brief or self._other_load[resource].exceeds(margin, self.judged_until - self._start)
            if moved and (resource in self._balances or resource in among):
                amount = format_amount(resource, seen.amount)
                ours = format_amount(resource, asked)
                return (
                    f"other drivers or processes added up to {amount} of {label(resource)} to our {ours}, "
                    f"most of it on {seen.replica}: stop them, or add `allow: [other_load]`"
                )
        return ""

    def disturbance(self, among: Collection[str] = ()) -> str:
        """Describe an error, or other load, too brief to fail the step and yet enough to mislead an autoscaler."""
        for balance in self._balances.values():
            if balance.was_disturbed:
                event = max(balance.examples.values(), key=lambda each: each.error - each.held_back)
                return str(explain(event, f"at {format_duration(round(event.start, 1))}"))
        if MEMORY in among and self.fill_seconds > SAMPLE_SECONDS:
            return f"memory took {format_duration(round(self.fill_seconds))} to follow its shares: raise `cpu`"
        return self.other_load(among, however_brief=True)

    def allowance(self) -> tuple[str, str]:
        """Say what passed only because it was allowed, as a cause and a sentence."""
        if self._oom_kill:
            return Outcome.OOM_KILLED, f"{self._oom_kill} (allowed)"
        if self._seconds(Outcome.UNVERIFIED):
            return Outcome.UNVERIFIED, "the load was accepted but not verified (allowed)"
        for newest in (balance.newest for balance in self._balances.values()):
            if newest and newest.outcome is Outcome.SATURATED and "saturation" in self.allow:
                return Outcome.SATURATED, f"{figures(newest)}: saturated (allowed)"
        return "", ""

    def held_back(self) -> Iterator[str]:
        if seconds := self._seconds(Outcome.NO_REPLICAS):
            yield f"the load waited {format_duration(round(seconds, 1))} for a replica"
        if seconds := self._seconds(Outcome.SATURATED):
            yield f"the load was held back by its limit for {format_duration(round(seconds, 1))}"

    def warnings(self) -> Iterator[str]:
        for balance in self._balances.values():
            if balance.outcomes[Outcome.BELOW_IDLE] > balance.outcomes.total() / 2:
                yield f"{label(balance.resource)} on {balance.examples[Outcome.BELOW_IDLE].detail}"
        if other := self.other_load():
            yield other

    def _seconds(self, outcome: Outcome) -> float:
        return max((balance.outcomes[outcome] for balance in self._balances.values()), default=0) / 1000
