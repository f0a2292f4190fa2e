"""Replicas that speak the real protocols through a mock transport, on whatever clock the loop has."""

import asyncio
import itertools
import json
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import aiohttp
import anyio
import httpx
import pytest

from resource_consumer._core.answers import Replica
from resource_consumer._platforms.base import Platform
from tests.consumer.virtual_time import VirtualTimeLoop

MI = 2**20
real_time = pytest.mark.parametrize("anyio_backend", [("asyncio", {"use_uvloop": True})], ids=["uvloop"])
_identities = itertools.count()


def in_virtual_time(function, *arguments):
    return anyio.run(function, *arguments, backend_options={"loop_factory": VirtualTimeLoop})


def stall(seconds):
    """Freeze the whole virtual loop, as SIGSTOP would a real one."""
    asyncio.get_running_loop()._jumping_selector.now += seconds


def connection_refused():
    key = SimpleNamespace(host="fake", port=80, ssl=False)
    error = httpx.ConnectError("refused")
    error.__cause__ = aiohttp.ClientConnectorError(key, ConnectionRefusedError(111, "Connection refused"))
    return error


@dataclass
class Received:
    at: float
    route: str
    values: dict


class FakeServer:
    """`fault` is None, "hang", "refuse_connection", "lose_reply", "garbage" or an HTTP status."""

    def __init__(self, *, cpu_limit=4000, memory_limit=4096 * MI, efficiency=1.0, delay=0.0, fault=None):
        self.cpu_limit, self.memory_limit = cpu_limit, memory_limit
        self.efficiency, self.delay, self.fault = efficiency, delay, fault
        self.idle_cpu, self.idle_memory, self.other_cpu = 1, 30 * MI, 0
        self.received = []
        self.in_flight = self.most_in_flight = 0
        self.origin = 0.0
        self.restart()

    def restart(self):
        self.id = f"server-{next(_identities)}"
        self.leases = {}
        self.started = self.updated = anyio.current_time()
        self.used = self.level = self.bursts = 0.0

    def total(self, key):
        return sum(lease[key] for lease in self.leases.values() if lease["expires"] > self.updated)

    def sends(self, key="cpu_millicores"):
        """(time, value) of the first arrival of each update, the release included."""
        firsts = {}
        for request in self.received:
            firsts.setdefault(request.values["sequence"], (request.at, request.values[key]))
        return list(firsts.values())

    async def handle(self, request):
        values = json.loads(request.content) if request.content else dict(request.url.params)
        self.received.append(Received(round(anyio.current_time() - self.origin, 6), request.url.path, values))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if self.fault == "refuse_connection":
                raise connection_refused()
            if self.fault == "hang":
                await anyio.sleep_forever()
            if self.fault == "garbage":
                return httpx.Response(200, text="<html>hello</html>")
            if isinstance(self.fault, int):
                return httpx.Response(self.fault, json={"error": "above the cap"})
            response = self.answer(request, values)
            if self.fault == "lose_reply":
                raise httpx.ConnectError("Server disconnected")
            if self.delay:
                await anyio.sleep(self.delay)
            return response
        finally:
            self.in_flight -= 1

    def advance(self):
        now = anyio.current_time()
        for until in sorted({now, *(lease["expires"] for lease in self.leases.values())}):
            if self.updated < until <= now:
                level, seconds = self.total("cpu_millicores"), until - self.updated
                self.level += level * seconds / 1000
                self.used += (
                    max(self.idle_cpu + self.other_cpu, min(level, self.cpu_limit) * self.efficiency) * seconds / 1000
                )
                self.updated = until

    def answer(self, request, lease):
        self.advance()
        owner, uptime = request.url.path, self.updated - self.started
        metrics, others = Counter(), Counter()
        for holder, held in self.leases.items():
            if held["expires"] > self.updated:
                metrics.update(held["metrics"])
                others.update(held["metrics"] if holder != owner else {})
        memory, ceiling = self.total("memory_bytes"), self.memory_limit - 8 * MI
        applied = lease["sequence"] >= self.leases.get(owner, lease)["sequence"]
        status = {
            "id": self.id,
            "uptime_seconds": uptime,
            "applied": applied,
            "metrics": metrics,
            "others_metrics": others,
            "cpu": {
                "used_seconds": self.used,
                "level_seconds": self.level,
                "overhead_seconds": uptime * (self.idle_cpu + self.other_cpu) / 1000 + self.bursts,
                "other_processes_seconds": uptime * self.other_cpu / 1000,
                "own_level_seconds": 0,
                "limit_millicores": self.cpu_limit,
            },
            "memory": {
                "used_bytes": max(self.idle_memory, min(memory, ceiling) * self.efficiency),
                "level_bytes": memory,
                "own_level_bytes": 0,
                "idle_bytes": self.idle_memory,
                "other_processes_bytes": 0,
                "limit_bytes": self.memory_limit,
                "ceiling_bytes": ceiling,
            },
        }
        if applied:
            self.leases[owner] = {**lease, "expires": self.updated + lease["ttl_seconds"]}
        return httpx.Response(200, json=status)


class FakeUpstream(FakeServer):
    def answer(self, request, values):
        if request.method != "POST":
            return httpx.Response(400, text="Bad request. Not a POST request\n")
        return httpx.Response(200, text="ok\n")

    def calls(self, route):
        return [(request.at, request.values) for request in self.received if request.route == route]


class FakeBalancer:
    def __init__(self, *servers):
        self._turns = itertools.cycle(servers)

    async def handle(self, request):
        return await next(self._turns).handle(request)


class FakePlatform(Platform):
    description = "fake replicas"

    def __init__(self, *servers):
        super().__init__()
        self.servers = {f"r{index}": server for index, server in enumerate(servers)}
        self.transport = httpx.MockTransport(lambda request: self.servers[request.url.host].handle(request))
        self.closed = False

    @asynccontextmanager
    async def open(self, stream, settings):
        self.stream = stream
        self.origin = anyio.current_time()
        for server in self.servers.values():
            server.origin = self.origin
        self.keep(*self.servers)
        try:
            yield
        finally:
            self.closed = True

    def keep(self, *names):
        self.publish(self.stream, [Replica(name, f"http://{name}", may_be_balancer=True) for name in names])

    async def at(self, seconds):
        await anyio.sleep_until(self.origin + seconds)
