"""Resident memory, and the thread that keeps it at the level."""

import mmap
import os
import signal
import threading
import time

from ._memory_steering import MemoryLevel, MemorySteering
from ._meter import Meter

# Unmapping is the only way to give memory back at once on both Linux and macOS, and it takes a whole block.
_BLOCK_BYTES = 2**20
_OOM_GRACE_SECONDS = 0.25


class Ballast:
    def __init__(self) -> None:
        self.size = 0
        self._blocks: list[mmap.mmap] = []

    def resize(self, size: int) -> None:
        """To whole pages, touching only the difference. Raises OSError if the system refuses to map more."""
        size -= size % mmap.PAGESIZE
        while self.size > size:
            block = self._blocks.pop()
            self.size -= len(block)
            block.close()
        while self.size < size:
            block = _resident_block(min(_BLOCK_BYTES, size - self.size))
            self._blocks.append(block)
            self.size += len(block)


def _resident_block(size: int) -> mmap.mmap:
    import ctypes  # not needed by a replica that holds no memory

    block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    # memset takes the page faults without the interpreter lock. Not zeros: the kernel may share pages of those.
    ctypes.memset(ctypes.addressof(ctypes.c_char.from_buffer(block)), 0xA5, size)
    return block


class BallastKeeper:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._ballast = Ballast()
        self._level = MemoryLevel()
        self._changed = threading.Event()
        threading.Thread(target=self._keep, name="ballast", daemon=True).start()

    @property
    def held_bytes(self) -> int:
        return self._ballast.size

    def set_level(self, level: MemoryLevel) -> None:
        if level != self._level:
            self._level = level
            self._changed.set()

    def _keep(self) -> None:
        steering = MemorySteering()
        graced_level = None
        self._changed.wait()
        while True:
            self._changed.clear()
            level, reading, held = self._level, self._meter.memory(), self._ballast.size
            size = steering.next_size(level, reading, held)
            expected_use = reading.used + size - held
            risks_oom = level.allowed_to_oom and size > held and expected_use > reading.ceiling
            if risks_oom and level != graced_level:
                time.sleep(_OOM_GRACE_SECONDS)  # lets the reply to the fatal request get out
                graced_level = level
            try:
                self._ballast.resize(size)
            except OSError:  # an address-space limit or strict overcommit: the shortfall shows in the status
                steering.is_moving = False
            else:
                if risks_oom and expected_use > (self._meter.imitated_memory_limit or expected_use):
                    os.kill(os.getpid(), signal.SIGKILL)  # as the kernel would, were the limit real
                    os._exit(137)  # PID 1 cannot signal itself
            self._changed.wait(steering.pause_seconds if level.total else None)
