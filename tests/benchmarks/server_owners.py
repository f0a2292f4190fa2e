"""What a lease's renewal costs the server, with few owners and with many."""

import http.client
import json
from contextlib import closing
from statistics import median

from tests.server.process import running_server

from ._figure import Figure
from ._outside import cpu_seconds, require_linux

REQUESTS = 500


def cost(owners):
    with running_server() as server, closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:

        def renew(count):
            for number in range(count):
                lease = {"sequence": 1, "ttl_seconds": 600, "metrics": {"QPS": 0.1, "queue": number}}
                connection.request("PUT", f"/v1/leases/owner-{number % owners}", json.dumps(lease))
                assert json.load(connection.getresponse())["applied"]

        renew(owners)
        before = cpu_seconds(server.process.pid)
        renew(REQUESTS)
        return (cpu_seconds(server.process.pid) - before) / REQUESTS


def run():
    require_linux()
    few, many = map(median, zip(*((cost(40), cost(2900)) for _ in range(5)), strict=True))
    measured = f"{few * 1000:.2f}ms, {many * 1000:.2f}ms: x{many / few:.2f}"
    yield Figure("CPU for a request with 40 owners, and 2,900", measured, "flat: at most 1.25 x", many <= 1.25 * few)
