"""The threads that spend the CPU budget: one leads (measures, plans, burns its share) and the others only burn."""

import hashlib
import math
import threading
import time
from collections.abc import Callable

from ._cpu_budget import CpuBudget
from ._meter import Meter, usable_cores

_LIMIT_REFRESH_SECONDS = 1.0

# Hashing 2 KiB or more releases the interpreter lock, so threads fill many cores and requests are not kept waiting.
_FODDER = memoryview(bytes(256 * 1024))
_LEAST_BITE = 4096
# On the low side for SHA-512, so that ever smaller bites close in on the goal without calibration.
_BYTES_PER_SECOND = 300e6


class _Spinner:
    """One thread's share of the burning."""

    def __init__(self) -> None:
        self.burned_seconds = 0.0
        self.goal = 0.0  # the value of burned_seconds at which to stop
        self.assigned = threading.Event()
        self._hash = hashlib.sha512()

    def assign(self, seconds: float) -> None:
        """Replaces any unfinished work, which the budget has already counted again."""
        self.goal = self.burned_seconds + seconds
        if seconds:
            self.assigned.set()

    def burn(self, interrupted: Callable[[], bool]) -> None:
        before = time.thread_time()
        while (remaining := self.goal - self.burned_seconds) > 0 and not interrupted():
            self._hash.update(_FODDER[: max(_LEAST_BITE, int(remaining * _BYTES_PER_SECOND))])
            after = time.thread_time()
            self.burned_seconds += after - before
            before = after

    def follow(self) -> None:
        while self.assigned.wait():
            self.assigned.clear()
            self.burn(lambda: False)


class Burner:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._millicores = 0
        self._changed = threading.Event()
        self._spinners = [_Spinner()]
        threading.Thread(target=self._lead, name="burner", daemon=True).start()

    @property
    def burned_seconds(self) -> float:
        return sum(spinner.burned_seconds for spinner in self._spinners)

    def set_level(self, millicores: int) -> None:
        if millicores != self._millicores:
            self._millicores = millicores
            self._changed.set()

    def _lead(self) -> None:
        budget = CpuBudget()
        limit, cores, limit_read_at = 0, 1, -math.inf
        end = 0.0

        def slice_is_over() -> bool:
            return self._changed.is_set() or time.monotonic() >= end

        while True:
            if self._changed.is_set():
                self._changed.clear()
            if time.monotonic() - limit_read_at >= _LIMIT_REFRESH_SECONDS:
                limit, cores, limit_read_at = self._meter.cpu_limit_millicores(), usable_cores(), time.monotonic()
            now = time.monotonic()
            plan = budget.next_slice(now, self._meter.cpu_seconds(), min(self._millicores, limit) / 1000, cores)
            end = now + plan.seconds
            while len(self._spinners) < plan.threads:
                self._spinners.append(_Spinner())
                threading.Thread(target=self._spinners[-1].follow, name="spinner", daemon=True).start()
            for index, spinner in enumerate(self._spinners):
                spinner.assign(plan.burn_per_thread if index < plan.threads else 0.0)
            self._spinners[0].burn(slice_is_over)
            if not slice_is_over():
                self._changed.wait(None if math.isinf(end) else end - time.monotonic())
