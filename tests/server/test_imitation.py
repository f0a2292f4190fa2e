"""The server as an application's stand-in, and as a guest in an application's pod."""

import hashlib
import socket
import time

import httpx
import pytest

from resource_consumer_server._own_usage import OwnUsage
from resource_consumer_server._settings import Imitation

from .process import MIB, running_server, wait_until


def test_start_up_takes_only_the_room_that_is_left_and_then_ends():
    own = OwnUsage(Imitation(baseline_cpu=20, startup_cpu=800, startup_seconds=10), started=100)
    levels = []
    for now, room in ((100, 2000), (104, 300), (110, 2000)):
        own.update(now, room, 0)
        levels.append(own.cpu_millicores)
    assert levels == [820, 300, 20]
    assert own.cpu_seconds(120) == pytest.approx(0.82 * 4 + 0.3 * 6 + 0.02 * 10)


def test_it_holds_its_own_levels_beside_a_lease_and_is_ready_only_when_told():
    flags = [f"--baseline-memory={60 * MIB}", f"--startup-memory={40 * MIB}", "--startup-seconds=3", "--ready-after=3"]
    with running_server(*flags) as server:
        health, server_status = server.request("GET", "/healthz").status, server.status()
        assert server_status["uptime_seconds"] > 3 or (health, server_status["memory"]["level_bytes"]) == (
            503,
            100 * MIB,
        )
        server.lease(memory_bytes=20 * MIB)
        wait_until(lambda: server.request("GET", "/healthz").status == 200)
        wait_until(lambda: abs(server.status()["memory"]["used_bytes"] - 80 * MIB) < 3 * MIB)
        assert server.status()["memory"]["own_level_bytes"] == 60 * MIB


def test_a_guest_takes_only_its_token_and_exits_when_nobody_has_it():
    with running_server(f"--token-sha256={hashlib.sha256(b'secret').hexdigest()}", "--exit-when-idle=1.5") as server:
        for _ in range(8):
            assert server.request("GET", "/v1/status", headers={"X-Resource-Consumer-Token": "secret"}).status == 200
            time.sleep(0.25)
        digest = {"X-Resource-Consumer-Token": hashlib.sha256(b"secret").hexdigest()}
        assert server.request("GET", "/v1/status", headers=digest).status == 401
        assert server.process.wait(20) == 0


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_every_address_means_both_families():
    with running_server("--host=*", "--token=only-for-this-test") as server:
        for host in ("127.0.0.1", "[::1]"):
            assert httpx.get(f"http://{host}:{server.port}/healthz", trust_env=False, verify=False).status_code == 200
