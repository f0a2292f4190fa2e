"""A modelled workload's pods, in batches: those that were made together start, become ready and are sampled alike."""

import copy
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._autoscaling.vpa.recommender import Peak
from .._core.load import MEMORY
from .._scenario.scenario import Scenario
from .size import Size

_FILL_SECONDS = 1.0  # from a share above the memory limit to the kill
# The kubelet restarts a container at once, and from then on waits ever longer.
_FIRST_BACK_OFF, _LONGEST_BACK_OFF, _BACK_OFF_RESET = 10, 300, 600


@dataclass(slots=True)
class Batch:
    """`number` is its first pod's. After a restart, `created_at` is when that was, and only `born_at` stays."""

    number: int
    count: int
    created_at: float
    ready_at: float
    available_at: float
    startup_ends_at: float
    size: Size
    born_at: float
    ready: bool = False
    loaded_at: float = math.inf
    outdated: bool = False
    dies_at: float = math.inf
    dying: str = ""  # the container
    killed_at: float | None = None  # until a VPA has heard of it
    restarts: int = 0  # in a row
    killed_after: float | None = None  # seconds of running, the last time
    peaks: Mapping[str, Peak] = field(default_factory=dict)  # the VPA's, by container; replaced, and never changed

    @property
    def numbers(self) -> range:
        return range(self.number, self.number + self.count)


class Observer:
    """Told of what happens, in order."""

    def pods_changed(self, now: float, numbers: range, change: str) -> None: ...

    def sized(self, now: float, batch: Batch) -> None:
        """It is new, or has been resized."""

    def scale_changed(self, now: float, desired: int, ready: int) -> None: ...

    def replaced(self, now: float) -> None: ...


class Pods:
    """`batches` has the oldest first, so the ready ones lead. `new` are its last ones, whose samples show a start.

    `admitted` is the size of the next pod.
    """

    def __init__(self, scenario: Scenario, observer: Observer) -> None:
        self.batches: list[Batch] = []
        self.new: list[Batch] = []
        self.desired, self.count, self.ready = scenario.workload.replicas, 0, 0
        self.next_change = math.inf
        self.admitted, self.resizes = Size(scenario.pod), 0
        self._next_death = math.inf
        self._observer, self._strategy, self._made = observer, scenario.workload.strategy, 0
        self._pod_start, self._startup = scenario.timings.pod_start, scenario.pod.default.startup_seconds
        self._ready_after = max(self._pod_start, 0.0 if scenario.ready_at_once else scenario.workload.ready_after)
        self._replacing: int | None = None  # the count at which a rollout or kill began
        self._told: tuple[int, int] | None = None

    def start(self) -> None:
        """The first pods have just become ready, and have their start-up behind them."""
        for count in [1] * self.desired if self._strategy.ordered else [self.desired] * bool(self.desired):
            self._add(0.0, Batch(0, count, -self._pod_start, 0.0, 0.0, -math.inf, self.admitted, 0.0))
        self.change(0.0)

    def fork(self, observer: Observer) -> "Pods":
        twin = copy.copy(self)
        twin._observer, twin.batches = observer, [*map(copy.copy, self.batches)]
        twin.new = twin.batches[len(twin.batches) - len(self.new) :]
        return twin

    def numbers(self) -> list[int]:
        """Of the ready pods."""
        return [batch.number + n for batch in self.batches if batch.ready for n in range(batch.count)]

    def sizes(self, *, ready: bool) -> Counter[Size]:
        """Of the ready pods, or of all. The newest comes last."""
        sizes: Counter[Size] = Counter()
        for batch in self.batches:
            if batch.ready or not ready:
                sizes[batch.size] += batch.count
        return sizes

    @property
    def edition(self) -> tuple[int, int, int]:
        """It changes whenever `sizes` of all pods does."""
        return self._made, self.count, self.resizes

    @property
    def is_replacing(self) -> bool:
        return self._replacing is not None

    def evict(self, now: float, batch: Batch, count: int) -> None:
        """`refill` must follow."""
        self._remove(now, batch, count, "evicted")

    def refill(self, now: float) -> None:
        self._reconcile(now)

    def resize(self, now: float, batch: Batch, count: int, size: Size) -> None:
        if count < batch.count:
            batch.count -= count
            rest, batch = batch, replace(batch, number=batch.number + batch.count, count=count)
            for batches in (self.batches, self.new):
                batches[:] = [one for each in batches for one in ((each, batch) if each is rest else (each,))]
        batch.size, self.resizes = size, self.resizes + 1
        self._observer.pods_changed(now, batch.numbers, "resized")
        self._observer.sized(now, batch)

    def overfill(self, now: float, container: str, memory: float) -> None:
        """Each ready pod's `container` tries to hold that much, whatever its limit."""
        for batch in self.batches:
            if batch.ready and memory > batch.size.limits[container].get(MEMORY, math.inf):
                batch.dies_at, batch.dying = min(batch.dies_at, now + _FILL_SECONDS), container
                self._next_death = min(self._next_death, batch.dies_at)
                self.next_change = min(self.next_change, batch.dies_at)

    def _restart(self, now: float, batch: Batch) -> None:
        ran = now - batch.created_at
        restarts = batch.restarts * (ran < _BACK_OFF_RESET)
        start = now + min(_FIRST_BACK_OFF * 2 ** min(restarts - 1, 10), _LONGEST_BACK_OFF) * bool(restarts)
        again = replace(
            self._batch(start, batch.count),
            number=batch.number,
            size=batch.size,
            born_at=batch.born_at,
            outdated=batch.outdated,
            restarts=restarts + 1,
            killed_after=ran,
            dying=batch.dying,
            killed_at=now,
            peaks=batch.peaks,
        )
        for batches in (self.batches, self.new):
            batches[:] = [*(each for each in batches if each is not batch), again]
        self.ready -= batch.count
        self._observer.pods_changed(now, batch.numbers, "oom_killed")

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

    def is_running(self, batch: Batch, now: float) -> bool:
        """As opposed to pending."""
        return batch.ready or now >= batch.born_at + self._pod_start

    def change(self, now: float) -> None:
        if self._next_death <= now:
            for batch in [each for each in self.batches if each.dies_at <= now]:
                self._restart(now, batch)
            self._next_death = min((each.dies_at for each in self.batches), default=math.inf)
        for batch in self.new:
            if batch.ready_at <= now and not batch.ready:
                batch.ready = True
                self.ready += batch.count
                self._observer.pods_changed(now, batch.numbers, "ready")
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
        missing = min(self.desired, self._strategy.most_pods) - self.count
        if not one_by_one and missing > 0:
            self._make(now, missing)
        times = [batch.ready_at for batch in self.new if not batch.ready]
        times += [batch.available_at for batch in self.batches if batch.available_at > now] if one_by_one else []
        self.next_change = min([*times, self._next_death])
        self._announce(now)
        before = self._replacing
        if before is not None and self._strategy.is_replaced(self.batches, self.ready, before, self.desired):
            self._replacing = None
            self._observer.replaced(now)

    def _make(self, now: float, count: int) -> None:
        self._add(now, self._batch(now, count))

    def _batch(self, now: float, count: int) -> Batch:
        ready_at = now + self._ready_after
        return Batch(
            0, count, now, ready_at, ready_at + self._strategy.min_ready, now + self._startup, self.admitted, now
        )

    def _add(self, now: float, batch: Batch) -> None:
        batch.number, self._made = self._made + 1, self._made + batch.count
        self.batches.append(batch)
        self.new.append(batch)
        self.count += batch.count
        self._observer.pods_changed(now, batch.numbers, "added")
        self._observer.sized(now, batch)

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
