"""Each change of the desired count, joined to the decision that made it."""

import re
from dataclasses import dataclass

from .events import AutoscalerRead, HpaDecided, KedaDecided, PlatformNoted, ScaleChanged
from .reasons import describe_decision

# On a cluster, the count, the status and the event each come by a watch of their own.
_SAME_SYNC = 0.5
_EVENT_DELAY = 3.0
_RESCALES = ("SuccessfulRescale", "Rescale", "KEDAScaleTargetActivated", "KEDAScaleTargetDeactivated")
_LIMITS = ("TooManyReplicas", "TooFewReplicas", "ScaleUpLimit", "ScaleDownLimit")


@dataclass(slots=True)
class Move:
    """One change of the desired count. On a cluster, all but the first three fields may be filled in a moment later."""

    t: float
    before: int
    after: int
    decided: HpaDecided | KedaDecided | None = None
    said: str = ""  # by whoever made it
    limit: str = ""  # in the HPA's own words
    read: str = ""

    @property
    def why(self) -> str:
        if isinstance(self.decided, HpaDecided):
            return describe_decision(self.decided)
        return "; ".join(filter(None, [self.said, self.limit, self.read and f"it read {self.read}"]))

    def take(self, decided: HpaDecided | KedaDecided) -> None:
        is_its_own = (decided.current, decided.replicas) == (self.before, self.after)
        is_reproduced = not (isinstance(decided, HpaDecided) and decided.quoted)
        if is_its_own and is_reproduced and not self.decided and abs(decided.t - self.t) < _EVENT_DELAY:
            self.decided = decided


class Moves:
    """Joins each change of the count to its reason. `latest` is None if the last move was not an autoscaler's."""

    def __init__(self) -> None:
        self.latest: Move | None = None
        self._count: int | None = None
        self._readings: dict[tuple[str, str], AutoscalerRead] = {}
        self._limit = ""
        self._unclaimed_note: PlatformNoted | None = None
        self._unclaimed_decision: HpaDecided | KedaDecided | None = None

    def add_count(self, event: ScaleChanged, *, is_set_up: bool = False) -> Move | None:
        before = self._count
        self._count = event.desired
        if is_set_up or before is None or before == event.desired:
            return None
        move = Move(event.t, before, event.desired)
        if event.by or event.crashed:
            self.latest = None
            move.said = f"set by {event.by}" if event.by else "a replica crashed"
            return move
        self.latest = move
        if self._unclaimed_decision:
            move.take(self._unclaimed_decision)
        if self._unclaimed_note and event.t < self._unclaimed_note.t + _EVENT_DELAY:
            move.said = _said(self._unclaimed_note)
        self._unclaimed_note = None
        self._unclaimed_decision = None
        move.read = self._read_at(event.t)
        self._note_limit()
        return move

    def add_decision(self, event: HpaDecided | KedaDecided) -> None:
        if event.replicas == event.current:
            return
        if self.latest and self._count == event.replicas:
            self.latest.take(event)
        else:
            self._unclaimed_decision = event

    def add_reading(self, event: AutoscalerRead) -> None:
        self._readings = {**self._readings, (event.container, event.resource): event}  # so a shallow copy is enough
        latest = self.latest
        if latest and not latest.decided and latest.t < event.t < latest.t + _SAME_SYNC:
            latest.read = self._read_at(event.t)

    def add_note(self, note: PlatformNoted) -> None:
        latest = self.latest
        if note.subject == "hpa ScalingLimited":
            self._limit = note.message if note.reason in _LIMITS else ""
            if latest and note.t < latest.t + _SAME_SYNC:
                self._note_limit()
        elif note.reason in _RESCALES:
            # The model's KEDA tells of its move before it makes it.
            if latest and not latest.said and note.reason != "Rescale" and note.t < latest.t + _EVENT_DELAY:
                latest.said = _said(note)
            else:
                self._unclaimed_note = note

    def _note_limit(self) -> None:
        """An HPA's limits have no part in going to zero and back."""
        if self.latest and self.latest.before and self.latest.after:
            self.latest.limit = self._limit

    def _read_at(self, now: float) -> str:
        """A real KEDA does not report the poll that woke the workload, and the one before it is no reason."""
        current = (each for each in self._readings.values() if each.activation is None or now < each.t + _SAME_SYNC)
        return " and ".join(each.text for each in current)


def _said(note: PlatformNoted) -> str:
    return re.sub(r"^(from \d+ to \d+: |New size: \d+; reason: )", "", note.message)
