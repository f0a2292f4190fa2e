"""How much ballast to hold. Pure: readings are arguments, and all sizes are bytes.

A new level is reached at once, in steps with a fresh reading before each. After that, usage that wanders (page cache,
other processes) is followed slowly: only an error that is seen twice running is corrected, and only by half.
"""

from typing import NamedTuple

from ._meter import MemoryReading

LARGEST_STEP = 32 * 2**20
# A cgroup's usage is charged in batches of 256Ki a core, so smaller errors are noise.
_LEAST_DEAD_BAND = 512 * 1024
_DEAD_BAND_FRACTION = 0.002


class MemoryLevel(NamedTuple):
    total: int = 0
    allowed_to_oom: int = 0  # a part of total

    def target(self, reading: MemoryReading) -> int:
        clamped = min(self.total - self.allowed_to_oom, reading.ceiling)
        return min(clamped + self.allowed_to_oom, reading.machine_ceiling)


class MemorySteering:
    def __init__(self) -> None:
        self.is_moving = False  # whether the next step should follow without a pause
        self._level = MemoryLevel()
        self._last_error = 0

    @property
    def pause_seconds(self) -> float:
        """Until the next reading. Each costs most of a millisecond, so they are rarer while all is well."""
        if self.is_moving:
            return 0.0
        return 1.0 if self._last_error else 2.0

    def next_size(self, level: MemoryLevel, reading: MemoryReading, held: int) -> int:
        target = level.target(reading)
        error = target - reading.used
        dead_band = max(_LEAST_DEAD_BAND, target * _DEAD_BAND_FRACTION)
        is_off = abs(error) > dead_band
        is_endangered = is_off and error < 0 and reading.used > reading.ceiling

        if self.is_moving or level != self._level or is_endangered:
            step = min(error, LARGEST_STEP)
            self.is_moving = step < error
            self._last_error = 0
        else:
            is_confirmed = is_off and error * self._last_error > 0
            step = min(error, self._last_error, key=abs) // 2 if is_confirmed else 0
            self.is_moving = step > LARGEST_STEP  # too much for noise: a limit was raised
            step = min(step, LARGEST_STEP)
            self._last_error = error if is_off else 0
        self._level = level

        # Ballast that is swapped out leaves the reading. Chasing it would fill the swap.
        if held + step >= level.total:
            self.is_moving = False
            return level.total
        return max(0, held + step)
