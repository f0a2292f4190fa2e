"""A throwaway cgroup with real limits."""

import contextlib
import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from ._figure import SkipError
from ._outside import require_linux

_ROOT = Path("/sys/fs/cgroup")


class ThrowawayCgroup:
    def __init__(self) -> None:
        self.is_v2 = (_ROOT / "cgroup.controllers").exists()
        name = f"resource-consumer-benchmark-{os.getpid()}"
        if self.is_v2:  # beside our own group, since one that holds processes cannot give controllers to children
            own = Path(_own_paths()[""])
            self.directories = dict.fromkeys(("cpu", "memory"), _ROOT / own.parent.relative_to("/") / name)
        else:
            self.directories = {}
            for controller in ("cpu", "cpuacct", "memory"):
                top = (_ROOT / controller).resolve()
                own = top / _own_paths().get(controller, "/").lstrip("/")
                self.directories[controller] = (own if own.is_dir() else top) / name

    @property
    def prefix(self) -> list[str]:
        """A command that joins the group and then executes its arguments."""
        joins = (f"echo $$ > {shlex.quote(str(path / 'cgroup.procs'))}" for path in set(self.directories.values()))
        return ["sh", "-c", f'{" && ".join(joins)} && exec "$@"', "sh"]

    def limit_cpu(self, millicores: int) -> None:
        (self.directories["cpu"] / ("cpu.max" if self.is_v2 else "cpu.cfs_quota_us")).write_text(str(millicores * 100))

    def limit_memory(self, size: int) -> None:
        (self.directories["memory"] / ("memory.max" if self.is_v2 else "memory.limit_in_bytes")).write_text(str(size))

    def working_set(self) -> int:
        usage, inactive = (
            ("memory.current", "inactive_file") if self.is_v2 else ("memory.usage_in_bytes", "total_inactive_file")
        )
        stat = (self.directories["memory"] / "memory.stat").read_text().split()
        return int((self.directories["memory"] / usage).read_text()) - int(stat[stat.index(inactive) + 1])


@contextlib.contextmanager
def throwaway_cgroup(millicores: int | None = None, memory: int | None = None) -> Iterator[ThrowawayCgroup]:
    require_linux()
    with contextlib.ExitStack() as cleanup:
        try:
            group = ThrowawayCgroup()
            for path in set(group.directories.values()):
                path.mkdir()
                cleanup.callback(_remove, path)
            if millicores:
                group.limit_cpu(millicores)
            if memory:
                group.limit_memory(memory)
        except OSError as error:
            raise SkipError(f"cannot make a cgroup ({error}); run as root with {_ROOT} writable") from error
        yield group


def _own_paths() -> dict[str, str]:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controller: path for _, controllers, path in lines for controller in controllers.split(",")}


def _remove(path: Path) -> None:
    deadline = time.monotonic() + 10
    while (path / "cgroup.procs").read_text() and time.monotonic() < deadline:  # children may still be exiting
        time.sleep(0.05)
    path.rmdir()
