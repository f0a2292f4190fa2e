"""The working set in a cgroup with a real memory limit: below it, above it, resized, and opted in to a kill."""

import signal
import time

from tests.server.process import MIB, running_server

from ._cgroup import throwaway_cgroup
from ._figure import Figure


def run():
    with (
        throwaway_cgroup(memory=256 * MIB) as group,
        running_server("--measure=container", prefix=group.prefix) as server,
    ):

        def settled(what, least, most):
            time.sleep(6)
            used = group.working_set() / MIB
            return Figure(what, f"{used:.1f}Mi", f"{least}Mi to {most}Mi", least <= used <= most)

        server.lease(memory_bytes=128 * MIB)
        yield settled("128Mi under a 256Mi limit", 126, 130)
        server.lease(memory_bytes=1024 * MIB)
        yield settled("1Gi under a 256Mi limit", 244, 250)
        group.limit_memory(512 * MIB)
        yield settled("the same, limit raised to 512Mi", 496, 504)
        group.limit_memory(506 * MIB)
        yield settled("the same, limit lowered to 506Mi", 490, 498)

        applied = server.lease(memory_bytes=1024 * MIB, allow_oom=True)["applied"]
        status = server.process.wait(30)
        is_met = applied and status == -signal.SIGKILL
        yield Figure("the same with allow_oom", f"answered, then status {status}", "answered, then killed", is_met)
