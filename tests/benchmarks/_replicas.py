"""Many cheap stand-ins for servers, in one process: `python -m tests.benchmarks._replicas COUNT`.

They burn nothing and report what they were asked, so that the driver does all of its usual work and has a core to
itself. It prints their ports, and at the end of its input the time at which each request arrived.
"""

import asyncio
import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import uvloop

from resource_consumer._runtime.scheduling import prompt_wakeups

arrivals = []


class Replica:
    def __init__(self):
        self.lease = {"cpu_millicores": 0, "memory_bytes": 0, "metrics": {}}
        self.updated = time.monotonic()
        self.used = 0.0

    def answer(self, lease, now):
        self.used += self.lease["cpu_millicores"] / 1000 * (now - self.updated)
        memory = self.lease["memory_bytes"]
        status = {
            "id": str(id(self)),
            "uptime_seconds": now,
            "cpu": {
                "used_seconds": self.used,
                "level_seconds": self.used,
                "overhead_seconds": 0,
                "other_processes_seconds": 0,
                "own_level_seconds": 0,
                "limit_millicores": 8000,
            },
            "memory": {
                "used_bytes": memory,
                "level_bytes": memory,
                "idle_bytes": 0,
                "other_processes_bytes": 0,
                "own_level_bytes": 0,
                "limit_bytes": 2**40,
                "ceiling_bytes": 2**40,
            },
            "metrics": self.lease["metrics"],
        }
        self.lease, self.updated = lease, now
        return json.dumps(status).encode()


class Connection(asyncio.Protocol):
    def __init__(self, replica):
        self.replica, self.received = replica, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        now = time.monotonic()
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        if not body.endswith(b"}"):
            return
        arrivals.append(now)
        self.received = b""
        reply, closing = self.replica.answer(json.loads(body), now), b"connection: close" in head.lower()
        headers = b"Content-Type: application/json\r\nContent-Length: %d\r\n" % len(reply)
        self.transport.write(b"HTTP/1.1 200 OK\r\n" + headers + b"Connection: close\r\n" * closing + b"\r\n" + reply)
        if closing:
            self.transport.close()


async def serve(count):
    loop = asyncio.get_running_loop()
    servers = [await loop.create_server(partial(Connection, Replica()), "127.0.0.1", 0) for _ in range(count)]
    print(json.dumps([server.sockets[0].getsockname()[1] for server in servers]), flush=True)
    await loop.run_in_executor(None, sys.stdin.read)
    print(json.dumps(arrivals))


@contextmanager
def replicas(count):
    """Yields the URLs, and a list that holds the arrival times once the block is left."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(4 * count, 1024), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    command = [sys.executable, "-m", __name__, str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        times = []
        yield [f"http://127.0.0.1:{port}" for port in json.loads(process.stdout.readline())], times
        times += json.loads(process.communicate()[0])


if __name__ == "__main__":
    with prompt_wakeups():  # or on a busy machine its own wait for a core would hide the sender's
        uvloop.run(serve(int(sys.argv[1])))
