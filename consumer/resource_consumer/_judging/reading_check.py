"""Whether the HPA has read a step's load. Until it has, nothing that it does or leaves undone says anything."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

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
from .delivery.account import DeliveryAccount
from .other_usage import OtherUsage
from .platform_state import PlatformState

ONE_SYNC = 0.5  # a reading, and the count that it led to, are told at most this far apart
USUAL_LAG = 60.0  # from a new load to a stock HPA's reading of it


class ReadingCheck:
    """A sample takes a while to show a new load in full, so part of one counts if it leads the HPA the same way.

    `state` and `delivery` must hear each event before this does.
    """

    def __init__(
        self, hpa: Hpa, state: PlatformState, delivery: DeliveryAccount, settings: Settings, load: Load, start: float
    ) -> None:
        self._first_hpa = hpa
        self.other_usage = OtherUsage(hpa, state)
        self.informed = False  # it has read this load, and still can
        self.informed_at: float | None = None
        self.matched = False  # it has read the present level in full
        self.pressed = False  # its reading calls for a move from the present count, as the load does
        self.prompted = False  # the count has moved, as its reading and the load both call for
        self.unreadable_seconds = self.blind_seconds = 0.0  # up to `_updated_at`
        self._state = state
        self._delivery = delivery
        self._settings = settings
        self._load = load
        self._levels = dict(load.levels)  # of each replica, if the load is
        self._began = self._count = state.desired
        self._matched_levels: dict[tuple[str | None, str], float] = {}
        self._unreadable = False
        self._was_lowered_to_idle = False
        self._unreadable_from = self._unreadable_until = -math.inf  # the latest such spell
        self.container = load.container
        self.start = self._updated_at = start
        self._update(start)

    def __call__(self, event: Event) -> None:
        if isinstance(event, LoadForeseen):
            self._levels = {resource: levels[-1] for resource, levels in event.levels.items()}
            return
        if isinstance(event, TickSent) and event.reshared:
            return
        if isinstance(event, TickSent) and not self._load.per_replica and event.levels != self._levels:
            self._levels = event.levels
        elif isinstance(event, TickSent) and self._load.per_replica and event.replicas:
            self._levels = Load(event.levels, per_replica=True).totals(1 / event.replicas)
        elif not isinstance(event, AutoscalerRead | ScaleChanged) and (
            self.matched or not isinstance(event, LoadJudged | ApplicationRead)
        ):
            return
        self._update(event.t)

    @property
    def hpa(self) -> Hpa:
        """As it is now, since a VPA changes the requests that it goes by."""
        hpa = self._state.autoscaler() or self._first_hpa
        if not self._load.unreachable:
            return hpa
        return hpa.under(self._load, falls_back=self._state.conditions.get("Fallback", False))

    @property
    def read_at(self) -> float:
        return max((each.t for each in self._readings()), default=-math.inf)

    @property
    def may_be_stale(self) -> bool:
        """Whether its reading may still be of the step before, however close it is."""
        return self._updated_at < self.start + USUAL_LAG

    @property
    def starting(self) -> dict[str, int]:
        """What each new pod uses to start, if its reading may show that."""
        return self.other_usage.starting(self._updated_at, USUAL_LAG)

    @property
    def is_held_back(self) -> bool:
        newest = (self._delivery.newest(metric.load) for metric in self.hpa.spec.metrics)
        return any(each and each.over_limit for each in newest)

    @property
    def sees_all_it_can(self) -> bool:
        """Whether it has read all of the load that the pods' limit lets through."""
        return self.is_held_back and self.matched and self.is_of_present_pods

    @property
    def seconds_filling(self) -> float:
        """For how long the memory that it reads was not yet there."""
        reads_memory = any(metric.load == MEMORY for metric in self.hpa.spec.metrics)
        return self._delivery.fill_seconds if reads_memory else 0.0

    def seconds_blind(self, now: float) -> float:
        return self.blind_seconds + (now - self._updated_at) * (not self.informed)

    def seconds_unreadable(self, now: float) -> float:
        return self.unreadable_seconds + (now - self._updated_at) * self._unreadable

    def last_able_to_move(self, now: float) -> float:
        """The last time, before any sync at `now`, at which it could read its metrics."""
        return self._unreadable_from if self._unreadable or now - self._unreadable_until < ONE_SYNC else now

    def _update(self, now: float) -> None:
        self.blind_seconds, self.unreadable_seconds = self.seconds_blind(now), self.seconds_unreadable(now)
        self._unreadable_until = now if self._unreadable else self._unreadable_until
        self._unreadable_from = self.last_able_to_move(now)
        self._updated_at, count = now, self._state.desired
        if count != self._count:
            self._was_lowered_to_idle |= self._count > count == self.hpa.idle_count
            self._count, self.pressed, self.prompted = count, False, False
        metrics = [] if self.flaps else list(self._metrics())
        self._unreadable = any(not self._state.reading(metric) for metric in metrics)
        self.matched = all([self._has_matched(metric) for metric in metrics])  # noqa: C419 (each remembers its match)
        read = max((each.calls_for for each in self._readings() if each.calls_for is not None), default=None)
        if read is not None:
            wanted, moved = (
                self.proposal(max(each.pods for each in self._readings()) or self._began),
                count - self._began,
            )
            self.prompted |= bool(moved) and min((read - count) * moved, (wanted - count) * moved) >= 0
            self.pressed |= (self._call_at(count, read) - count) * (self.proposal(count) - count) > 0
        if self.informed_at is None and (self.matched or self.pressed or self.prompted):
            self.informed_at = now
        self.informed = self.informed_at is not None and not self._unreadable and not self._is_partway()

    def _call_at(self, count: int, read: int) -> int:
        """What its readings call for now. On the way up, it counts the pods that have no sample yet as idle."""
        if read <= count:
            return read
        calls = [
            self.hpa.proposal(metric, each.total or 0, count)
            if each.pods < count and not metric.is_single_value
            else each.calls_for or 0
            for metric in self.hpa.spec.metrics
            if (each := self._state.reading(metric))
        ]
        return max(count, *calls)

    def _is_partway(self) -> bool:
        """It has followed a part of a new level, and does not yet know that the whole calls for another count."""
        if self.matched or self.pressed or self._levels != self._load.levels:
            return False
        return self.load_calls_for != self._state.desired

    def _readings(self) -> Iterator[AutoscalerRead]:
        return filter(None, map(self._state.reading, self.hpa.spec.metrics))

    def _metrics(self) -> Iterator[Metric]:
        """Those that it has to read. One that the step leaves absent or failing is unreadable on purpose."""
        for metric in self.hpa.spec.metrics:
            served = metric.load in (CPU, MEMORY) or self._asked(metric, self._state.desired) is not None
            if served and self.hpa.looks_at(metric, self._state.desired):
                yield metric

    def _asked(self, metric: Metric, pods: int) -> float | None:
        """What the step puts on this metric, over that many pods."""
        if metric.external:
            read = self._state.reading(metric)
            load = replace(self._load, levels=self._levels)
            return self.hpa.reported(metric, load, pods, near=read.total if read else None)
        level = self._levels.get(metric.load)
        if level is None or not self.hpa.reads(metric, self._load.container):
            return None
        return level * (max(pods, 1) if self._load.per_replica else 1)

    def due(self, metric: Metric, pods: int) -> float | None:
        """The same, with what the pods use besides."""
        asked = self._asked(metric, pods)
        return None if asked is None else asked + self.other_usage.steady(metric, pods)

    def margin(self, metric: Metric, total: float, pods: int) -> float:
        """Give how far a reading may be from `total`. The HPA rounds each pod's value up."""
        rounding = {CPU: 1.0, MEMORY: 0.0}.get(metric.load, 0.001)
        return self._settings.margin(metric.load, total) + pods * rounding

    def arrived(self, metric: Metric, pods: int) -> tuple[float, float] | None:
        """Give the least and the most of the present load that is there to be read, or None if none is asked.

        It is less under a limit, and more where the servers' own usage is above their shares.
        """
        asked = self._asked(metric, pods)
        if asked is None:
            return None
        if not (newest := self._newest_of_this_level(metric, pods)):
            return asked, asked
        scale = self._scale(newest, pods)
        low, high = sorted((asked - newest.held_back * scale, (newest.measured or 0) * scale))
        return low, high

    def _newest_of_this_level(self, metric: Metric, pods: int) -> LoadJudged | None:
        newest, asked = self._delivery.newest(metric.load), self._asked(metric, pods) or 0
        if not newest or newest.measured is None or newest.error != newest.held_back or newest.lag:
            return None
        is_alike = abs(newest.asked * self._scale(newest, pods) - asked) <= self.margin(metric, asked, pods)
        return newest if is_alike else None

    def _scale(self, judged: LoadJudged, pods: int) -> float:
        return pods / max(judged.replicas, 1) if self._load.per_replica else 1

    def _has_matched(self, metric: Metric) -> bool:
        read = self._state.reading(metric)
        if not read or read.total is None or not (arrived := self.arrived(metric, read.pods)):
            return bool(read)
        low, high = arrived
        level, newest = self._levels.get(metric.load, 0.0), self._delivery.newest(metric.load)
        if metric.load not in self.hpa.loads:  # a formula's result
            level = self._asked(metric, 1) or 0.0
        if judged := self._newest_of_this_level(metric, read.pods):
            level -= judged.held_back * self._scale(judged, 1)
        margin = self.margin(metric, self._asked(metric, read.pods) or 0, read.pods)
        least, most = self.other_usage.band(metric, read.pods, self._updated_at, USUAL_LAG)
        margin, steady = margin + self._settings.tolerance * least, self.other_usage.steady(metric, read.pods)
        # Where we cannot see all that it reads, it is enough that the difference changes nothing.
        unverified = bool(newest and newest.outcome is Outcome.UNVERIFIED) or not read.pods
        proposals = [self.hpa.proposal(metric, each + steady, read.pods) for each in (low, high)]
        alike = self.hpa.clamp(read.calls_for or 0) in map(self.hpa.clamp, proposals)
        is_polled = not read.pods and self.hpa.activation(metric) is not None  # KEDA's own reading, which is exact
        if is_polled:
            alike, unverified = bool(read.calls_for) in map(bool, proposals), False
        allowed = "other_load" in self._delivery.allow
        shared = allowed or (alike and self.hpa.reads_several_containers(metric))
        close = low + least - margin <= read.total and (read.total <= high + most + margin or shared)
        # Two loads can be within the margin of each other, and on either side of the HPA's tolerance.
        if (close and (alike or allowed or not (self.may_be_stale or is_polled))) or (alike and unverified):
            self._matched_levels[metric.container, metric.load] = level
        matched = self._matched_levels.get((metric.container, metric.load))
        return matched is not None and abs(matched - level) <= self._settings.margin(metric.load, level)

    def proposal(self, pods: int) -> int:
        """For the load as asked. A metric that the step does not drive counts as the HPA reads it."""
        proposals = [0]
        for metric in self.hpa.spec.metrics:
            read, asked = self._state.reading(metric), self.due(metric, pods)
            if (total := read.total if read and asked is None else asked) is not None:
                proposals.append(self.hpa.proposal(metric, total, pods) if pods or metric.external else 0)
        return max(proposals)

    @property
    def load_flaps(self) -> bool:
        """Whether this load has KEDA lower the count to an idle one above zero, from which the HPA raises it again."""
        hpa = self.hpa
        if not (isinstance(hpa, KedaHpa) and hpa.idle_count) or hpa.keda.spec.is_paused:
            return False
        return self.count_from(hpa.spec.min_replicas) == hpa.idle_count

    @property
    def flaps(self) -> bool:
        """Whether KEDA has been seen to do so in this step. The HPA may then never get to read a metric."""
        return self._was_lowered_to_idle and self.load_flaps

    @property
    def moved_against_the_load(self) -> bool:
        """Whether the count has gone a way that this load never called for. Something before the step did that."""
        moved, wanted = self._state.desired - self._began, self.hpa.clamp(self.proposal(self._began)) - self._began
        if moved > 0 and self.starting:
            return False
        ways = wanted, self.count_from(self._began) - self._began  # KEDA's operator may go another than its HPA
        return bool(moved) and all(moved * way <= 0 for way in ways) and self.load_calls_for != self._state.desired

    @property
    def moved_on_the_past(self) -> bool:
        """Whether it has moved against the run's first load before reading it, so on samples from before the run."""
        is_first_load = self._state.shares.first_loaded_round >= self._delivery.first_round
        return is_first_load and self.informed_at is None and self.moved_against_the_load

    @property
    def totals(self) -> dict[str, float | None]:
        """What the step puts on each metric."""
        return {metric.load: self.due(metric, self._state.desired) for metric in self.hpa.spec.metrics}

    def count_from(self, count: int, proposal: int | None = None) -> int:
        """Where the load takes that count to."""
        proposal = self.proposal(count) if proposal is None else proposal
        return self.hpa.count_for(proposal, self.totals, count, active=self._state.conditions.get("Active", False))

    @property
    def load_calls_for(self) -> int:
        return self.count_from(self._state.desired)

    @property
    def resting_count(self) -> int:
        """Where this load takes the present count in the end."""
        count, seen = self._state.desired, set()
        while count not in seen:
            seen.add(count)
            count = self._allowed(count, self.count_from(count))
        return count

    @property
    def reading_calls_for(self) -> int:
        count = self._state.desired
        call = max((each.calls_for or 0 for each in self._readings()), default=count)
        return self._allowed(count, self.count_from(count, call))

    def _allowed(self, count: int, wanted: int) -> int:
        """Give `wanted`, unless the HPA never moves that way from `count`."""
        spec = self.hpa.spec
        if self.hpa.clamp(count) != count or self.hpa.clamp(wanted) != wanted:  # its policies have no say in that
            return wanted
        rules = spec.behavior and (spec.behavior.scale_up if wanted > count else spec.behavior.scale_down)
        lacks_a_metric = not all(map(self._state.reading, spec.metrics))
        is_barred = (rules and rules.select_policy == "Disabled") or (wanted < count and lacks_a_metric)
        return count if is_barred else wanted

    @property
    def is_of_present_pods(self) -> bool:
        state = self._state
        return not state.desired or all(each.pods in (state.desired, state.ready) for each in self._readings())

    @property
    def is_settled(self) -> bool:
        """Whether its own reading, taken of the present pods, calls for no further move."""
        count = self._state.desired
        calls = [each.calls_for or 0 for each in self._readings() if each.pods == count or not count]
        current = len(calls) == len([*self._readings()])
        return self.matched and current and self.count_from(count, max(calls, default=count)) == count

    def undriven_cause(self, least: int) -> str:
        """The metric that alone calls for `least` replicas, if the step drives another that does not."""
        count, metrics = self._state.desired, self.hpa.spec.metrics
        asked = {id(metric): self.due(metric, count) for metric in metrics}
        driven = [self.hpa.proposal(m, total, count) for m in metrics if (total := asked[id(m)]) is not None]
        if not driven or self.hpa.clamp(max(driven)) >= least or "other_load" in self._delivery.allow:
            return ""
        # A cron trigger and a fallback are part of what is being tested.
        idle = [each for each in metrics if asked[id(each)] is None and self.hpa.activation(each) is None]
        undriven = map(self._state.reading, idle)
        return next((read.text for read in undriven if read and (read.calls_for or 0) >= least), "")

    def application_cause(self, least: int) -> str:
        """The application's own usage, if that alone calls for `least` replicas."""
        for metric in self.hpa.spec.metrics if "other_load" not in self._delivery.allow else ():
            own = max(self.other_usage.application(metric, self._began))
            if own and self._began and self.hpa.proposal(metric, own, self._began) >= least:
                return f"{label(metric.load)} of {format_amount(metric.load, own)}"
        return ""

    def application_change(self, is_expected: Callable[[int], bool]) -> str:
        """How the application's own usage has changed in this step, if only that calls for an unexpected count."""
        pods, usage = max(self._began, 1), self.other_usage
        for metric in self.hpa.spec.metrics if "other_load" not in self._delivery.allow else ():
            ours = (self._asked(metric, pods) or 0) + self.hpa.baseline(metric) * pods
            (first,), recent = usage.application(metric, pods, at_first=True), usage.application(metric, pods)
            fitting = {
                own: is_expected(self.hpa.clamp(self.hpa.proposal(metric, ours + own, pods)))
                for own in (first, *recent)
            }
            if fitting[first] and (unfit := [own for own in recent if not fitting[own]]):
                before, after = (format_amount(metric.load, own) for own in (first, unfit[-1]))
                return f"the application's own {label(metric.load)} went from {before} to {after}"
        return ""

    def what_is_missing(self) -> str:
        for metric in self._metrics():
            name, read = label(metric.load), self._state.reading(metric)
            if not read and not self._state.desired and self.hpa.activation(metric) is not None:
                return f"KEDA has not read {name}: see that its operator runs, and that no NetworkPolicy keeps it out"
            if not read or read.total is None:
                return f"it cannot read {name}: give it longer, or see what serves its metrics"
            if not self._has_matched(metric):
                seen, asked = (
                    format_amount(metric.load, each or 0) for each in (read.total, self.due(metric, read.pods))
                )
                return f"it last read {seen} of {name}, not {asked}: {self._why_late(metric)}"
        return "it read it only later"

    def _why_late(self, metric: Metric) -> str:
        keda = self.hpa.keda if isinstance(self.hpa, KedaHpa) else None
        trigger = keda.triggers.get(metric.load) if keda else None
        if keda and trigger and (trigger.cached or not self._state.desired):
            return f"KEDA's pollingInterval is {format_duration(keda.spec.polling_interval)}"
        return "its samples are late, or not of this load"
