"""A modelled workload's pods, in batches: those that were made together start, become ready and are sampled alike."""

import copy
import math
from dataclasses import dataclass, replace

from .._scenario.scenario import Scenario
from .._workload.replacement import is_replaced


@dataclass(slots=True)
class Batch:
    """`number` is its first pod's."""

    number: int
    count: int
    created_at: float
    ready_at: float
    available_at: float
    startup_ends_at: float
    ready: bool = False
    loaded_at: float = math.inf
    outdated: bool = False


class Observer:
    """Told of what happens, in order."""

    def pods_changed(self, now: float, numbers: range, change: str) -> None: ...

    def scale_changed(self, now: float, desired: int, ready: int) -> None: ...

    def replaced(self, now: float) -> None: ...


class Pods:
    """`batches` has the oldest first, so the ready ones lead. `new` are its last ones, whose samples show a start."""

    def __init__(self, scenario: Scenario, observer: Observer) -> None:
        self.batches: list[Batch] = []
        self.new: list[Batch] = []
        self.desired, self.count, self.ready = scenario.workload.replicas, 0, 0
        self.next_change = math.inf
        self._observer, self._strategy, self._made = observer, scenario.workload.strategy, 0
        self._pod_start, self._startup = scenario.timings.pod_start, scenario.pod.default.startup_seconds
        self._ready_after = max(self._pod_start, scenario.workload.ready_after)
        self._replacing: int | None = None  # the count at which a rollout or kill began
        self._told: tuple[int, int] | None = None

    def start(self) -> None:
        """The first pods have just become ready, and have their start-up behind them."""
        for count in [1] * self.desired if self._strategy.ordered else [self.desired] * bool(self.desired):
            self._add(0.0, Batch(0, count, -self._pod_start, 0.0, 0.0, -math.inf))
        self.change(0.0)

    def fork(self, observer: Observer) -> "Pods":
        twin = copy.copy(self)
        twin._observer, twin.batches = observer, [*map(copy.copy, self.batches)]
        twin.new = twin.batches[len(twin.batches) - len(self.new) :]
        return twin

    def numbers(self) -> list[int]:
        """Of the ready pods."""
        return [batch.number + n for batch in self.batches if batch.ready for n in range(batch.count)]

    def scale_to(self, now: float, desired: int) -> None:
        self.desired = desired
        self._reconcile(now)

    def replace(self, now: float, kill: int) -> None:
        """The oldest are killed. With none to kill, all are rolled out."""
        self._replacing, new = self.desired, sum(batch.count for batch in self.new)
        self.batches = [
            replace(batch, number=batch.number + n, count=1, outdated=batch.outdated or not kill)
            for batch in self.batches
            for n in range(batch.count)
        ]
        self.new = self.batches[len(self.batches) - new :]
        for batch in self.batches[:kill]:
            self._remove(now, batch, 1, "retired")
        self._reconcile(now)

    def change(self, now: float) -> None:
        for batch in self.new:
            if batch.ready_at <= now and not batch.ready:
                batch.ready = True
                self.ready += batch.count
                self._observer.pods_changed(now, range(batch.number, batch.number + batch.count), "ready")
        self._announce(now)  # a rollout's surge, before the old pod goes
        self._reconcile(now)

    def _reconcile(self, now: float) -> None:
        one_by_one = self._replacing is not None or self._strategy.ordered
        while one_by_one and (moves := self._strategy.next_moves(now, self.desired, self.batches)) != ([], 0):
            for batch in reversed(moves[0]):
                self._remove(now, batch, 1, *["retired"] * batch.outdated)
            for _ in range(moves[1]):
                self._make(now, 1)
        while not one_by_one and self.count > self.desired:
            self._remove(now, self.batches[-1], min(self.count - self.desired, self.batches[-1].count))
        if not one_by_one and self.count < self.desired:
            self._make(now, self.desired - self.count)
        times = [batch.ready_at for batch in self.new if not batch.ready]
        times += [batch.available_at for batch in self.batches if batch.available_at > now] if one_by_one else []
        self.next_change = min(times, default=math.inf)
        self._announce(now)
        if self._replacing is not None and is_replaced(self.batches, self.ready, self._replacing, self.desired):
            self._replacing = None
            self._observer.replaced(now)

    def _make(self, now: float, count: int) -> None:
        ready_at = now + self._ready_after
        self._add(now, Batch(0, count, now, ready_at, ready_at + self._strategy.min_ready, now + self._startup))

    def _add(self, now: float, batch: Batch) -> None:
        batch.number, self._made = self._made + 1, self._made + batch.count
        self.batches.append(batch)
        self.new.append(batch)
        self.count += batch.count
        self._observer.pods_changed(now, range(batch.number, batch.number + batch.count), "added")

    def _remove(self, now: float, batch: Batch, count: int, *why: str) -> None:
        batch.count -= count
        self.count -= count
        self.ready -= count * batch.ready
        for batches in (self.batches, self.new) if not batch.count else ():
            if batches and batches[-1] is batch:
                batches.pop()
            else:
                batches[:] = [each for each in batches if each is not batch]
        last = batch.number + batch.count + count - 1
        for change in (*why, "removed"):
            self._observer.pods_changed(now, range(last, last - count, -1), change)

    def _announce(self, now: float) -> None:
        if self._told != (counts := (self.desired, self.ready)):
            self._told = counts
            self._observer.scale_changed(now, *counts)
