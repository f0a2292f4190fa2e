"""The platform as last seen, folded from the stream."""

import copy
import math
from collections.abc import Callable

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import (
    ApplicationRead,
    AutoscalerRead,
    ConditionChanged,
    CountConfirmed,
    Event,
    HpaDecided,
    KedaDecided,
    PlatformNoted,
    PodDescribed,
    QueueRead,
    RecommendationChanged,
    ReplacementChanged,
    ReplicaChanged,
    RequestsChanged,
    ScaleChanged,
    WatchChanged,
)
from .._core.moves import Moves
from .._scenario.schema import ClusterTimings
from .share_history import ShareHistory

_NOTES_KEPT = 200
_OLDEST_SAMPLE = 90.0
AUTOSCALERS = ("hpa", "keda", "vpa")  # as the subjects of their notes begin


class PlatformState:
    """A listener. Containers are keyed by name, and the one that takes load by default also by the empty string."""

    def __init__(self, autoscaler: Callable[[], Hpa | None] = lambda: None) -> None:
        self.autoscaler = autoscaler
        self.reading_patience = 180.0
        self.shares = ShareHistory()
        self.desired = self.ready = 0
        self.last_rescale: ScaleChanged | None = None  # the last event that changed `desired`
        self.desired_before = 0  # what `desired` was until then
        self.established = 0  # replicas that have been ready and were not scaled away
        self.scaled_away = 0  # over the whole run
        self.scaled_up_at = -math.inf
        self.ready_rose_at = -math.inf
        self.moves = Moves()
        self.decided: HpaDecided | None = None
        self.polled: KedaDecided | None = None
        self.queue: QueueRead | None = None
        self.replaced_at = -math.inf
        self.replacing = False  # a step's rollout or kill is under way
        self.pod_added_at = -math.inf
        self.retired: dict[str, float] = {}  # the pods that a rollout, a kill or a VPA has removed, and when
        self.application: tuple[ApplicationRead, ...] = ()  # the readings that an HPA's may be as old as
        self.confirmed_at = math.inf  # a platform in this process needs no fresh read
        self.requests: dict[str, dict[str, dict[str, int]]] = {}  # pod, container, resource
        self.recommendations: dict[str, dict[str, int]] = {}  # container, resource
        self.recommendations_set_by: dict[str, dict[str, str]] = {}  # the same, with the bound that each is at
        self.limits: dict[str, float] = {}  # under a VPA, of the loaded container: the means over the pods
        self.highest_limits: dict[str, float] = {}  # that the container has had
        self.raised_to_limit: set[str] = set()  # requests that a VPA has raised to a limit which it left alone
        self._first_size: dict[str, dict[str, float]] = {}
        self._described_container = ""
        self.has_vpa = False
        self.is_predicted = False
        self.first_recommended_at = 0.0
        self.conditions: dict[str, bool] = {}
        self.broken_watches: dict[str, float] = {}  # each with the time of its last word
        self.readings: dict[tuple[str, str], AutoscalerRead] = {}  # by container and resource
        self.notes: dict[str, PlatformNoted] = {}  # the newest on each subject

    def __call__(self, event: Event) -> None:
        self.shares.note(event, self.ready)
        match event:
            case ScaleChanged():
                self._note_count(event)
            case AutoscalerRead():
                self.readings[event.container, event.resource] = event
                self.moves.add_reading(event)
            case QueueRead():
                self.queue = event
            case HpaDecided():
                self.decided = event
                self.moves.add_decision(event)
            case KedaDecided():
                self.polled = event
                self.moves.add_decision(event)
            case ApplicationRead():
                recent = [each for each in self.application if each.t > event.t - _OLDEST_SAMPLE]
                self.application = (*recent, event)
            case ReplacementChanged():
                self.replacing = event.under_way
                self.replaced_at = event.t
            case ReplicaChanged(change="added") if event.t or self.replacing:
                self.pod_added_at = event.t
            case ReplicaChanged(change="retired" | "evicted"):
                self.retired[event.replica] = event.t
                self.established = max(min(self.established, self.ready) - 1, 0)
            case PlatformNoted():
                self.moves.add_note(event)
                self.notes.pop(event.subject, None)
                self.notes[event.subject] = event
                if len(self.notes) > _NOTES_KEPT:
                    del self.notes[next(subject for subject in self.notes if not subject.startswith(AUTOSCALERS))]
            case ConditionChanged():
                self.conditions[event.condition] = event.holds
            case PodDescribed():
                self._note_limits(event)
            case CountConfirmed():
                self.confirmed_at = event.since
            case WatchChanged(broken=True) if event.watch != "events":  # those only explain
                self.broken_watches[event.watch] = event.t if event.since is None else event.since
            case WatchChanged():
                self.broken_watches.pop(event.watch, None)
            case RequestsChanged():
                self.requests.setdefault(event.replica, {})[event.container] = event.requests
            case RecommendationChanged():
                if not self.recommendations:
                    self.first_recommended_at = event.t
                self.recommendations[event.container] = event.target
                self.recommendations_set_by[event.container] = event.set_by
            case ReplicaChanged(change="terminating" | "removed"):
                self.requests.pop(event.replica, None)

    def _note_count(self, event: ScaleChanged) -> None:
        if not event.crashed:
            self.scaled_away += max(0, self.desired - event.desired)
        if event.t and event.desired > self.desired:
            self.scaled_up_at = event.t
        if event.t and event.ready > self.ready:
            self.ready_rose_at = event.t
        if event.desired != self.desired:
            self.last_rescale = event
            self.desired_before = self.desired
        self.moves.add_count(event)
        self.desired = event.desired
        self.ready = event.ready
        self.established = min(event.desired, max(self.established, event.ready))

    def _note_limits(self, event: PodDescribed) -> None:
        self.has_vpa = bool(event.resized)
        self.limits = event.resized["limits"] if event.resized else {}
        before = self.highest_limits if event.container == self._described_container else {}
        self.highest_limits = {key: max(limit, before.get(key, 0)) for key, limit in self.limits.items()}
        self._described_container = event.container
        if size := event.resized:
            if not before:
                self._first_size = size
            first = self._first_size
            self.raised_to_limit = {
                key
                for key, limit in self.limits.items()
                if first["requests"].get(key, 0) < size["requests"].get(key, 0) == limit == first["limits"].get(key)
            }

    def take_timings(self, timings: ClusterTimings) -> None:
        self.reading_patience = timings.reading_patience
        self.shares.reach = timings.sample_reach

    def reading(self, metric: Metric) -> AutoscalerRead | None:
        """Give the newest reading of this metric, or None while the HPA cannot read it."""
        read = self.readings.get((metric.container or "", metric.load))
        return read if read and read.total is not None else None

    @property
    def awaits_recommendation(self) -> bool:
        """Whether a VPA has yet to make its first recommendation, and so has not seen the pods."""
        return self.has_vpa and not self.recommendations

    @property
    def awaits_operator(self) -> bool:
        """Whether KEDA has yet to poll, or has found a trigger active and is about to wake the workload."""
        hpa = self.autoscaler()
        if not isinstance(hpa, KedaHpa) or hpa.keda.spec.is_paused:
            return False
        active = self.conditions.get("Active")
        return active is None or (active and not self.desired and not hpa.keda.spec.is_set("paused-scale-out"))

    def spare(self, replicas: int) -> int:
        """Give a number that, added to a later `scaled_away`, counts the `replicas` that may have gone on purpose."""
        return replicas - self.desired - self.scaled_away

    def copy(self) -> "PlatformState":
        twin = PlatformState()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        twin.shares = self.shares.copy()
        return twin
