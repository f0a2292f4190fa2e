"""Usage and limits of this process's control group, on cgroup v1, v2 or a mix of the two.

The directories are found once. Their files are read on every call, because pods are resized in place.
"""

import os
from typing import NamedTuple

_V1_UNLIMITED = 2**62  # v1 spells "no limit" as the largest multiple of the page size


class MemoryLimit(NamedTuple):
    limit_bytes: int
    pinned_bytes: int  # what counts against this limit and is not page cache, which the kernel would drop first


class _Group(NamedTuple):
    directories: list[str]  # our own, then each visible ancestor's
    is_v2: bool


class Cgroup:
    def __init__(self, root: str = "") -> None:
        """`root` is put in front of every path, so that a sample tree can stand in for the machine's."""
        memberships = read_text(f"{root}/proc/self/cgroup").splitlines()
        mounts = read_text(f"{root}/proc/self/mountinfo").splitlines()
        self._cpu, self._cpuacct, self._memory = (
            _find_group(controller, memberships, mounts, root) for controller in ("cpu", "cpuacct", "memory")
        )

    def cpu_seconds(self) -> float | None:
        if not self._cpuacct.directories:
            return None
        own = self._cpuacct.directories[0]
        if self._cpuacct.is_v2:
            microseconds = _read_fields(f"{own}/cpu.stat").get("usage_usec")
            return None if microseconds is None else microseconds / 1e6
        nanoseconds = _read_number(f"{own}/cpuacct.usage")
        return None if nanoseconds is None else nanoseconds / 1e9

    def throttled_seconds(self) -> float:
        """A group is charged only for its own quota, so the ancestors' counts are added."""
        field, per_second = ("throttled_usec", 1e6) if self._cpu.is_v2 else ("throttled_time", 1e9)
        return sum(_read_fields(f"{path}/cpu.stat").get(field, 0) for path in self._cpu.directories) / per_second

    def cpu_quota_cores(self) -> float | None:
        quotas = []
        for path in self._cpu.directories:
            if self._cpu.is_v2:
                quota, _, period = read_text(f"{path}/cpu.max").strip().partition(" ")
            else:
                quota = read_text(f"{path}/cpu.cfs_quota_us").strip()
                period = read_text(f"{path}/cpu.cfs_period_us").strip() if quota.isdigit() else ""
            if quota.isdigit() and period.isdigit():  # no limit is "max" on v2 and -1 on v1
                quotas.append(int(quota) / int(period))
        return min(quotas, default=None)

    def working_set_bytes(self) -> int | None:
        """Usage less inactive page cache: the figure that the kubelet reports to autoscalers."""
        if not self._memory.directories:
            return None
        own = self._memory.directories[0]
        return self._usage_less(own, _read_fields(f"{own}/memory.stat"), "inactive_file")

    def memory_limits(self) -> list[MemoryLimit]:
        """Every limit in force. An ancestor's can be the tighter one, and is shared with our siblings."""
        limits = []
        for path in self._memory.directories:
            # Above memory.high the kernel does not kill, but slows the group to a crawl.
            files = ("memory.max", "memory.high") if self._memory.is_v2 else ("memory.limit_in_bytes",)
            found = [_read_number(f"{path}/{file}") for file in files]
            stat = None
            if not self._memory.is_v2 and path == self._memory.directories[-1]:
                stat = _read_fields(f"{path}/memory.stat")
                found.append(stat.get("hierarchical_memory_limit"))  # covers the ancestors a container cannot see
            if finite := [limit for limit in found if limit is not None and limit < _V1_UNLIMITED]:
                stat = stat or _read_fields(f"{path}/memory.stat")
                pinned = self._usage_less(path, stat, "inactive_file", "active_file") or 0
                limits.append(MemoryLimit(min(finite), pinned))
        return limits

    def _usage_less(self, path: str, stat: dict[str, int], *fields: str) -> int | None:
        file, prefix = ("memory.current", "") if self._memory.is_v2 else ("memory.usage_in_bytes", "total_")
        usage = _read_number(f"{path}/{file}")
        return None if usage is None else max(0, usage - sum(stat.get(prefix + field, 0) for field in fields))


def _find_group(controller: str, memberships: list[str], mounts: list[str], root: str) -> _Group:
    paths = {}
    for line in memberships:  # "4:cpu,cpuacct:/path" on v1, "0::/path" on v2
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), path))
    is_v2 = controller not in paths
    own_path = paths.get("" if is_v2 else controller)
    if own_path is None:
        return _Group([], is_v2)

    fallback: list[str] = []
    for line in mounts:  # "ID PARENT DEVICE SUBTREE MOUNT_POINT OPTIONS... - TYPE SOURCE SUPER_OPTIONS"
        mount, _, filesystem = (part.split(" ") for part in line.partition(" - "))
        if filesystem[0] != ("cgroup2" if is_v2 else "cgroup"):
            continue
        if not is_v2 and controller not in filesystem[-1].split(","):
            continue
        # A container's mount shows only its own subtree, while its membership names the path on the host.
        subtree = mount[3].replace("\\134", "\\")  # mountinfo escapes systemd's backslashes
        top = root + mount[4]
        steps = [step for step in os.path.relpath(own_path, subtree).split("/") if step != "."]
        if ".." not in steps and os.path.isdir("/".join([top, *steps])):
            return _Group(["/".join([top, *steps[:depth]]) for depth in range(len(steps), -1, -1)], is_v2)
        fallback = fallback or [top]
    return _Group(fallback, is_v2)


def read_text(path: str) -> str:
    """Empty if unreadable: which files exist depends on the kernel, the controllers and the depth of the group."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.readall())
    except OSError:
        return ""


def _read_number(path: str) -> int | None:
    text = read_text(path).strip()
    return int(text) if text.isdigit() else None


def _read_fields(path: str) -> dict[str, int]:
    words = read_text(path).split()
    return {name: int(value) for name, value in zip(words[::2], words[1::2], strict=False) if value.isdigit()}
