"""Whether the HPA has read a step's load. Until it has, nothing that it does or leaves undone says anything."""

import math
from collections.abc import Iterator

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import (
    ApplicationRead,
    AutoscalerRead,
    Event,
    LoadForeseen,
    LoadJudged,
    Outcome,
    ScaleChanged,
    TickSent,
)
from .._core.load import CPU, MEMORY, Load, label
from .._core.settings import Settings
from .._core.units import format_amount, format_duration
from .delivery.delivery_check import DeliveryCheck
from .demand import Demand
from .platform_state import PlatformState

ONE_SYNC = 0.5  # a reading, and the count that it led to, are told at most this far apart
USUAL_LAG = 60.0  # from a new load to a stock HPA's reading of it


class ReadingCheck:
    """Compares the HPA's readings with the step's `demand`.

    A sample takes a while to show a new load in full, so part of one counts if it leads the HPA the same way.
    `state` and `delivery` must hear each event before this does.
    """

    def __init__(
        self, hpa: Hpa, state: PlatformState, delivery: DeliveryCheck, settings: Settings, load: Load, start: float
    ) -> None:
        self.demand = Demand(hpa, state, delivery, settings, load)
        self.container = load.container
        self.start = start
        self.first_count = state.desired
        self.informed = False  # the HPA has read this load, and still can
        self.informed_at: float | None = None
        self.matched = False  # the HPA has read the present level in full
        self.calls_for_move = False  # its reading calls for a move from the present count, as the load does
        self.moved_with_the_load = False  # the count has moved, as its reading and the load both call for
        self._state = state
        self._delivery = delivery
        self._settings = settings
        self._matched_levels: dict[tuple[str | None, str], float] = {}
        self._was_lowered_to_idle = False
        self._unreadable = False
        self._unreadable_from = self._unreadable_until = -math.inf  # the latest such spell
        self._unreadable_seconds = self._blind_seconds = 0.0  # up to `_updated_at`
        self._updated_at = start
        self._update(start)

    def __call__(self, event: Event) -> None:
        if isinstance(event, LoadForeseen):
            self.demand.levels = {resource: levels[-1] for resource, levels in event.levels.items()}
        elif isinstance(event, TickSent):
            self._note_tick(event)
        elif isinstance(event, AutoscalerRead | ScaleChanged):
            if event is self._state.last_rescale:
                self._note_rescale()
            self._update(event.t)
        elif isinstance(event, LoadJudged | ApplicationRead) and not self.matched:
            self._update(event.t)

    def _note_tick(self, tick: TickSent) -> None:
        demand = self.demand
        if tick.reshared:
            return
        if demand.load.per_replica and tick.replicas:
            demand.levels = Load(tick.levels, per_replica=True).totals(1 / tick.replicas)
            self._update(tick.t)
        elif not demand.load.per_replica and tick.levels != demand.levels:
            demand.levels = tick.levels
            self._update(tick.t)

    def _note_rescale(self) -> None:
        count = self._state.desired
        if count < self._state.desired_before and count == self.hpa.idle_count:
            self._was_lowered_to_idle = True
        self.calls_for_move = False
        self.moved_with_the_load = False

    @property
    def hpa(self) -> Hpa:
        return self.demand.hpa

    @property
    def read_at(self) -> float:
        return max((each.t for each in self._readings()), default=-math.inf)

    @property
    def starting(self) -> dict[str, int]:
        """Give what each new pod uses to start, if the HPA's reading may show that."""
        return self.demand.other_usage.starting(self._updated_at, USUAL_LAG)

    @property
    def is_held_back(self) -> bool:
        newest = (self._delivery.newest(metric.load) for metric in self.hpa.spec.metrics)
        return any(each and each.over_limit for each in newest)

    @property
    def sees_all_it_can(self) -> bool:
        """Whether the HPA has read all of the load that the pods' limit lets through."""
        return self.is_held_back and self.matched and self.is_of_present_pods

    @property
    def seconds_filling(self) -> float:
        """Give for how long the memory that the HPA reads was not yet there."""
        reads_memory = any(metric.load == MEMORY for metric in self.hpa.spec.metrics)
        return self._delivery.fill_seconds if reads_memory else 0.0

    def seconds_blind(self, now: float) -> float:
        """Give for how long the HPA has not been `informed`."""
        if self.informed:
            return self._blind_seconds
        return self._blind_seconds + (now - self._updated_at)

    def seconds_unreadable(self, now: float) -> float:
        """Give for how long the HPA has had no reading of one of its metrics."""
        if self._unreadable:
            return self._unreadable_seconds + (now - self._updated_at)
        return self._unreadable_seconds

    def last_able_to_move(self, now: float) -> float:
        """Give the last time, before any sync at `now`, at which the HPA could read its metrics."""
        if self._unreadable or now - self._unreadable_until < ONE_SYNC:
            return self._unreadable_from
        return now

    def _update(self, now: float) -> None:
        self._pass_time(now)
        metrics = [] if self.flaps else list(self._metrics())
        self._unreadable = any(not self._state.reading(metric) for metric in metrics)
        matches = [self._has_matched(metric) for metric in metrics]  # every one, since each remembers its match
        self.matched = all(matches)
        self._note_direction()
        if self.informed_at is None and (self.matched or self.calls_for_move or self.moved_with_the_load):
            self.informed_at = now
        self.informed = self.informed_at is not None and not self._unreadable and not self._is_partway()

    def _pass_time(self, now: float) -> None:
        self._blind_seconds = self.seconds_blind(now)
        self._unreadable_seconds = self.seconds_unreadable(now)
        if self._unreadable:
            self._unreadable_until = now
        self._unreadable_from = self.last_able_to_move(now)
        self._updated_at = now

    def _note_direction(self) -> None:
        """Note whether the reading and the load lead the same way: to the present count, and on from it."""
        read = max((each.calls_for for each in self._readings() if each.calls_for is not None), default=None)
        if read is None:
            return
        count = self._state.desired
        moved = count - self.first_count
        sampled_pods = max(each.pods for each in self._readings()) or self.first_count
        wanted = self.demand.proposal(sampled_pods)
        if moved and (read - count) * moved >= 0 and (wanted - count) * moved >= 0:
            self.moved_with_the_load = True
        if (self._call_at(count, read) - count) * (self.demand.proposal(count) - count) > 0:
            self.calls_for_move = True

    def _call_at(self, count: int, read: int) -> int:
        """Give what the readings call for now. On the way up, the HPA counts pods that have no sample yet as idle."""
        if read <= count:
            return read
        calls = []
        for metric in self.hpa.spec.metrics:
            reading = self._state.reading(metric)
            if not reading:
                continue
            if reading.pods < count and not metric.is_single_value:
                calls.append(self.hpa.proposal(metric, reading.total or 0, count))
            else:
                calls.append(reading.calls_for or 0)
        return max(count, *calls)

    def _is_partway(self) -> bool:
        """Whether the HPA has followed part of a new level, and has yet to see that the whole calls for a move."""
        if self.matched or self.calls_for_move or self.demand.levels != self.demand.load.levels:
            return False
        return self.demand.calls_for != self._state.desired

    def _readings(self) -> Iterator[AutoscalerRead]:
        return filter(None, map(self._state.reading, self.hpa.spec.metrics))

    def _metrics(self) -> Iterator[Metric]:
        """Yield the metrics that the HPA must read. One that the step leaves absent or failing is not among them."""
        for metric in self.hpa.spec.metrics:
            served = metric.load in (CPU, MEMORY) or self.demand.asked(metric, self._state.desired) is not None
            if served and self.hpa.looks_at(metric, self._state.desired):
                yield metric

    def _has_matched(self, metric: Metric) -> bool:
        """Say whether any reading has shown the present level of this metric, and remember it if the newest does."""
        read = self._state.reading(metric)
        if not read:
            return False
        arrived = self.demand.arrived(metric, read.pods)
        if not arrived:
            return True
        level = self.demand.level_within_limit(metric, read.pods)
        if self._shows(metric, read, *arrived):
            self._matched_levels[metric.container, metric.load] = level
        matched = self._matched_levels.get((metric.container, metric.load))
        return matched is not None and abs(matched - level) <= self._settings.margin(metric.load, level)

    def _shows(self, metric: Metric, read: AutoscalerRead, low: float, high: float) -> bool:
        """Say whether `read` is a reading of a load between `low` and `high`."""
        assert read.total is not None
        hpa = self.hpa
        demand = self.demand
        steady = demand.other_usage.steady(metric, read.pods)
        proposals = [hpa.proposal(metric, each + steady, read.pods) for each in (low, high)]
        is_polled = not read.pods and hpa.activation(metric) is not None  # KEDA's own reading, which is exact
        if is_polled:
            calls_for_the_same = bool(read.calls_for) in map(bool, proposals)
        else:
            calls_for_the_same = hpa.clamp(read.calls_for or 0) in map(hpa.clamp, proposals)
            # Where we cannot see all that the HPA reads, it is enough that the difference changes nothing.
            newest = self._delivery.newest(metric.load)
            is_unverified = not read.pods or (newest and newest.outcome is Outcome.UNVERIFIED)
            if calls_for_the_same and is_unverified:
                return True

        least, most = demand.other_usage.band(metric, read.pods, self._updated_at, USUAL_LAG)
        margin = demand.margin(metric, demand.asked(metric, read.pods) or 0, read.pods)
        margin += self._settings.tolerance * least
        allows_other_load = "other_load" in self._delivery.allow
        may_be_higher = allows_other_load or (calls_for_the_same and hpa.reads_several_containers(metric))
        is_close = low + least - margin <= read.total and (read.total <= high + most + margin or may_be_higher)
        # Two loads can be within the margin of each other, and on either side of the HPA's tolerance.
        may_be_stale = self._updated_at < self.start + USUAL_LAG
        return is_close and (calls_for_the_same or allows_other_load or not (may_be_stale or is_polled))

    @property
    def flaps(self) -> bool:
        """Whether KEDA has been seen to flap in this step. The HPA may then never get to read a metric."""
        return self._was_lowered_to_idle and self.demand.causes_flapping

    @property
    def moved_against_the_load(self) -> bool:
        """Whether the count has gone a way that this load never called for. Something before the step did that."""
        first = self.first_count
        moved = self._state.desired - first
        if not moved or (moved > 0 and self.starting):
            return False
        by_hpa = self.hpa.clamp(self.demand.proposal(first)) - first
        by_operator = self.demand.count_from(first) - first  # KEDA's operator may go another way than its HPA
        return moved * by_hpa <= 0 and moved * by_operator <= 0 and self.demand.calls_for != self._state.desired

    @property
    def moved_on_old_samples(self) -> bool:
        """Whether the count went against the run's first load before that was read, so on samples from before it."""
        is_first_load = self._state.shares.first_loaded_round >= self._delivery.first_round
        return is_first_load and self.informed_at is None and self.moved_against_the_load

    @property
    def calls_for(self) -> int:
        """Give the count that the HPA's reading takes the present one to."""
        count = self._state.desired
        call = max((each.calls_for or 0 for each in self._readings()), default=count)
        return self.demand.allowed_count(count, self.demand.count_from(count, call))

    @property
    def is_of_present_pods(self) -> bool:
        state = self._state
        return not state.desired or all(each.pods in (state.desired, state.ready) for each in self._readings())

    @property
    def is_settled(self) -> bool:
        """Whether the HPA's own reading, taken of the present pods, calls for no further move."""
        count = self._state.desired
        readings = list(self._readings())
        if not self.matched or (count and any(each.pods != count for each in readings)):
            return False
        call = max((each.calls_for or 0 for each in readings), default=count)
        return self.demand.count_from(count, call) == count

    def what_is_missing(self) -> str:
        for metric in self._metrics():
            name = label(metric.load)
            read = self._state.reading(metric)
            if not read and not self._state.desired and self.hpa.activation(metric) is not None:
                return f"KEDA has not read {name}: see that its operator runs, and that no NetworkPolicy keeps it out"
            if not read:
                return f"it cannot read {name}: give it longer, or see what serves its metrics"
            if not self._has_matched(metric):
                seen = format_amount(metric.load, read.total or 0)
                due = format_amount(metric.load, self.demand.due(metric, read.pods) or 0)
                return f"it last read {seen} of {name}, not {due}: {self._why_late(metric)}"
        return "it read it only later"

    def _why_late(self, metric: Metric) -> str:
        keda = self.hpa.keda if isinstance(self.hpa, KedaHpa) else None
        trigger = keda.triggers.get(metric.load) if keda else None
        if keda and trigger and (trigger.cached or not self._state.desired):
            return f"KEDA's pollingInterval is {format_duration(keda.spec.polling_interval)}"
        return "its samples are late, or not of this load"
