"""The first second after each change of level, which is the hardest window that a driver judges."""

import time

from tests.server.process import running_server

from ._figure import Figure
from ._outside import cpu_seconds, require_linux


def run():
    require_linux()
    with running_server() as server:
        server.status()
        previous = 0
        for asked in (250, 700, 20, 1500, 5, 100, 0):
            before = server.lease(cpu_millicores=asked)  # the old level holds until the request has arrived
            then, was = time.monotonic(), cpu_seconds(server.process.pid)
            time.sleep(1)
            outside = 1000 * (cpu_seconds(server.process.pid) - was) / (time.monotonic() - then)
            after = server.status()
            seconds = after["uptime_seconds"] - before["uptime_seconds"]
            reported = 1000 * (after["cpu"]["used_seconds"] - before["cpu"]["used_seconds"]) / seconds
            is_met = max(abs(outside - asked), abs(reported - asked)) <= max(5, asked * 0.05)
            measured = f"{outside:.1f}m, reported {reported:.1f}m"
            yield Figure(f"first second after {previous}m to {asked}m", measured, "within 5% or 5m", is_met)
            previous = asked
