"""What happened besides the load, in bounded memory."""

from dataclasses import dataclass

from ..._core.events import (
    Event,
    HpaDecided,
    Notice,
    PlatformNoted,
    RecommendationChanged,
    ReplicaChanged,
    RequestsChanged,
    RunStarted,
    SetupChanged,
)
from ..._core.load import describe_levels
from ..._core.reasons import describe_decision
from .series import Ends

_KEPT_AT_EACH_END = 75
_TOGETHER = 0.1  # seconds within which like changes to several replicas make one entry
_ALARMING_CHANGES = frozenset({"restarted", "oom_killed"})
_NOTABLE_CHANGES = _ALARMING_CHANGES | {"evicted", "resized"}
_MOST_NOTES = 100


@dataclass(slots=True)
class Entry:
    t: float
    number: int
    subject: str
    what: str
    message: str
    warning: bool
    others: int = 0


class Timeline:
    """Warnings and changes to replicas are each kept apart, so that a flood of one kind pushes out no other.

    A prediction's timeline has only trouble and what a VPA did. Its notices are about no moment, and are in `notes`.
    """

    def __init__(self) -> None:
        self._decided = "", 0
        self.count = 0
        self.notes: dict[str, None] = {}  # each once, in order
        self._is_predicted = False
        self._kinds = {
            (warning, replica): Ends[Entry](_KEPT_AT_EACH_END) for warning in (False, True) for replica in (False, True)
        }
        self._last_change: Entry | None = None
        self._targets: dict[str, dict[str, int]] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._is_predicted = event.predicted
            case Notice() if self._is_predicted:
                if not event.warning and len(self.notes) < _MOST_NOTES:
                    self.notes[event.message] = None
            case _ if self._is_predicted and _is_routine(event):
                pass
            case ReplicaChanged():
                self._add_change(event.t, event.replica, event.change, event.detail)
            case RequestsChanged() if event.container:
                self._add_change(
                    event.t, event.replica, "requests", f"{event.container}: {describe_levels(event.requests)}"
                )
            case RecommendationChanged() if event.container and self._targets.get(event.container) != event.target:
                self._targets[event.container] = event.target
                self._add(event.t, event.container, "recommendation", describe_levels(event.target), False)
            case HpaDecided() if not event.quoted and (event.reason, event.proposal) != self._decided:
                self._decided = event.reason, event.proposal
                self._add(event.t, "hpa sync", event.reason, describe_decision(event), False)
            case PlatformNoted():
                self._add(event.t, event.subject, event.reason, event.message, event.warning)
            case SetupChanged():
                writer = f", by {event.by}" if event.by else ""
                self._add(event.t, event.subject, "changed", event.change + writer, True)
            case Notice():
                self._add(event.t, "driver", "warning" if event.warning else "notice", event.message, event.warning)

    def _add_change(self, t: float, replica: str, change: str, detail: str) -> None:
        last = self._last_change
        what = change.replace("_", " ")
        if last and (last.what, last.message) == (what, detail) and t - last.t < _TOGETHER and last.subject != replica:
            last.others += 1
        else:
            self._last_change = self._add(t, replica, what, detail, change in _ALARMING_CHANGES, of_replica=True)

    def _add(self, t: float, subject: str, what: str, message: str, warning: bool, of_replica: bool = False) -> Entry:
        self.count += 1
        entry = Entry(t, self.count, subject, what, message, warning)
        self._kinds[warning, of_replica].add(entry)
        return entry

    def entries(self) -> list[Entry]:
        kept = [entry for ends in self._kinds.values() for entry in ends]
        return sorted(kept, key=lambda entry: entry.number)


def _is_routine(event: Event) -> bool:
    match event:
        case ReplicaChanged():
            return event.change not in _NOTABLE_CHANGES
        case PlatformNoted():
            return not event.warning and event.subject != "vpa"
    # The VPA's own notes tell of its recommendations.
    return isinstance(event, HpaDecided | RequestsChanged | RecommendationChanged)
