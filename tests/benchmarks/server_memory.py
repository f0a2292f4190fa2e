"""How closely resident memory follows the level, what holding it costs, and how soon it is given back."""

import time
from statistics import fmean

import psutil

from tests.server.process import MIB, running_server, wait_until

from ._figure import Figure, SkipError
from ._outside import memory_bytes, millicores_by_window, require_linux


def run():
    require_linux()
    for mebibytes in (64, 512, 4096):
        if psutil.virtual_memory().available < 1.25 * mebibytes * MIB:
            raise SkipError(f"the machine has too little free memory for {mebibytes}Mi")
        with running_server() as server:
            yield from _measure(server, mebibytes)


def _measure(server, mebibytes):
    pid, asked = server.process.pid, mebibytes * MIB
    server.status()
    idle = memory_bytes(pid)

    start = time.monotonic()
    server.lease(memory_bytes=asked)
    wait_until(lambda: memory_bytes(pid) >= asked - MIB, within=60)
    yield Figure(f"{mebibytes}Mi, time to grow", f"{time.monotonic() - start:.2f} s")

    time.sleep(0.5)
    errors = []
    for _ in range(20):
        server.lease(memory_bytes=asked)
        for _ in range(100):
            errors.append((memory_bytes(pid) - asked) / MIB)
            time.sleep(0.002)
    is_met = max(map(abs, errors)) <= max(2, mebibytes / 100)
    spread = f"{min(errors):+.2f}Mi to {max(errors):+.2f}Mi"
    yield Figure(f"{mebibytes}Mi, error across 20 renewals", spread, "within 1% or 2Mi", is_met)

    cost = fmean(millicores_by_window(pid, 10))
    yield Figure(f"{mebibytes}Mi, CPU to hold", f"{cost:.2f}m", "1m or less", cost <= 1)

    start = time.monotonic()
    server.lease()
    wait_until(lambda: memory_bytes(pid) <= idle + 2 * MIB)
    took = time.monotonic() - start
    yield Figure(f"{mebibytes}Mi, time to give back", f"{took:.2f} s", "within 2 s", took <= 2)
