"""The load of the present step: its levels on the grid of ticks, and their shares among the ready pods."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.load import round_level
from ..._core.units import TIME_ROUNDING
from ..._scenario.shapes import ramp_level, wave_level
from ..._workload.queue.line import oldest_wait
from ..._workload.queue.service import run_queue
from ..._workload.queue.state import Departures, Queue, capacity, cpu_level, metric_level
from ..._workload.queue.workers import change_workers
from .pods import Pods
from .usage import Share, Size

CPU_SOURCE = 0
MEMORY_SOURCE = 1
_FILL_SECONDS = 1.0  # from a share above the memory limit to the kill


@dataclass(slots=True)
class Series:
    """A shape, with times from the step's start. `index` is of the last that has come.

    Each value, times `factor`, holds until the next or moves to it. A wave has its low and its high value.
    """

    times: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    factor: float = 1.0
    is_joined: bool = False
    wave_period: float = 0.0
    index: int = 0


@dataclass(slots=True)
class Source:
    """One resource of the load. While the step does not drive it, `ticks` is empty and `level` is NaN."""

    is_whole: bool  # its levels have no fractions
    is_external: bool
    is_failing: bool = False
    is_unreachable: bool = False
    ticks: Series = field(default_factory=Series)
    trace: Series = field(default_factory=Series)  # finer than the ticks, or else empty
    level: float = math.nan
    total: float = math.nan  # over all pods
    most: float = math.inf  # that the ready pods can hold in equal shares
    shares: list[Share] = field(default_factory=lambda: [Share(-math.inf, math.nan, 0)])
    totals_sent: list[float] = field(default_factory=list)  # in each of the load's `rounds`
    delivered: float = 0.0  # times its seconds, over those rounds


class Round(NamedTuple):
    time: float
    desired: int
    ready: int
    # Of the queue.
    arrivals: float
    capacity: float
    backlog: int
    wait: float


@dataclass(slots=True)
class Load:
    """It is shared out in rounds: at each tick that has other levels, and whenever the pods change."""

    period: float
    remembers: float  # for how long a share may be sampled
    sources: list[Source]
    first_tick: int = 0  # of the step
    next_tick: int = 0  # with other levels
    next_turn: float = math.inf  # that tick's time
    container: int = 0
    per_replica: bool = False
    allows_oom: bool = False
    needs_pods: bool = False
    is_stale: bool = True  # the last round does not fit the pods
    is_held_back: bool = False  # the ready pods cannot hold the last round
    rounds: list[Round] = field(default_factory=list)
    has_queue: bool = False
    arrivals: Series = field(default_factory=Series)
    queue: Queue = field(default_factory=Queue)
    queue_metric: int = -1  # the source that reads it


@compilable
def follow_pods(load: Load, pods: Pods, now: float) -> None:
    """Tell the queue of the pods that have come or gone. As in a live run, its CPU changes only then and at ticks."""
    if pods.ready != load.queue.pods or pods.removed or pods.retired or pods.crashed:
        run_queue(load.queue, now)
        change_workers(load.queue, pods.ready, Departures(pods.removed, pods.retired, pods.crashed))
        pods.removed = pods.retired = pods.crashed = 0
        _follow_work(load)


@compilable
def _follow_work(load: Load) -> None:
    if load.queue.settings.cpu:
        load.sources[CPU_SOURCE].level = cpu_level(load.queue, load.period)


@compilable
def turn(load: Load) -> None:
    """Take the levels of the next tick, and find the one after it that may have others."""
    tick = load.next_tick - load.first_tick
    elapsed = tick * load.period
    soonest = math.inf
    for source in load.sources:
        series = source.ticks
        if series.times:
            following = seek(series, 0.0, elapsed + TIME_ROUNDING)
            is_moving = following < math.inf and (series.is_joined or series.wave_period > 0)
            soonest = min(soonest, elapsed if is_moving else following)
            source.level = round_level(_value(series, elapsed) * series.factor, source.is_whole)
    if load.has_queue:
        run_queue(load.queue, load.next_turn)
        seek(load.arrivals, 0.0, elapsed + TIME_ROUNDING)
        load.queue.arrival_rate = _value(load.arrivals, elapsed) * load.arrivals.factor
        if load.queue_metric >= 0:
            load.sources[load.queue_metric].level = metric_level(load.queue)
        _follow_work(load)
        soonest = elapsed
    load.next_turn = math.inf
    if soonest < math.inf:
        load.next_tick = load.first_tick + max(tick + 1, math.ceil((soonest - TIME_ROUNDING) / load.period))
        load.next_turn = load.next_tick * load.period


@compilable
def _value(series: Series, elapsed: float) -> float:
    times, values, index = series.times, series.values, series.index
    if series.wave_period:
        return wave_level(values[0], values[1], series.wave_period, min(elapsed, times[1]))
    if series.is_joined and index + 1 < len(times):
        return ramp_level(values[index], values[index + 1], times[index + 1] - times[index], elapsed - times[index])
    return values[index]


@compilable
def seek(series: Series, origin: float, time: float) -> float:
    """Move on to the value that holds at `time`, and give the time of the next. The series begins at `origin`."""
    times = series.times
    while series.index + 1 < len(times):
        following = origin + times[series.index + 1]
        if following > time:
            return following
        series.index += 1
    return math.inf


@compilable
def share_out(load: Load, pods: Pods, sizes: list[Size], now: float) -> None:
    if load.is_stale:
        load.is_stale = False
        _take_on_pods(load, pods, sizes, now)
    queue = load.queue
    line = queue.line
    load.rounds.append(
        Round(now, pods.desired, pods.ready, queue.arrival_rate, capacity(queue), line.waiting, oldest_wait(line))
    )
    load.is_held_back = load.needs_pods and not pods.ready
    for source in load.sources:
        is_per_pod = load.per_replica and not source.is_external
        source.total = source.level * pods.ready if is_per_pod else source.level
        source.totals_sent.append(source.total)
        load.is_held_back |= source.total > source.most
        if pods.ready and not source.is_external:
            amount = source.level if is_per_pod else source.level / pods.ready
            _note_share(source.shares, Share(now, amount, load.container), load.remembers)
    if load.allows_oom:
        _overfill(load, pods, sizes, now)


@compilable
def _take_on_pods(load: Load, pods: Pods, sizes: list[Size], now: float) -> None:
    cpu = memory = math.inf
    for batch in pods.batches:
        if batch.is_ready:
            batch.loaded_at = min(batch.loaded_at, now)
            server = sizes[batch.size].cpu[load.container]
            if server.limit < math.inf:
                cpu = min(cpu, (server.most - server.baseline) * pods.ready)
            server = sizes[batch.size].memory[load.container]
            if server.limit < math.inf and not load.allows_oom:
                memory = min(memory, (server.most - server.baseline) * pods.ready)
    load.sources[CPU_SOURCE].most = cpu
    load.sources[MEMORY_SOURCE].most = memory


@compilable
def _note_share(shares: list[Share], share: Share, remembers: float) -> None:
    last = shares[-1]
    if math.isnan(share.amount) and math.isnan(last.amount):
        return
    if share.amount != last.amount or share.container != last.container:
        shares.append(share)
        while shares[1].start < share.start - remembers:
            del shares[0]


@compilable
def _overfill(load: Load, pods: Pods, sizes: list[Size], now: float) -> None:
    """Schedule the OOM kill of the containers that try to hold more memory than their limit."""
    share = load.sources[MEMORY_SOURCE].shares[-1].amount
    for batch in pods.batches:
        server = sizes[batch.size].memory[load.container]
        if batch.is_ready and share + server.baseline > server.limit:
            batch.dies_at = min(batch.dies_at, now + _FILL_SECONDS)
            batch.dying = load.container
            pods.next_change = min(pods.next_change, batch.dies_at)
