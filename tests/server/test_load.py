"""Real load, seen from outside, with margins for a busy machine. The benchmarks hold the close bounds."""

import json
import mmap
import signal
import time

import psutil
import pytest

from resource_consumer_server._ballast import Ballast
from resource_consumer_server._fill_pace import seconds_to_pay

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

    def resize(size):
        while ballast.size != size:
            ballast.step_towards(size)

    resize(8 * MIB)
    monkeypatch.setattr(mmap, "mmap", lambda fd, size, **flags: mapped.append(size) or real_mmap(fd, size, **flags))
    for size in (8 * MIB, 9 * MIB, 4 * MIB + MIB // 2, 0):
        resize(size)
    assert mapped == [MIB, MIB // 2]


@pytest.mark.parametrize(
    ("millicores", "headers"), [(10, {}), (0, {"X-Resource-Consumer-Steady-Cpu": "true"})], ids=["driven", "only read"]
)
def test_filling_memory_leaves_the_cpu_at_its_level(millicores, headers):
    """At full speed, this much takes at least 0.16 s of CPU."""
    lease = {"sequence": 0, "ttl_seconds": 60, "cpu_millicores": millicores, "memory_bytes": 4096 * MIB}
    with running_server() as server:
        before = server.request("PUT", "/v1/leases/test", json.dumps(lease), headers).json()
        time.sleep(1)
        after = server.status()
        assert after["cpu"]["used_seconds"] - before["cpu"]["used_seconds"] < 0.08
        assert after["memory"]["moving"]
        assert after["memory"]["used_bytes"] > before["memory"]["used_bytes"]
        server.lease(sequence=1, cpu_millicores=900, memory_bytes=100 * MIB)
        wait_for_resident(server, 100 * MIB)
        wait_until(lambda: not server.status()["memory"]["moving"])


def test_the_level_pays_for_a_block_and_for_whatever_else_ran():
    assert seconds_to_pay(0.0019, 0, 0.1) == pytest.approx(0.02)
    assert seconds_to_pay(0.0019, 0.0019, 0.1) == pytest.approx(0.04)
    assert seconds_to_pay(0.003, 0, 0) == seconds_to_pay(0.003, 1, 0.001) == pytest.approx(1)


def test_a_server_that_holds_a_gauge_tells_for_how_long_it_was_stopped(server):
    assert server.lease(metrics={"Q": 30})["stalled_seconds"] == 0
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    server.process.send_signal(signal.SIGCONT)
    assert 1.3 < server.lease()["stalled_seconds"] < 10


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
