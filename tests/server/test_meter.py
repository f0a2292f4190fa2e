"""Usage and limits, read from sample trees in the formats of the kernel's cgroup documentation."""

import os

import psutil
import pytest

from resource_consumer_server._meter import Meter, NoCgroupError, usable_cores

from .process import MIB

V2_MOUNT = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1_NO_LIMIT = 9223372036854771712


def v2_group(path, quota="max", limit="max", used=100):
    return {
        f"sys/fs/cgroup{path}/{name}": text
        for name, text in {
            "cpu.max": f"{quota} 100000",
            "cpu.stat": "usage_usec 2500000\nuser_usec 2000000\nnr_throttled 3\nthrottled_usec 750000",
            "memory.max": limit,
            "memory.high": "max",
            "memory.current": used * MIB,
            "memory.stat": f"anon {(used - 30) * MIB}\ninactive_file {20 * MIB}\nactive_file {10 * MIB}",
        }.items()
    }


def v1_group(path, quota=-1, limit=V1_NO_LIMIT, used=100, inherited=V1_NO_LIMIT):
    cpu, memory = f"sys/fs/cgroup/cpu,cpuacct{path}", f"sys/fs/cgroup/memory{path}"
    return {
        f"{cpu}/cpu.cfs_quota_us": quota,
        f"{cpu}/cpu.cfs_period_us": 100000,
        f"{cpu}/cpu.stat": "nr_periods 9\nnr_throttled 3\nthrottled_time 750000000",
        f"{cpu}/cpuacct.usage": 2500000000,
        f"{memory}/memory.limit_in_bytes": limit,
        f"{memory}/memory.usage_in_bytes": used * MIB,
        f"{memory}/memory.stat": f"inactive_file 0\nhierarchical_memory_limit {min(limit, inherited)}\n"
        f"total_inactive_file {20 * MIB}\ntotal_active_file {10 * MIB}",
    }


def v2_proc(path):
    return {"proc/self/cgroup": f"0::{path}", "proc/self/mountinfo": V2_MOUNT.strip()}


def v1_proc(path, subtree="/"):
    return {
        "proc/self/cgroup": f"5:cpuset:/\n4:memory:{path}\n3:cpu,cpuacct:{path}\n1:name=systemd:/\n0::/",
        "proc/self/mountinfo": V2_MOUNT.replace("/sys/fs/cgroup", "/sys/fs/cgroup/unified")
        + "\n".join(
            f"31 23 0:27 {subtree} /sys/fs/cgroup/{name} ro master:9 - cgroup cgroup rw,{name}"
            for name in ("cpuset", "cpu,cpuacct", "memory")
        ),
    }


@pytest.fixture
def tree(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return str(tmp_path)

    write({"proc/meminfo": "MemTotal: 1024000 kB\nMemFree: 1 kB\nMemAvailable: 819200 kB\nBuffers: 0 kB"})
    return write


LIMITS = {"quota": 20000, "limit": 256 * MIB}
LAYOUTS = {
    "v2 container": v2_proc("/") | v2_group("", **LIMITS),
    "v2 host": v2_proc("/pod/app") | v2_group("/pod/app", **LIMITS),
    "v2 container without a namespace": v2_proc("/pod/app") | v2_group("", **LIMITS),
    "v1 container": v1_proc("/pod/app", subtree="/pod/app") | v1_group("", **LIMITS),
    "v1 container whose mount hides its subtree": v1_proc("/pod/app") | v1_group("", **LIMITS),
    "v1 host": v1_proc("/pod/app") | v1_group("/pod/app", **LIMITS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_readings(tree, layout):
    meter = Meter("container", root=tree(LAYOUTS[layout]))
    assert (meter.cpu_seconds(), meter.throttled_seconds(), meter.cpu_limit_millicores()) == (2.5, 0.75, 200)
    assert meter.memory()[:3] == (80 * MIB, 256 * MIB, 248 * MIB)


@pytest.mark.parametrize(("proc", "group"), [(v1_proc, v1_group), (v2_proc, v2_group)])
class TestBothVersions:
    def test_a_tighter_parent_wins_and_siblings_take_from_its_memory(self, tree, proc, group):
        files = proc("/pod/app") | group("/pod/app", 50000, 512 * MIB) | group("/pod", used=200, **LIMITS)
        meter = Meter("container", root=tree(files))
        assert meter.cpu_limit_millicores() == 200
        assert meter.memory()[:3] == (80 * MIB, 256 * MIB, (80 + (256 - 170) - 8) * MIB)

    def test_a_resize_in_place_is_seen(self, tree, proc, group):
        meter = Meter("container", root=tree(proc("/") | group("", **LIMITS)))
        assert (meter.cpu_limit_millicores(), meter.memory().limit) == (200, 256 * MIB)
        tree(group("", 10000, 128 * MIB))
        assert (meter.cpu_limit_millicores(), meter.memory().limit) == (100, 128 * MIB)

    def test_without_limits_the_machine_is_the_limit(self, tree, proc, group):
        meter = Meter("container", root=tree(proc("/") | group("")))
        assert meter.cpu_limit_millicores() == usable_cores() * 1000
        assert meter.memory() == (80 * MIB, 1000 * MIB, 860 * MIB, 860 * MIB)

    @pytest.mark.parametrize(("flag", "cpu", "memory"), [(128, 128, 128), (900, 200, 256)])
    def test_the_tighter_of_a_flag_and_a_real_limit_wins(self, tree, proc, group, flag, cpu, memory):
        meter = Meter("container", flag, flag * MIB, tree(proc("/") | group("", **LIMITS)))
        assert (meter.cpu_limit_millicores(), meter.memory().limit) == (cpu, memory * MIB)


def test_a_v1_container_sees_its_hidden_pods_memory_limit(tree):
    files = v1_proc("/pod/app", subtree="/pod/app") | v1_group("", inherited=300 * MIB)
    assert Meter("container", root=tree(files)).memory().limit == 300 * MIB


def test_memory_high_counts_as_a_limit(tree):
    files = LAYOUTS["v2 container"] | {"sys/fs/cgroup/memory.high": 200 * MIB}
    assert Meter("container", root=tree(files)).memory().limit == 200 * MIB


def test_a_machine_without_proc_or_cgroups_measures_its_process(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    meter = Meter("process", root=str(tmp_path))
    assert meter.memory().used == pytest.approx(psutil.Process().memory_info().rss, abs=8 * MIB)
    assert meter.memory().limit == psutil.virtual_memory().total
    assert (meter.cpu_limit_millicores(), meter.throttled_seconds()) == (os.cpu_count() * 1000, 0)
    with pytest.raises(NoCgroupError, match="use --measure process"):
        Meter("container", root=str(tmp_path))
