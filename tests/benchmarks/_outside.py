"""Reads a process's usage from the kernel, so that no figure rests on what the server says of itself."""

import contextlib
import itertools
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from tests.server.process import wait_until

from ._figure import SkipError

SETTLE_SECONDS = 1
WINDOWS = 20


def require_linux() -> None:
    if sys.platform != "linux":
        raise SkipError("it reads Linux's /proc and per-process CPU clocks")


def cpu_seconds(pid: int) -> float:
    """To the nanosecond, where /proc/PID/stat counts in hundredths of a second."""
    return time.clock_gettime((~pid << 3) | 2)  # the clock that clock_getcpuclockid(3) names on Linux


def memory_bytes(pid: int, field: str = "VmRSS") -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


def millicores_by_window(pid: int, windows: int = WINDOWS) -> list[float]:
    """Usage of a process and its children in consecutive windows of one second."""
    require_linux()
    time.sleep(SETTLE_SECONDS)
    pids = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    start = time.monotonic()
    samples = []
    for index in range(windows + 1):
        time.sleep(max(0, start + index - time.monotonic()))
        samples.append((time.monotonic(), sum(map(cpu_seconds, pids))))
    return [1000 * (used - was) / (now - then) for (then, was), (now, used) in itertools.pairwise(samples)]


def rms_error(windows: Sequence[float], asked: float) -> float:
    return math.sqrt(sum((window - asked) ** 2 for window in windows) / len(windows))


@contextlib.contextmanager
def stress_ng(millicores: int, prefix: Sequence[str] = ()) -> Iterator[int]:
    """Yields its process id."""
    if not shutil.which("stress-ng"):
        raise SkipError("the comparison needs stress-ng on the PATH")
    workers = math.ceil(millicores / 1000)
    load = ["--cpu", str(workers), "--cpu-load", str(millicores // workers // 10)]
    timeout = ["--timeout", str(SETTLE_SECONDS + WINDOWS + 5)]
    with subprocess.Popen([*prefix, "stress-ng", "--quiet", *load, *timeout]) as process:
        try:
            wait_until(lambda: len(psutil.Process(process.pid).children()) >= workers)  # slow under a quota
            yield process.pid
        finally:
            process.terminate()
