"""The platform as last seen, folded from the stream."""

import copy

from .._core.events import (
    AutoscalerRead,
    ConditionChanged,
    Event,
    PlatformNoted,
    RecommendationChanged,
    ReplicaChanged,
    RequestsChanged,
    ScaleChanged,
    WatchChanged,
)
from .._core.load import label

_NOTES_KEPT = 200
_NOTES_QUOTED = 12
_AUTOSCALERS = ("hpa", "vpa")


class PlatformState:
    """Containers go by name, and the one that takes load by default by "" as well."""

    def __init__(self) -> None:
        self.desired = 0
        self.ready = 0
        self.requests: dict[str, dict[str, dict[str, int]]] = {}  # pod, container, resource
        self.recommendations: dict[str, dict[str, int]] = {}  # container, resource
        self.conditions: dict[str, bool] = {}
        self.broken_watches: set[str] = set()
        self._readings: dict[str, AutoscalerRead] = {}
        self._notes: dict[str, PlatformNoted] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case ScaleChanged():
                self.desired, self.ready = event.desired, event.ready
            case WatchChanged():
                (self.broken_watches.add if event.broken else self.broken_watches.discard)(event.watch)
            case ConditionChanged():
                self.conditions[event.condition] = event.holds
            case AutoscalerRead():
                self._readings[event.resource] = event
            case RequestsChanged():
                self.requests.setdefault(event.replica, {})[event.container] = event.requests
            case RecommendationChanged():
                self.recommendations[event.container] = event.target
            case ReplicaChanged(change="terminating" | "removed"):
                self.requests.pop(event.replica, None)
            case PlatformNoted():
                self._notes.pop(event.subject, None)
                self._notes[event.subject] = event
                if len(self._notes) > _NOTES_KEPT:
                    del self._notes[next(subject for subject in self._notes if not subject.startswith(_AUTOSCALERS))]

    def copy(self) -> "PlatformState":
        twin = PlatformState()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def unread(self) -> list[str]:
        """The metrics that the HPA cannot read just now."""
        return [label(key) for key, read in self._readings.items() if read.total is None]

    def total_read(self, resource: str) -> float | None:
        return self._readings[resource].total if resource in self._readings else None

    def explain(self, since: float) -> list[str]:
        """The autoscaler's readings and conditions, then the newest of what else was noted from `since` on."""
        lines = [f"the HPA's reading of {label(key)}: {read.text}" for key, read in self._readings.items()]
        own = [note for note in self._notes.values() if note.subject.startswith(_AUTOSCALERS)]
        rest = [note for note in self._notes.values() if note not in own and (note.warning or note.t >= since)]
        rest = sorted(rest, key=lambda note: note.warning)[-_NOTES_QUOTED:]
        return lines + [f"{note.subject}: {note.reason}: {note.message}" for note in own + rest]
