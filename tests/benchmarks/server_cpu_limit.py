"""CPU and responsiveness in a cgroup with a 200m quota, beside stress-ng."""

import time
from statistics import fmean

from tests.server.process import MIB, running_server

from ._cgroup import throwaway_cgroup
from ._figure import Figure
from ._outside import memory_bytes, millicores_by_window, rms_error, stress_ng


def run():
    with throwaway_cgroup(millicores=200) as group:
        launched = time.monotonic()
        with running_server("--measure=container", prefix=group.prefix) as server:
            listening = time.monotonic() - launched
            server.request("GET", "/healthz")
            yield Figure("time to listen, and to answer", f"{listening:.2f} s, {time.monotonic() - launched:.2f} s")

            server.lease(cpu_millicores=150)
            windows = millicores_by_window(server.process.pid)
            yield Figure("150m, mean", f"{fmean(windows):.2f}m", "within 0.5%", abs(fmean(windows) - 150) <= 0.75)
            yield Figure("150m, rms error of 1 s windows", f"{rms_error(windows, 150):.2f}m")

            server.lease(cpu_millicores=1000)
            mean = fmean(millicores_by_window(server.process.pid, 5))
            yield Figure("1000m, so saturated, mean", f"{mean:.1f}m", "within 5% of 200m", abs(mean - 200) <= 10)

            group.limit_cpu(400)
            mean = fmean(millicores_by_window(server.process.pid, 5))
            yield Figure("the same, limit raised to 400m", f"{mean:.1f}m", "within 5% of 400m", abs(mean - 400) <= 20)

            group.limit_cpu(200)
            slowest = _slowest_answer_while_growing(server, 2048 * MIB)
            yield Figure("slowest answer, throttled and growing to 2Gi", f"{slowest:.2f} s", "within 1 s", slowest <= 1)

        with stress_ng(150, group.prefix) as pid:
            windows = millicores_by_window(pid)
        yield Figure("stress-ng: 150m, mean and rms error", f"{fmean(windows):.1f}m, {rms_error(windows, 150):.1f}m")


def _slowest_answer_while_growing(server, size):
    server.lease(cpu_millicores=1000, memory_bytes=size, ttl_seconds=120)
    deadline = time.monotonic() + 120
    slowest = 0.0
    while memory_bytes(server.process.pid) < 0.98 * size:
        assert time.monotonic() < deadline, "the memory never arrived"
        for path in ("/healthz", "/metrics"):
            asked = time.monotonic()
            assert server.request("GET", path).status == 200
            slowest = max(slowest, time.monotonic() - asked)
        time.sleep(0.1)
    return slowest
