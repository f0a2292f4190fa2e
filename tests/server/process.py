"""A real server process on a free loopback port, for tests and benchmarks."""

import contextlib
import http.client
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

COMMAND = (sys.executable, "-m", "resource_consumer_server")
MIB = 2**20


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self, process: subprocess.Popen) -> None:
        self.process = process
        self.first_line = process.stdout.readline().decode()
        if not self.first_line:
            raise RuntimeError(f"the server exited with status {process.wait()} before it listened")
        self.port = int(self.first_line.rpartition(":")[2])
        self._sequence = itertools.count()

    def request(self, method: str, target: str, body: bytes | str | None = None, headers: dict | None = None) -> Reply:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def put(self, owner: str = "test", **fields) -> Reply:
        fields = {"sequence": next(self._sequence), "ttl_seconds": 60} | fields
        return self.request("PUT", f"/v1/leases/{owner}", json.dumps(fields))

    def lease(self, owner: str = "test", **fields) -> dict:
        reply = self.put(owner, **fields)
        assert reply.status == 200, reply.body
        return reply.json()

    def status(self) -> dict:
        return self.request("GET", "/v1/status").json()


@contextlib.contextmanager
def running_server(*flags: str, prefix: Sequence[str] = (), variables: dict | None = None) -> Iterator[Server]:
    """`prefix` is a command that executes its arguments, such as one that first joins a cgroup."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RESOURCE_CONSUMER_")}
    with subprocess.Popen(
        [*prefix, *COMMAND, "--port=0", "--exit-with-stdin", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment | (variables or {}),
    ) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def wait_until(condition: Callable[[], object], within: float = 10.0) -> None:
    deadline = time.monotonic() + within
    while not condition():
        assert time.monotonic() < deadline, f"still not so after {within} s"
        time.sleep(0.02)
