"""What each pod has lately been sent. An autoscaler's reading can be of any of it."""

import math
from bisect import bisect_right

from .._core.events import AutoscalerRead, Event, LoadForeseen, LoadJudged, Outcome, TickSent
from .._core.load import EXTERNAL

_NOT_AS_SENT = (Outcome.SATURATED, Outcome.BELOW_IDLE, Outcome.SETTLING)


class ShareHistory:
    """Amounts are for one pod, or for an external metric the whole. `reach` is how old a reading's samples can be."""

    def __init__(self) -> None:
        self.reach = 76.0
        self.replicas = 0  # that the last round went to
        self.first_loaded_round = math.inf
        self._container = ""
        self.present: dict[str, float] = {}
        self._former: dict[str, dict[float, float]] = {}  # each resource's amounts, and when each was last there

    def note(self, event: Event, ready: int) -> None:
        if isinstance(event, TickSent):
            self._note_round(event)
        elif isinstance(event, LoadJudged) and event.outcome in _NOT_AS_SENT and event.measured is not None:
            self._add(event.resource, _share(event.resource, event.measured, event.replicas), event.t)
        elif isinstance(event, LoadForeseen):
            self._note_foreseen(event, ready)
        elif isinstance(event, AutoscalerRead) and event.t <= 0 and event.total is not None:
            self._add(event.resource, _share(event.resource, event.total, event.pods), 0.0)  # from before the run

    def former(self, resource: str, now: float, *, before: float = math.inf) -> list[float]:
        """Give the amounts that have been replaced by the time `before`, and that a reading may still show."""
        amounts = self._former.get(resource, {})
        return [amount for amount, until in amounts.items() if now - self.reach <= until <= before]

    def copy(self) -> "ShareHistory":
        twin = ShareHistory()
        vars(twin).update(vars(self))
        twin._former = {resource: dict(amounts) for resource, amounts in self._former.items()}
        return twin

    def _note_round(self, sent: TickSent) -> None:
        shares = {resource: _share(resource, level, sent.replicas) for resource, level in sent.levels.items()}
        has_idle_past = sent.replicas > self.replicas or sent.container != self._container
        if shares != self.present or has_idle_past:
            for resource in {*shares, *self.present}:
                self._add(resource, self.present.get(resource, 0.0), sent.t)
                if has_idle_past and not resource.startswith(EXTERNAL):
                    self._add(resource, 0.0, sent.t)
        if any(shares.values()):
            self.first_loaded_round = min(self.first_loaded_round, sent.round)
        self.present = shares
        self._container = sent.container
        self.replicas = sent.replicas

    def _note_foreseen(self, event: LoadForeseen, ready: int) -> None:
        first = max(bisect_right(event.times, event.t - self.reach) - 1, 0)
        for resource, levels in event.levels.items():
            for level in (min(levels[first:]), max(levels[first:])):
                self._add(resource, _share(resource, level, ready), event.t)
        self.present = {resource: _share(resource, levels[-1], ready) for resource, levels in event.levels.items()}

    def _add(self, resource: str, amount: float, until: float) -> None:
        amounts = self._former.setdefault(resource, {})
        amounts.pop(amount, None)  # so that the oldest stays first
        amounts[amount] = until
        oldest = next(iter(amounts))
        while amounts[oldest] < until - self.reach:
            del amounts[oldest]
            oldest = next(iter(amounts))


def _share(resource: str, total: float, replicas: int) -> float:
    return total if resource.startswith(EXTERNAL) else total / max(replicas, 1)
