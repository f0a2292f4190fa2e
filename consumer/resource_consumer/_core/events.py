"""The flat events that make up a run. Their kinds and fields are the record format: add to them, never rename."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, TypeAlias


class Outcome(StrEnum):
    """What became of the load in one interval."""

    DELIVERED = "delivered"
    BELOW_IDLE = "below_idle"  # the server's own usage is more than was asked

    SETTLING = "settling"  # within the band of a recent change, or too soon to be read
    LEFT = "left"  # the replica was scaled away or retired before it could be read again
    UNVERIFIED = "unverified"

    SATURATED = "saturated"
    STARVED = "starved"
    EXCESS = "excess"
    EXPIRED = "expired"
    UNREACHABLE = "unreachable"
    DRIVER_BEHIND = "driver_behind"  # the driver was too busy to read the reply in time
    REFUSED = "refused"
    RESTARTED = "restarted"
    OOM_KILLED = "oom_killed"
    NO_REPLICAS = "no_replicas"
    LOST = "lost"  # the replica went away, and was not scaled away

    @property
    def arrived(self) -> bool:
        return self in _ARRIVED

    @property
    def left_out(self) -> bool:
        return self in _LEFT_OUT

    @property
    def failed(self) -> bool:
        return self not in _ARRIVED and self not in _LEFT_OUT

    @property
    def silent(self) -> bool:
        """Whether it failed with nothing measured."""
        return self in _SILENT

    @property
    def unanswered(self) -> bool:
        """Whether the replica may be holding its share all the same."""
        return self in _UNANSWERED


_UNANSWERED = frozenset({Outcome.UNREACHABLE, Outcome.DRIVER_BEHIND})
_SILENT = _UNANSWERED | {Outcome.REFUSED, Outcome.RESTARTED, Outcome.OOM_KILLED, Outcome.LOST}
_ARRIVED = frozenset({Outcome.DELIVERED, Outcome.BELOW_IDLE})
_LEFT_OUT = frozenset({Outcome.SETTLING, Outcome.LEFT, Outcome.UNVERIFIED})


class Result(StrEnum):
    """The verdict on a step or a run, mildest first."""

    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"  # the load arrived, but the test's other conditions did not hold
    UNVERIFIED = "unverified"
    UNDELIVERED = "undelivered"
    INVALID = "invalid"
    INTERRUPTED = "interrupted"
    BROKEN = "broken"


@dataclass(slots=True, kw_only=True)
class Event:
    """Something that happened `t` seconds after tick 0 was due. `kind` says what."""

    kind: ClassVar[str]
    t: float


Listener: TypeAlias = Callable[[Event], None]
CONTROLLER_RUNNING = "ControllerRunning"  # a condition of our own


@dataclass(slots=True, kw_only=True)
class RunStarted(Event):
    kind = "run_started"
    version: str
    started_at: str
    target: str
    period: float
    tolerance: float
    name: str = ""
    steps: list[str] = field(default_factory=list)
    scenario: dict[str, Any] | None = None
    predicted: bool = False  # nothing ran: every figure is a model's prediction
    least_seconds: float = 0.0  # that its steps take
    own_autoscaler: bool = False  # the run deployed or modelled the scenario's, and did not find one in place


@dataclass(slots=True, kw_only=True)
class Notice(Event):
    kind = "notice"
    message: str
    warning: bool = False


@dataclass(slots=True, kw_only=True)
class TargetChanged(Event):
    kind = "target_changed"
    levels: dict[str, float]
    paused: bool = False


@dataclass(slots=True, kw_only=True)
class ScaleChanged(Event):
    kind = "scale_changed"
    desired: int
    ready: int
    by: str = ""  # who changed `desired`, if it is known to be someone other than the autoscaler
    crashed: bool = False  # `desired` only counts the replicas, and these come and go too fast to be scaling


@dataclass(slots=True, kw_only=True)
class CountConfirmed(Event):
    """A fresh read, begun at `since`, found nothing that had not been told."""

    kind = "count_confirmed"
    since: float


@dataclass(slots=True, kw_only=True)
class ReplicaChanged(Event):
    """`change` is "added" or "removed" when the replica begins or ceases to exist; other values lie between."""

    kind = "replica_changed"
    replica: str
    change: str
    detail: str = ""


@dataclass(slots=True, kw_only=True)
class ReplacementChanged(Event):
    """A step's `rollout` or `kill` begins, or new pods have taken the place of the old ones."""

    kind = "replacement_changed"
    under_way: bool
    kill: int = 0  # 0 in a rollout


@dataclass(slots=True, kw_only=True)
class ApplicationRead(Event):
    """What the application itself uses, in all the `pods` that load is injected into."""

    kind = "application_read"
    levels: dict[str, float]
    pods: int


