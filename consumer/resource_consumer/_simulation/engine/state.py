"""All that the engine knows of a modelled cluster."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ..._autoscaling.hpa.sync import HpaState, PodCounts, Reason, Sync
from ..._autoscaling.keda.operator_rules import PollReason, PollResult
from ..._autoscaling.keda.operator_state import OperatorState
from ..._core.tally import Tally
from ..._core.units import MAX_REPLICAS
from .load import Load
from .pods import Pods
from .sample_times import SampleTimes
from .usage import Size, Span

NO_SYNC = Sync(-1, Reason.ScalingDisabled, -1, -1, 0, 0, 0)
NO_POLL = PollResult(-1, False, PollReason.IDLE)


class Severity(IntEnum):
    """How much an event matters, from the least on."""

    NONE = 0
    READING = 1  # an autoscaler has read another value, or keeps the count for another reason
    CHANGE = 2  # of the pods, or of KEDA's conditions
    TROUBLE = 3  # a metric can no longer be read or can be again, or something has left its bounds


class Actor(IntEnum):
    NOBODY = 0
    HPA = 1
    KEDA = 2


@dataclass(slots=True)
class Input:
    """Where one of the HPA's metrics comes from: the load's `source` of that index, or else KEDA's `served` value."""

    source: int
    served: int
    container: int
    amount: float = math.nan  # the last that was read, over `pods`
    pods: int = 0


@dataclass(slots=True)
class Yardstick:
    """What the scores go by for one source, for each pod. Zero is not known."""

    capacity: float = 0.0
    request: float = 0.0
    baseline: float = 0.0
    reserved: float = 0.0


@dataclass(slots=True)
class Watch:
    """The engine stops for an event that is at least `wanted`. It is trouble if the count leaves the range."""

    wanted: Severity = Severity.READING
    least: int = 0
    most: int = MAX_REPLICAS
    load_must_fit: bool = False
    most_waiting: float = math.inf  # in the queue
    awaited_backlog: int = -1  # it is as notable when that few wait, and the pods keep up


class ContainerSample(NamedTuple):
    """For a VPA. It stands for all pods of the batch with that index. `cpu` is NaN while they have no sample."""

    batch: int
    container: int
    time: float
    cpu: float
    memory: float


class Count(NamedTuple):
    time: float
    desired: int


@dataclass(slots=True)
class State:
    """A loop that the cluster lacks has its next turn at infinity."""

    pods: Pods
    sizes: list[Size]
    load: Load
    times: SampleTimes
    yardsticks: list[Yardstick]

    hpa: HpaState
    inputs: list[Input]  # for each of its metrics
    sync_period: float
    next_sync: float

    keda: OperatorState
    trigger_sources: list[int]  # -1 for a cron trigger
    polled: list[float]  # the values of the last poll
    polling_interval: float
    next_poll: float

    counts: list[Count]
    tally: Tally
    spans: list[Span] = field(default_factory=list)  # of the pods that are being sampled, the newest first
    next_vpa_sample: float = math.inf  # if the engine is stopped there, it leaves these behind
    vpa_samples: list[ContainerSample] = field(default_factory=list)
    now: float = 0.0
    scored_until: float = 0.0
    syncs: int = 0
    watch: Watch = field(default_factory=Watch)
    # Who has just had a turn, and what each of the two last decided.
    actor: Actor = Actor.NOBODY
    sync: Sync = NO_SYNC
    poll: PollResult = NO_POLL
    desired_before: int = 0  # that turn
    # Of the last sync.
    synced_at: float = 0.0
    synced_pods: PodCounts = PodCounts(0, 0, 0)  # noqa: RUF009
