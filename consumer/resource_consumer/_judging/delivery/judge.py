"""Judges each round when all its answers are in: every replica, then the totals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.answers import Answer, Reading, Replica
from ..._core.events import Listener, LoadJudged, Notice, Outcome, ReplicaJudged
from ..._core.load import EXTERNAL, Load, label
from ..._core.settings import Settings
from ..._errors import DeliveryError
from .findings import Finding, unmeasured
from .identity import Identity
from .meter import Meter


@dataclass(slots=True)
class Exchange:
    """`last`: nothing more will be sent to this replica."""

    replica: Replica
    share: Load
    last: bool = False
    answer: Answer | None = None


@dataclass(slots=True)
class Round:
    number: int
    tick: int
    sent: float
    load: Load
    replicas: int
    off_grid: bool = False
    exchanges: Sequence[Exchange] = ()

    def leaves_a_sliver(self, released: float, period: float) -> bool:
        """Whether the load is released so soon after this round that the interval between says nothing."""
        return bool(self.number) and released - self.sent <= min(period, 1) / 10


class Judge:
    def __init__(self, settings: Settings, emit: Listener) -> None:
        self.balancer: Replica | None = None
        self._settings = settings
        self._emit = emit
        self._followed: dict[Replica, tuple[Meter, Identity]] = {}
        self._previous: Round | None = None
        self._warned: set[tuple[str, Outcome]] = set()

    def close(self, closing: Round, now: float) -> None:
        """The answers to `closing` end the interval that the round before it began."""
        judged, self._previous = self._previous, closing
        by_resource: defaultdict[str, list[tuple[str, Finding]]] = defaultdict(list)
        for exchange in closing.exchanges:
            for finding in self._observe(closing, exchange, now):
                by_resource[finding.resource].append((exchange.replica.name, finding))
        if judged is None or self._is_sliver(judged, closing, by_resource):
            return
        for resource, level in judged.load.levels.items():
            named = by_resource[resource]
            total = sum_findings(named, self._settings) if named else without_findings(resource, level, judged.replicas)
            since_round = judged.number if total.since_round is None else total.since_round
            self.publish(now, judged, closing.sent, total, named, since_round)

    def publish(
        self, now: float, judged: Round, end: float, total: Finding, named: list[tuple[str, Finding]], since_round: int
    ) -> None:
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
        self._emit(
            LoadJudged(
                t=now,
                round=judged.number,
                since_round=since_round,
                tick=judged.tick,
                start=judged.sent,
                end=end,
                replicas=judged.replicas,
                resource=total.resource,
                asked=total.asked,
                measured=total.measured,
                error=total.error,
                outcome=total.outcome,
                detail=total.detail,
                over_limit=total.over_limit,
            )
        )
        self._warn_once(now, total, named)

    def _is_sliver(self, judged: Round, closing: Round, findings: dict[str, list[tuple[str, Finding]]]) -> bool:
        """In a sliver, only a failed request is news."""
        failed = (each.outcome.failed and each.measured is None for named in findings.values() for _, each in named)
        return (
            not closing.load.levels and judged.leaves_a_sliver(closing.sent, self._settings.period) and not any(failed)
        )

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
        return meter.observe(closing.number, closing.sent, exchange.share, answer)

    def _warn_once(self, now: float, total: Finding, findings: list[tuple[str, Finding]]) -> None:
        """Say what a total within tolerance would otherwise hide."""
        if not total.outcome.arrived:
            return
        for name, finding in findings:
            key = (total.resource, finding.outcome)
            if (finding.outcome is Outcome.BELOW_IDLE or finding.outcome.failed) and key not in self._warned:
                self._warned.add(key)
                self._emit(Notice(t=now, message=f"{label(total.resource)} on {name}: {finding.detail}", warning=True))


def without_findings(resource: str, level: float, replicas: int) -> Finding:
    if replicas or resource.startswith(EXTERNAL):
        return unmeasured(resource, level, Outcome.SETTLING)
    if not level:
        return Finding(resource, 0, 0, Outcome.DELIVERED)
    return unmeasured(resource, level, Outcome.NO_REPLICAS, "there was no ready replica to send it to")


def sum_findings(named: list[tuple[str, Finding]], settings: Settings) -> Finding:
    """The total over replicas. One replica's excess never makes up for another's failure."""
    findings = [finding for _, finding in named]
    resource = findings[0].resource
    asked = round(sum(finding.asked for finding in findings), 3)
    readings = [finding.measured for finding in findings if finding.measured is not None]
    total = Finding(resource, asked, sum(readings) if readings else None, Outcome.DELIVERED)
    total.since_round = min((f.since_round for f in findings if f.since_round is not None), default=None)

    arrived = [finding for finding in findings if finding.outcome.arrived]
    failed = [(name, finding) for name, finding in named if finding.outcome.failed]
    left_out = [finding for finding in findings if finding.outcome.left_out]
    drift = sum(finding.error for finding in arrived)
    error = abs(drift) + sum(abs(finding.error) for _, finding in failed)
    # The least margin is for noise in a measurement. It does not excuse load that nobody measured.
    unread = sum(abs(finding.asked) for _, finding in failed if finding.measured is None)
    off = error > settings.margin(resource, asked) or unread > settings.tolerance * abs(asked)

    if failed and (off or not arrived):
        total.over_limit = any(finding.over_limit for _, finding in failed)
        # Saturation may be allowed, so it is named only when the other failures are too small to matter.
        unexcused = [(name, finding) for name, finding in failed if finding.outcome is not Outcome.SATURATED]
        unexcused_error = sum(abs(finding.error) for _, finding in unexcused)
        if unexcused_error > settings.tolerance * abs(asked):
            failed, error = unexcused, unexcused_error
        name, worst = max(failed, key=lambda pair: abs(pair[1].error))
        others = sum(finding.outcome is worst.outcome for _, finding in failed) - 1
        total.outcome, total.error = worst.outcome, error
        total.detail = f"{name}{f' and {others} more' if others else ''}: {worst.detail}"
    elif off:
        total.outcome, total.error = Outcome.STARVED if drift < 0 else Outcome.EXCESS, error
        total.detail = "each replica is within its margin, but together they are not: use fewer or ask more"
    elif unverified := [finding for finding in left_out if finding.outcome is Outcome.UNVERIFIED]:
        total.outcome, total.detail = Outcome.UNVERIFIED, unverified[0].detail
    elif not arrived or sum(abs(finding.asked) for finding in left_out) > settings.tolerance * abs(asked):
        total.outcome, total.detail = left_out[0].outcome, left_out[0].detail
    elif any(finding.outcome is Outcome.BELOW_IDLE for finding in arrived):
        total.outcome = Outcome.BELOW_IDLE
    return total
