"""What `scan` has found, as plain data for the terminal, the report and the summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeAlias

from .finding import Finding
from .scores import Scores

Counts: TypeAlias = Sequence[tuple[float, int | None]]  # at each change, in seconds since 1970. None is a gap

HOURS_IN_A_MONTH = 30 * 24


@dataclass(frozen=True, slots=True)
class Fit:
    """The model's counts against the recorded ones. The first two are shares of the time."""

    equal: float
    within_one: float
    replica_hours_error: float
    is_trusted: bool


@dataclass(frozen=True, slots=True)
class Proposal:
    """`settings` has all that are tuned, and `changes` today's and the proposed value of those that differ."""

    settings: Mapping[str, str]
    changes: Mapping[str, tuple[str, str]]
    scores: Scores
    counts: Counts
    kept: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ScannedWorkload:
    """`advice` says why there is no proposal."""

    namespace: str
    name: str
    kind: str
    cluster: str = ""
    findings: Sequence[Finding] = ()
    behavior: Sequence[str] = ()  # how its manifests make it scale
    notes: Sequence[str] = ()
    measured: Mapping[str, object] = field(default_factory=dict)
    start: float | None = None
    end: float | None = None
    fitted_until: float | None = None  # where `predicted` ends
    recorded: Counts = ()
    predicted: Counts = ()
    fit: Fit | None = None
    today: Scores | None = None
    proposal: Proposal | None = None
    advice: str = ""

    @property
    def full_name(self) -> str:
        return "/".join(filter(None, (self.cluster, self.namespace, self.name)))

    @property
    def harm(self) -> float:
        return max((each.harm for each in self.findings), default=0.0)

    @property
    def cannot_work(self) -> bool:
        return any(each.stops for each in self.findings)

    @property
    def monthly_core_hours(self) -> float:
        return self._monthly(self.today)

    @property
    def monthly_saving(self) -> float:
        """In core-hours."""
        return self.monthly_core_hours - self._monthly(self.proposal.scores) if self.proposal else 0.0

    def _monthly(self, scores: Scores | None) -> float:
        if not (scores and self.start is not None and self.end):
            return 0.0
        return (scores.core_hours or 0) / ((self.end - self.start) / 3600) * HOURS_IN_A_MONTH


def ranked(workloads: Sequence[ScannedWorkload]) -> list[ScannedWorkload]:
    """The one that most needs attention comes first."""
    return sorted(
        workloads,
        key=lambda each: (not each.cannot_work, -each.harm, -each.monthly_saving, -len(each.findings), each.full_name),
    )


def format_moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
