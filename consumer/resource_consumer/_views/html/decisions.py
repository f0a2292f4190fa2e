"""Each change of the desired count, with the reason that the autoscaler gave for it."""

import re
from dataclasses import dataclass

from ..._core.events import AutoscalerRead, PlatformNoted, ScaleChanged
from .series import Ends

_KEPT_AT_EACH_END = 150
# On a cluster, the count, the status and the event each come by a watch of their own.
_SAME_SYNC = 0.5
_EVENT_DELAY = 3.0
_RESCALES = ("SuccessfulRescale", "Rescale", "KEDAScaleTargetActivated", "KEDAScaleTargetDeactivated")
_LIMITS = ("TooManyReplicas", "TooFewReplicas", "ScaleUpLimit", "ScaleDownLimit")


@dataclass(slots=True)
class Decision:
    t: float
    before: int
    after: int
    reason: str
    read: str
    limit: str = ""

    @property
    def why(self) -> str:
        return "; ".join(filter(None, [self.reason, self.limit, self.read and f"it read {self.read}"]))


class Decisions:
    def __init__(self) -> None:
        self.kept = Ends[Decision](_KEPT_AT_EACH_END)
        self._count: int | None = None
        self._readings: dict[tuple[str, str], AutoscalerRead] = {}
        self._limit = ""
        self._unclaimed: PlatformNoted | None = None
        self._latest: Decision | None = None  # unless someone else made it

    def add_count(self, event: ScaleChanged, *, is_set_up: bool) -> None:
        before, self._count = self._count, event.desired
        if is_set_up or before in (None, event.desired):
            return
        assert before is not None
        if event.by or event.crashed:
            self._latest = None
            reason = f"set by {event.by}" if event.by else "a replica crashed"
            self.kept.add(Decision(event.t, before, event.desired, reason, ""))
            return
        note, self._unclaimed = self._unclaimed, None
        reason = _reason(note) if note and event.t < note.t + _EVENT_DELAY else ""
        self._latest = Decision(event.t, before, event.desired, reason, self._read_at(event.t))
        self._note_limit()
        self.kept.add(self._latest)

    def add_reading(self, event: AutoscalerRead) -> None:
        self._readings[event.container, event.resource] = event
        if self._latest and self._latest.t < event.t < self._latest.t + _SAME_SYNC:
            self._latest.read = self._read_at(event.t)

    def add_note(self, note: PlatformNoted) -> None:
        latest = self._latest
        if note.subject == "hpa ScalingLimited":
            self._limit = note.message * (note.reason in _LIMITS)
            if latest and note.t < latest.t + _SAME_SYNC:
                self._note_limit()
        elif note.reason in _RESCALES:
            if latest and not latest.reason and note.t < latest.t + _EVENT_DELAY:
                latest.reason = _reason(note)
            else:
                self._unclaimed = note

    def _note_limit(self) -> None:
        """An HPA's limits have no part in going to zero and back."""
        if self._latest and self._latest.before and self._latest.after:
            self._latest.limit = self._limit

    def _read_at(self, now: float) -> str:
        """A real KEDA does not report the poll that woke the workload, and the one before it is no reason."""
        current = (each for each in self._readings.values() if each.activation is None or now < each.t + _SAME_SYNC)
        return " and ".join(each.text for each in current)


def _reason(note: PlatformNoted) -> str:
    return re.sub(r"^(from \d+ to \d+: |New size: \d+; reason: )", "", note.message)