@dataclass(slots=True, kw_only=True)
class AutoscalerRead(Event):
    """What the autoscaler last read for one metric.

    `value` is as it has it: a percentage, a mean or the whole, by `target_type`. `total` is our estimate from that, in
    the load's unit and over all `pods`. It can be too high while some of them have no sample.
    """

    kind = "autoscaler_read"
    resource: str
    total: float | None
    text: str
    calls_for: int | None = None  # the count that this reading alone would lead to
    pods: int = 0
    container: str = ""  # of a ContainerResource metric
    value: float | None = None
    target: float | None = None  # None for KEDA's own poll, which has an `activation` instead
    target_type: str = ""
    activation: float | None = None


@dataclass(slots=True, kw_only=True)
class HpaDecided(Event):
    """One sync, with the figures of the metric that called for the most or that failed.

    A real HPA's sync has figures only if the model reproduces it. Otherwise `quoted` has that HPA's own words.
    """

    kind = "hpa_decided"
    current: int
    replicas: int
    reason: str
    quoted: str = ""
    resource: str = ""  # "" if it read no metric
    problem: str = ""
    is_total: bool = False  # an Object or External metric, whose `value` is no mean over `pods`
    target_type: str = ""
    target: float = 0.0
    value: float = 0.0  # in the terms of `target`
    pods: int = 0  # that had a usable sample, that a Value was multiplied by, or that share a total
    unsampled: int = 0  # the others that were counted
    assumed: float | None = None  # the mean with those
    sampled_from: float | None = None  # when the oldest sample began
    starting: int = 0  # pods whose samples have start-up load in them
    exact: float = 0.0  # the count before rounding
    tolerance: float | None = None  # if the value is within it
    proposal: int = 0
    stabilized: int = 0
    window: float = 0.0  # 0 if none applied, or if its length is not known
    policy: str = ""  # the rate limit that set `replicas`
    min_replicas: int = 0
    max_replicas: int = 0


@dataclass(slots=True, kw_only=True)
class KedaDecided(Event):
    """One poll of the modelled KEDA. A value of None could not be read."""

    kind = "keda_decided"
    current: int
    replicas: int
    reason: str
    values: dict[str, float | None] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class RequestsChanged(Event):
    """The container that takes load by default is reported under its name and under ""."""

    kind = "requests_changed"
    replica: str
    container: str
    requests: dict[str, int]


@dataclass(slots=True, kw_only=True)
class RecommendationChanged(Event):
    """`set_by` names, for each resource whose target is at a bound, that bound: floor, minAllowed or maxAllowed."""

    kind = "recommendation_changed"
    container: str
    target: dict[str, int]
    lower: dict[str, int] = field(default_factory=dict)
    upper: dict[str, int] = field(default_factory=dict)
    set_by: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class PlatformNoted(Event):
    """Something that may explain a result: an autoscaler's condition or decision, or an event about a pod."""

    kind = "platform_noted"
    subject: str
    reason: str
    message: str
    warning: bool = False


@dataclass(slots=True, kw_only=True)
class ConditionChanged(Event):
    """One of the HPA's conditions, such as ScaledToZero, or whether its controller runs at all."""

    kind = "condition_changed"
    condition: str
    holds: bool


@dataclass(slots=True, kw_only=True)
class SetupChanged(Event):
    """Somebody changed what is under test: an autoscaler, the set of them, or the pods' template."""

    kind = "setup_changed"
    subject: str
    change: str  # such as "had spec.maxReplicas changed from 5 to 2"
    by: str = ""


@dataclass(slots=True, kw_only=True)
class WatchChanged(Event):
    """While any watch is broken, what is known of the platform may be stale, and no expectation is decided."""

    kind = "watch_changed"
    watch: str
    broken: bool
    since: float | None = None  # when it was last known to work


@dataclass(slots=True, kw_only=True)
class TickSent(Event):
    """One round of requests. Rounds count every send; an off-grid one has the number of the tick before it."""

    kind = "tick_sent"
    round: int
    tick: int
    due: float
    replicas: int
    levels: dict[str, float]
    off_grid: bool = False
    reshared: bool = False  # the load of the round before, shared out anew because replicas came or went
    container: str = ""


@dataclass(slots=True, kw_only=True)
class LoadForeseen(Event):
    """Stands for all that a long prediction sent up to `t`. Each level lasts from its time to the next.

    It all arrived, up to the `limits` of the ready pods together. `queue` has the `arrivals`, `capacity`, `backlog`
    and `wait` at those times, as in `QueueRead`.
    """

    kind = "load_foreseen"
    times: list[float]
    levels: dict[str, list[float]]
    limits: dict[str, float] = field(default_factory=dict)
    queue: dict[str, list[float]] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class QueueRead(Event):
    """The queue at a tick. The fields from `arrived` on are totals since the run began."""

    kind = "queue_read"
    arrivals: float  # items a second, from now on
    capacity: float  # the items a second that the ready pods can finish
    workers: int  # the pods that get work. In a pause, none does
    keeps_up: bool  # the backlog has no cause to grow
    backlog: int  # the items that wait
    in_progress: int
    wait: float  # for how long the oldest has waited
    # If the most pods that the run has had were to work off the backlog:
    drain: float  # the seconds that would take
    last_wait: float  # of the last in line
    doomed: int  # the items that would time out
    arrived: int
    served: int
    dropped: int
    interrupted: int
    peak_backlog: int
    longest_wait: float
    total_wait: float  # of all items, be they served, dropped or still waiting


