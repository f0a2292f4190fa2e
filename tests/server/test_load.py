"""Real load, seen from outside, with margins for a busy machine. The benchmarks hold the close bounds."""

import mmap
import signal
import time

import psutil
import pytest

from resource_consumer_server._ballast import Ballast

from .process import MIB, running_server, wait_until


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def wait_for_resident(server, size):
    wait_until(lambda: abs(psutil.Process(server.process.pid).memory_info().rss - size) < 2 * MIB)


def test_load_appears_and_ends_by_itself_with_no_further_request(server):
    idle = server.status()["memory"]["used_bytes"]
    start = cpu_seconds(server)
    before = server.lease(cpu_millicores=300, memory_bytes=idle + 8 * MIB, ttl_seconds=1)
    wait_for_resident(server, idle + 8 * MIB)
    wait_for_resident(server, idle)
    used = cpu_seconds(server) - start
    time.sleep(0.3)
    assert 0.1 < used < 0.4
    assert cpu_seconds(server) - start - used < 0.05

    after = server.status()
    gained = {name: after["cpu"][name] - before["cpu"][name] for name in after["cpu"]}
    assert gained["level_seconds"] == pytest.approx(0.3)
    assert gained["used_seconds"] == pytest.approx(used, abs=0.05)
    assert 0 < gained["overhead_seconds"] < gained["used_seconds"]


def test_several_threads_share_a_level_near_or_above_one_core(server):
    if server.status()["cpu"]["limit_millicores"] < 2000:
        pytest.skip("needs two cores")
    if not psutil.LINUX:
        pytest.skip("only Linux shows another process's threads to an ordinary user")
    server.lease(cpu_millicores=1500, ttl_seconds=10)
    process = psutil.Process(server.process.pid)
    wait_until(lambda: sum(thread.user_time > 0.05 for thread in process.threads() if thread.id != process.pid) >= 2)
    server.lease()


def test_memory_is_resized_and_reports_its_idle_part(server):
    idle = server.status()["memory"]["used_bytes"]
    for size in (idle + 100 * MIB, idle + 20 * MIB):
        server.lease(memory_bytes=size)
        wait_for_resident(server, size)
        assert server.status()["memory"]["idle_bytes"] == pytest.approx(idle, abs=2 * MIB)
    server.lease()
    wait_for_resident(server, idle)


def test_ballast_touches_only_the_difference(monkeypatch):
    ballast, mapped, real_mmap = Ballast(), [], mmap.mmap
    ballast.resize(8 * MIB)
    monkeypatch.setattr(mmap, "mmap", lambda fd, size, **flags: mapped.append(size) or real_mmap(fd, size, **flags))
    for size in (8 * MIB, 9 * MIB + 1, 4 * MIB + MIB // 2, 0):
        ballast.resize(size)
        assert ballast.size == size - size % mmap.PAGESIZE
    assert mapped == [MIB, MIB // 2]


def test_limits_clamp_until_a_lease_opts_in_to_a_kill():
    with running_server("--cpu-limit=100", f"--memory-limit={96 * MIB}") as server:
        before = server.lease(cpu_millicores=5000, memory_bytes=200 * MIB)
        wait_for_resident(server, 88 * MIB)
        time.sleep(1)
        after = server.lease(memory_bytes=200 * MIB, allow_oom=True)
        assert server.process.wait(10) == -signal.SIGKILL

    cpu, memory = after["cpu"], after["memory"]
    assert (cpu["level_millicores"], cpu["limit_millicores"]) == (5000, 100)
    assert (memory["level_bytes"], memory["limit_bytes"], memory["ceiling_bytes"]) == (200 * MIB, 96 * MIB, 88 * MIB)
    burned_before, burned_after = (s["cpu"]["used_seconds"] - s["cpu"]["overhead_seconds"] for s in (before, after))
    assert 0 < burned_after - burned_before < 0.11 * (after["uptime_seconds"] - before["uptime_seconds"])
