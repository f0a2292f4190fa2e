"""The server's own memory is part of what an autoscaler reads, so it must not creep."""

import json
import socket
import struct
from urllib.parse import urlsplit

import psutil
import pytest

from tests.consumer.processes import real_server

from .faults import wait_until

pytestmark = pytest.mark.alone
MI = 2**20
BATCH = 100  # requests: all but one are answered, and that one is abandoned


def request(method, path, body=""):
    return f"{method} {path} HTTP/1.1\r\nHost: server\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def lease(owner, number):
    body = {"sequence": number, "ttl_seconds": 0.05, "metrics": {f"name_{number}": 1}}
    return request("PUT", f"/v1/leases/{owner}", json.dumps(body))


def send_batch(address, number):
    """Owners and metric names never recur from batch to batch, so anything kept for each would add up."""
    expected = [
        *((lease(f"owner-{number}-{index}", number), 200) for index in range(15)),  # few: each reads the cgroup
        *((request("GET", f"/v1/missing-{number}-{index}"), 404) for index in range(30)),
        *[(request("PUT", "/v1/leases/bad", "{"), 400)] * 12,
        *[(request("POST", "/ConsumeCPU?millicores=0&durationSec=0"), 200)] * 15,
        *[(request("GET", "/healthz"), 200)] * 25,
        (request("GET", "/v1/status"), 200),
        (request("GET", "/metrics"), 200),
    ]
    assert len(expected) == BATCH - 1
    with socket.create_connection(address, timeout=30) as connection, connection.makefile("rb") as replies:
        # All at once: on a busy machine, taking turns with the server costs more than the requests do.
        connection.sendall(b"".join(message for message, _ in expected))
        for _, status in expected:
            assert int(replies.readline().split()[1]) == status
            headers = dict(line.lower().split(b":", 1) for line in iter(replies.readline, b"\r\n"))
            replies.read(int(headers[b"content-length"]))
    abandon(address, number)


def abandon(address, number):
    """Leave before the request, in its headers, in its body or before the reply; by turns with a reset."""
    whole = lease(f"gone-{number}", number)
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall([b"", whole[:30], whole[:-10], whole][number % 4])
        if number // 4 % 2:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_memory_and_descriptors_are_flat_over_100_000_requests():
    warm_up, batches = 50, 1000
    with real_server() as server:
        url, process = urlsplit(server.url), psutil.Process(server.pid)

        def usage_after(numbers):
            for number in numbers:
                send_batch((url.hostname, url.port), number)
            wait_until(lambda: [link.status for link in process.net_connections()] == [psutil.CONN_LISTEN], seconds=5)
            return process.memory_info().rss, process.num_fds()

        memory_before, descriptors_before = usage_after(range(warm_up))
        memory, descriptors = usage_after(range(warm_up, warm_up + batches))
    print(f"RSS {memory_before / MI:.2f}Mi to {memory / MI:.2f}Mi, descriptors {descriptors_before} to {descriptors}")
    assert descriptors == descriptors_before
    assert memory - memory_before < MI  # ten bytes a request, or 1Ki an abandoned connection
