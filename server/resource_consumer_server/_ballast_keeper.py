"""The thread that keeps the ballast at the level."""

import mmap
import os
import signal
import threading
import time
from collections.abc import Callable

from ._ballast import Ballast
from ._fill_pace import seconds_to_pay
from ._memory_steering import MemoryLevel, MemorySteering
from ._meter import MemoryReading, Meter

_OOM_GRACE_SECONDS = 0.25


class BallastKeeper:
    """`burned_seconds` gives the CPU time that the burner has spent, which it gives up for the ballast's sake."""

    def __init__(self, meter: Meter, burned_seconds: Callable[[], float]) -> None:
        self.spent_seconds = 0.0  # the CPU time of this thread
        self._meter = meter
        self._burned_seconds = burned_seconds
        self._ballast = Ballast()
        self._level = MemoryLevel()
        self._reached = self._level
        self._millicores: int | None = None
        self._changed = threading.Event()
        self._pace_changed = threading.Event()
        self._paid_until = 0.0
        self._cpu_limit = 0
        self._unburned_seconds = 0.0
        threading.Thread(target=self._keep, name="ballast", daemon=True).start()

    @property
    def held_bytes(self) -> int:
        return self._ballast.size

    @property
    def is_moving(self) -> bool:
        """Whether the ballast is still on its way to the newest level."""
        return self._reached is not self._level

    def set_level(self, level: MemoryLevel, millicores: int | None) -> None:
        """Move to `level` no faster than `millicores` pay for, or with None at once."""
        if millicores != self._millicores:
            self._millicores = millicores
            self._pace_changed.set()
        if level != self._level:
            self._level = level
            self._changed.set()

    def _keep(self) -> None:
        steering = MemorySteering()
        graced_level = None
        self._changed.wait()
        while True:
            self._changed.clear()
            if not steering.is_moving:
                self._open_account()
            level = self._level
            if level != self._reached:
                self._cpu_limit = self._meter.cpu_limit_millicores()
            reading = self._meter.memory()
            held = self._ballast.size
            size = steering.next_size(level, reading, held)
            expected_use = reading.used + size - held
            risks_oom = level.allowed_to_oom and size > held and expected_use > reading.ceiling
            if risks_oom and level != graced_level:
                time.sleep(_OOM_GRACE_SECONDS)  # lets the reply to the fatal request get out
                graced_level = level
            try:
                arrived = self._move_to(size - size % mmap.PAGESIZE, reading)
            except OSError:  # an address-space limit or strict overcommit: the shortfall shows in the status
                steering.is_moving = False
            else:
                if not arrived:
                    steering.is_moving = True
                elif risks_oom and expected_use > (self._meter.imitated_memory_limit or expected_use):
                    os.kill(os.getpid(), signal.SIGKILL)  # as the kernel would, were the limit real
                    os._exit(137)  # PID 1 cannot signal itself
            if not steering.is_moving:
                self._reached = level
            self._changed.wait(steering.pause_seconds if level.total or steering.is_moving else None)

    def _move_to(self, size: int, reading: MemoryReading) -> bool:
        """Return False if a new level came first."""
        # Above the ceiling, an OOM kill is near.
        is_urgent = size < self._ballast.size and reading.used > reading.ceiling
        while self._ballast.size != size:
            if self._changed.is_set():
                return False
            self._ballast.step_towards(size)
            if is_urgent:
                self._open_account()
            else:
                self._pay_for_block()
        return True

    def _open_account(self) -> None:
        """Start afresh: a rest earns nothing for the next move."""
        self.spent_seconds = time.thread_time()
        self._unburned_seconds = time.process_time() - self._burned_seconds()
        self._paid_until = time.monotonic()

    def _pay_for_block(self) -> None:
        spent_before = self.spent_seconds
        unburned_before = self._unburned_seconds
        self.spent_seconds = time.thread_time()
        self._unburned_seconds = time.process_time() - self._burned_seconds()
        block_cost = self.spent_seconds - spent_before
        other_cost = max(0.0, self._unburned_seconds - unburned_before - block_cost)
        while True:
            self._pace_changed.clear()
            millicores = self._millicores
            seconds = 0.0
            if millicores is not None:
                seconds = seconds_to_pay(block_cost, other_cost, min(millicores, self._cpu_limit) / 1000)
            left = self._paid_until + seconds - time.monotonic()
            if left <= 0 or not self._pace_changed.wait(left):
                break
        self._paid_until = time.monotonic()
