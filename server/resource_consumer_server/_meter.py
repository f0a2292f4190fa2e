"""What this replica uses and may use, as its autoscaler would see it. Any thread may read it."""

import mmap
import os
import time
from typing import NamedTuple

from ._cgroup import Cgroup, read_text

# Kept free below a memory limit, for connections, page tables and other processes that grow between two readings.
_LEAST_MARGIN_BYTES = 8 * 2**20
_MARGIN_FRACTION = 0.02


class NoCgroupError(Exception):
    def __init__(self) -> None:
        super().__init__(
            "--measure container needs a cgroup with CPU and memory accounting, and none is readable here; "
            "use --measure process"
        )


class MemoryReading(NamedTuple):
    used: int
    limit: int
    ceiling: int  # the most that can be used without risking an OOM kill
    machine_ceiling: int  # the same for the machine alone, which no lease may exhaust


class Meter:
    def __init__(
        self, measure: str, cpu_limit: int | None = None, memory_limit: int | None = None, root: str = ""
    ) -> None:
        """The limits, in millicores and bytes, apply beside the real ones. `root` is as for Cgroup."""
        self.measure = measure
        self.imitated_memory_limit = memory_limit
        self.pod_memory_limit = 0  # as a driver has told it: on cgroup v2 a container cannot see its pod's
        self._imitated_cpu_limit = cpu_limit
        self._root = root
        self._cgroup = Cgroup(root)
        if measure == "container":  # fail at start-up, not at the first request
            self.cpu_seconds()
            self._used_bytes()

    def cpu_seconds(self) -> float:
        if self.measure == "process":
            return time.process_time()
        seconds = self._cgroup.cpu_seconds()
        if seconds is None:
            raise NoCgroupError
        return seconds

    def other_processes(self, cpu_seconds: float, used_bytes: int) -> tuple[float, int]:
        """How much of these two readings is not this process's own."""
        if self.measure == "process":
            return 0.0, 0
        return max(0.0, cpu_seconds - time.process_time()), max(0, used_bytes - self._resident_bytes())

    def throttled_seconds(self) -> float:
        return self._cgroup.throttled_seconds()

    def cpu_limit_millicores(self) -> int:
        quota = self._cgroup.cpu_quota_cores()
        limits = (usable_cores() * 1000, quota and round(quota * 1000), self._imitated_cpu_limit)
        return min(int(limit) for limit in limits if limit)

    def memory(self) -> MemoryReading:
        used = self._used_bytes()
        total, available = self._machine_memory()
        machine_ceiling = min(total, used + available) - _margin(total)
        limits = [total]
        ceilings = [machine_ceiling]
        for limit, pinned in self._cgroup.memory_limits():
            limits.append(limit)
            ceilings.append(min(limit, used + limit - pinned) - _margin(limit))
        for limit in filter(None, (self.imitated_memory_limit, self.pod_memory_limit)):
            limits.append(limit)
            ceilings.append(limit - _margin(limit))
        return MemoryReading(used, min(limits), max(0, min(ceilings)), max(0, machine_ceiling))

    def _used_bytes(self) -> int:
        if self.measure == "container":
            working_set = self._cgroup.working_set_bytes()
            if working_set is None:
                raise NoCgroupError
            return working_set
        return self._resident_bytes()

    def _resident_bytes(self) -> int:
        if pages := read_text(f"{self._root}/proc/self/statm").split():
            return int(pages[1]) * mmap.PAGESIZE
        import psutil  # only where there is no /proc: it adds 1Mi to the idle footprint

        return int(psutil.Process().memory_info().rss)

    def _machine_memory(self) -> tuple[int, int]:
        """Total and available bytes."""
        words = read_text(f"{self._root}/proc/meminfo").split(maxsplit=12)
        if "MemAvailable:" in words:
            total, available = (int(words[words.index(name) + 1]) * 1024 for name in ("MemTotal:", "MemAvailable:"))
            return total, available
        import psutil

        machine = psutil.virtual_memory()
        return machine.total, machine.available


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _margin(limit: int) -> int:
    return max(_LEAST_MARGIN_BYTES, int(limit * _MARGIN_FRACTION))
