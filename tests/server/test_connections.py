"""HTTP as clients other than ours speak it."""

import json
import re
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from .process import MIB, running_server, wait_until

BODY = json.dumps({"sequence": 0, "ttl_seconds": 0})
PUT = "PUT /v1/leases/a HTTP/1.1\r\nHost: x\r\n"
SIZED = f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
LAST = "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"


def exchange(server, text, piece=2**20):
    """All that the server says until it closes the connection."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(text), piece):
            connection.sendall(text[start : start + piece].encode())
        return b"".join(iter(lambda: connection.recv(65536), b"")).decode()


@pytest.mark.parametrize("piece", [2**20, 7])
@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (PUT + SIZED + PUT + SIZED + LAST, [200, 200, 200]),
        (f"{PUT}Transfer-Encoding: chunked\r\n\r\n{len(BODY):x}\r\n{BODY}\r\n0\r\n\r\n{LAST}", [200, 200]),
        (f"{PUT}Connection: Upgrade\r\nUpgrade: h2c\r\n{SIZED}{LAST}", [200, 200]),
        (f"{PUT}Content-Length: 70000\r\n\r\n{'x' * 70000}{LAST}", [413, 200]),
        ("GET http://host/healthz?x HTTP/1.0\r\n\r\n", [200]),
    ],
    ids=["pipelined", "chunked", "an offer of HTTP/2", "too large", "HTTP/1.0 by way of a proxy"],
)
def test_each_request_gets_its_reply(server, text, statuses, piece):
    assert [*map(int, re.findall(r"HTTP/1.1 (\d+)", exchange(server, text, piece)))] == statuses


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("hello\r\n\r\n", 400),
        ("CONNECT host:1 HTTP/1.1\r\n\r\n", 400),
        (f"{PUT}Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        ((PUT + "Long: ").ljust(2**16 + 1, "x"), 431),
    ],
    ids=["no HTTP", "a tunnel", "a bad chunk", "endless headers"],
)
def test_what_cannot_be_parsed_is_refused_and_closed(server, text, status):
    assert exchange(server, text).startswith(f"HTTP/1.1 {status}")


def test_a_reply_to_head_has_no_body(server):
    assert exchange(server, LAST.replace("GET", "HEAD")).endswith("\r\n\r\n")


def test_prometheus_own_parser_reads_the_metrics():
    with running_server() as server:
        server.lease(metrics={"a:b": 1e18, "tiny": -1e-7})
        families = text_string_to_metric_families(server.request("GET", "/metrics").body.decode())
    samples = {sample.name: (family.type, sample.value) for family in families for sample in family.samples}
    assert (samples["a:b"], samples["tiny"]) == (("gauge", 1e18), ("gauge", -1e-7))
    assert samples["resource_consumer_server_cpu_used_seconds_total"][0] == "counter"


def test_memory_stays_under_a_pods_limit_that_only_the_driver_knows():
    lease = json.dumps({"sequence": 0, "ttl_seconds": 30, "memory_bytes": 400 * MIB})
    with running_server() as server:
        assert server.request("PUT", "/v1/leases/a", lease, {"X-Resource-Consumer-Pod-Memory": "1Gi"}).status == 400
        server.request("PUT", "/v1/leases/a", lease, {"X-Resource-Consumer-Pod-Memory": str(64 * MIB)})
        wait_until(lambda: server.status()["memory"]["used_bytes"] > 54 * MIB)
        memory = server.status()["memory"]
    assert (memory["limit_bytes"], memory["ceiling_bytes"], memory["used_bytes"] < 60 * MIB) == (
        64 * MIB,
        56 * MIB,
        True,
    )
