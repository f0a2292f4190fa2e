"""What a replica uses with nobody asking, to resemble an application. Pure: times are arguments."""

import math

from ._settings import Imitation


class OwnUsage:
    def __init__(self, imitation: Imitation, started: float) -> None:
        self.cpu_millicores = 0
        self.memory_bytes = 0
        self._imitation = imitation
        self._startup_ends = started + imitation.startup_seconds
        self._cpu_seconds = 0.0
        self._since = started

    def cpu_seconds(self, now: float) -> float:
        return self._cpu_seconds + self.cpu_millicores / 1000 * (now - self._since)

    def startup_left(self, now: float) -> float:
        return max(0.0, self._startup_ends - now)

    def next_change(self, now: float) -> float:
        return self._startup_ends if self.startup_left(now) else math.inf

    def update(self, now: float, cpu_room: float, memory_room: float) -> None:
        """Start-up takes only the room that the leases leave under the limits, so that those are still exact."""
        self._cpu_seconds = self.cpu_seconds(now)
        self._since = now
        given = self._imitation
        self.cpu_millicores = given.baseline_cpu
        self.memory_bytes = given.baseline_memory
        if self.startup_left(now):
            self.cpu_millicores += int(min(given.startup_cpu, max(0, cpu_room - given.baseline_cpu)))
            self.memory_bytes += int(min(given.startup_memory, max(0, memory_room - given.baseline_memory)))
