"""Judges each round once its answers are in: every replica, then the totals. What it emits is final."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..._core.answers import Answer, Reading, Replica
from ..._core.events import Listener, LoadJudged, Notice, OtherLoadSeen, Outcome, ReplicaJudged
from ..._core.load import Load, label
from ..._core.settings import Settings
from ..._errors import DeliveryError
from ..platform_state import PlatformState
from .findings import Finding, unmeasured
from .identity import Identity
from .meter import Meter
from .totals import Total, add_up

_Named: TypeAlias = list[tuple[str, Finding]]


@dataclass(slots=True)
class Exchange:
    """One request and its answer. If it is the `last`, nothing more will be sent to this replica."""

    replica: Replica
    share: Load
    last: bool = False
    answer: Answer | None = None


@dataclass(slots=True)
class Round:
    """`established` and `spare` are as `PlatformState` had them when it was sent."""

    number: int
    tick: int
    sent: float
    load: Load
    replicas: int
    established: int = 0
    spare: int = 0
    off_grid: bool = False
    exchanges: Sequence[Exchange] = ()
    reshared: bool = False

    def leaves_a_sliver(self, released: float, period: float) -> bool:
        """Whether the load is released so soon after this round that the interval between says nothing."""
        return bool(self.number) and released - self.sent <= min(period, 1) / 10


class _Interval(NamedTuple):
    """What was found of a round's load, by resource, up to the time at which the next round was sent."""

    round: Round
    end: float
    found: Mapping[str, _Named]

    @property
    def is_open(self) -> bool:
        """Whether a lost reply waits for the reading that may cover it, as it does while the lease lasts."""
        return any(finding.open for named in self.found.values() for _, finding in named)


class Judge:
    def __init__(self, settings: Settings, state: PlatformState, emit: Listener) -> None:
        self.balancer: Replica | None = None
        self._settings = settings
        self._state = state
        self._emit = emit
        self._followed: dict[Replica, tuple[Meter, Identity]] = {}
        self._previous: Round | None = None
        self._unpublished: deque[_Interval] = deque()
        self._reshared_in = -1
        self._warned: set[tuple[str, Outcome]] = set()

    def close(self, closing: Round, now: float) -> None:
        """Judge the interval that the round before began, by the answers to `closing`."""
        judged = self._previous
        self._previous = closing
        found: defaultdict[str, _Named] = defaultdict(list)
        scaled_away = judged.spare + self._state.scaled_away if judged else 0
        for exchange in closing.exchanges:
            findings = self._observe(closing, exchange, now)
            retired_at = self._state.retired.get(exchange.replica.name.partition("/")[0], -math.inf)
            # Under a StatefulSet, what answers by then may be the next pod of that name.
            if judged and retired_at >= judged.sent and all(each.measured is None for each in findings):
                findings = [unmeasured(each.resource, each.asked, Outcome.LEFT, "it was replaced") for each in findings]
            elif findings and findings[0].outcome is Outcome.LEFT:
                scaled_away -= 1
                if scaled_away < 0:
                    detail = "it went away with its share, and was not scaled away"
                    findings = [unmeasured(each.resource, each.asked, Outcome.LOST, detail) for each in findings]
            for finding in findings:
                found[finding.resource].append((exchange.replica.name, finding))
        if judged and not self._is_sliver(judged, closing, found):
            self._unpublished.append(_Interval(judged, closing.sent, found))
        while self._unpublished and not self._unpublished[0].is_open:
            self._judge(now, *self._unpublished.popleft())

    def _judge(self, now: float, judged: Round, end: float, found: Mapping[str, _Named]) -> None:
        for resource, named in found.items():
            other = sum(each.other for _, each in named)
            asked = sum(each.asked for _, each in named)
            if other > self._settings.margin(resource, asked):
                replica, _ = max(named, key=lambda pair: pair[1].other)
                self._emit(
                    OtherLoadSeen(
                        t=now,
                        round=judged.number,
                        start=judged.sent,
                        end=end,
                        resource=resource,
                        amount=other,
                        replica=replica,
                    )
                )
        if judged.reshared:
            self._reshared_in = judged.number
        for resource, level in judged.load.levels.items():
            named = found.get(resource, [])
            since = min(
                (each.since_round for _, each in named if each.since_round is not None),
                default=judged.number,
            )
            total = add_up(resource, level, named, judged.established, self._settings)
            if since < self._reshared_in and not total.outcome.failed and not judged.load.per_replica:
                # These means reach back to when the shares were others, so their sum is not the load.
                if total.measured is not None:
                    total.measured = total.measured + level - total.asked
                total.asked = level
            self.publish(now, judged, end, total, named, judged.number if total.outcome.silent else since)

    def publish(self, now: float, judged: Round, end: float, total: Total, named: _Named, since_round: int) -> None:
        for name, finding in named:
            self._emit(
                ReplicaJudged(
                    t=now,
                    round=judged.number,
                    replica=name,
                    resource=total.resource,
                    asked=finding.asked,
                    measured=finding.measured,
                    outcome=finding.outcome,
                    detail=finding.detail,
                )
            )
            # Say what a total within tolerance would otherwise hide.
            if (
                finding.outcome.silent
                and total.outcome.arrived
                and (total.resource, finding.outcome) not in self._warned
            ):
                self._warned.add((total.resource, finding.outcome))
                self._emit(Notice(t=now, message=f"{label(total.resource)} on {name}: {finding.detail}", warning=True))
        self._emit(
            LoadJudged(
                t=now,
                round=judged.number,
                since_round=since_round,
                tick=judged.tick,
                start=judged.sent,
                end=end,
                replicas=judged.replicas,
                over_limit=bool(total.held_back and total.capacity),
                **vars(total),
            )
        )

    def _is_sliver(self, judged: Round, closing: Round, found: Mapping[str, _Named]) -> bool:
        """Say whether the interval is too short to be judged. One with a failed request is judged all the same."""
        if closing.load.levels or not judged.leaves_a_sliver(closing.sent, self._settings.period):
            return False
        return not any(each.outcome.silent for named in found.values() for _, each in named)

    def _observe(self, closing: Round, exchange: Exchange, now: float) -> list[Finding]:
        replica, answer = exchange.replica, exchange.answer
        assert answer is not None
        if replica not in self._followed:
            self._followed[replica] = Meter(self._settings), Identity()
        meter, identity = self._followed.pop(replica) if exchange.last else self._followed[replica]
        if replica.may_be_balancer and isinstance(answer, Reading) and identity.is_several(answer, closing.sent, now):
            self.balancer = replica
            raise DeliveryError(
                f"{replica.name} answers as several servers, so it is a balancer, behind which leases would pile up: "
                "name the replicas instead, with dns://HEADLESS-NAME:PORT or k8s://NAMESPACE/KIND/NAME",
                "balancer",
            )
        return meter.observe(closing.number, closing.sent, exchange.share, answer, last=exchange.last)