@dataclass(slots=True, kw_only=True)
class TraceStated(Event):
    """Some of a trace's own samples, which are closer than the ticks. The scores of this step go by them.

    `times` count from `t`, which is the step's start.
    """

    kind = "trace_stated"
    resource: str
    times: list[float]
    values: list[float]
    per_replica: bool = False


@dataclass(slots=True, kw_only=True)
class TraceDated(Event):
    """A trace with dates begins to play. `date` is in seconds since 1970, and `zone` is empty if it names none."""

    kind = "trace_dated"
    date: float
    zone: str = ""


@dataclass(slots=True, kw_only=True)
class ThrottlingFound(Event):
    """In these `seconds` from `start`, the step's recorded CPU sits near the pods' limit."""

    kind = "throttling_found"
    start: float
    seconds: float


@dataclass(slots=True, kw_only=True)
class PodDescribed(Event):
    """What the scores go by from here on, for each pod.

    Under a VPA, the figures are means over the pods, and `resized` has the loaded container's requests and limits.
    """

    kind = "pod_described"
    capacity: dict[str, float]
    requests: dict[str, float]
    baseline: dict[str, float]
    resized: dict[str, dict[str, float]] | None = None
    container: str = ""  # the loaded one, as the step calls it
    reserved: dict[str, float] | None = None  # the requests that cost, also where a container lacks one
    price: dict[str, float] | None = None


@dataclass(slots=True, kw_only=True)
class TicksMissed(Event):
    kind = "ticks_missed"
    first: int
    count: int


@dataclass(slots=True, kw_only=True)
class RequestEnded(Event):
    kind = "request_ended"
    round: int
    replica: str
    sent: float
    failure: Outcome | None = None
    detail: str = ""


@dataclass(slots=True, kw_only=True)
class ReplicaJudged(Event):
    """One replica's share of what `round` sent, against what it had measured by the next round."""

    kind = "replica_judged"
    round: int
    replica: str
    resource: str
    asked: float
    measured: float | None
    outcome: Outcome
    detail: str = ""


@dataclass(slots=True, kw_only=True)
class LoadJudged(Event):
    """The total over all replicas, from `start` to `end`.

    With a period under a second, CPU figures are means over the rounds from `since_round` on.
    `error` is the amount by which the load was off, and `held_back` the part of that which was above `capacity`.
    `lag` is the same with no allowance for settling. All three are zero within tolerance.
    """

    kind = "load_judged"
    round: int
    since_round: int
    tick: int
    start: float
    end: float
    replicas: int
    resource: str
    asked: float
    measured: float | None
    error: float
    outcome: Outcome
    detail: str = ""
    over_limit: bool = False  # asked above the limits, whatever else went wrong
    held_back: float = 0.0
    capacity: float | None = None
    lag: float = 0.0
    unread: float = 0.0  # the shares of replicas that were scaled away before their reading


@dataclass(slots=True, kw_only=True)
class OtherLoadSeen(Event):
    """Load that other drivers or processes added to the replicas. `replica` had the most of it."""

    kind = "other_load_seen"
    round: int
    start: float
    end: float
    resource: str
    amount: float
    replica: str


@dataclass(slots=True, kw_only=True)
class StepStarted(Event):
    """`expected` has what it expects of the count: `low` and `high` with their times, and any bounds."""

    kind = "step_started"
    step: int
    name: str
    expected: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class StepEnded(Event):
    """Follows the step's last reading, so it can come after the next step's start.

    `milestones` has the times of a scaling step's load_sent, load_delivered, hpa_saw, hpa_decided and pods_ready.
    `measured` and `due` are the means that the verdict on the load rests on.
    """

    kind = "step_ended"
    step: int
    name: str
    start: float
    end: float
    result: Result
    cause: str = ""
    message: str = ""
    milestones: dict[str, float] = field(default_factory=dict)
    measured: dict[str, float] = field(default_factory=dict)
    due: dict[str, float] | None = None  # None in a record from before there was this field
    warnings: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class StepAssessed(Event):
    """How safe a predicted step's outcome is. With a `resource`, its load may be off by these shares; None is any."""

    kind = "step_assessed"
    step: int
    message: str
    warning: bool = False
    resource: str = ""
    lower: float | None = None
    higher: float | None = None


@dataclass(slots=True, kw_only=True)
class RunEnded(Event):
    kind = "run_ended"
    result: Result
    exit_status: int
    cause: str = ""
    message: str = ""
    pass_chance: float | None = None  # of a prediction: the share of its runs, each with another seed, that pass
