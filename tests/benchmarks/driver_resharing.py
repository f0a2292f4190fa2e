"""The ready replicas' total CPU while they go 1 -> 5 -> 1 and share out memory as well, read from the kernel."""

import time
from contextlib import ExitStack, asynccontextmanager

import anyio

from resource_consumer import ResourceConsumer
from resource_consumer._core.answers import Replica
from resource_consumer._platforms.base import Platform
from resource_consumer._wire.http import open_transport
from tests.server.process import running_server

from ._figure import Figure
from ._outside import cpu_seconds, require_linux

MILLICORES = 300
COUNTS = (1, 2, 3, 5, 4, 2, 1)
SAMPLE_SECONDS = 0.25
SAMPLES_TO_A_WINDOW = 8
SAMPLES_TO_A_COUNT = 45  # so that the changes fall between ticks, each at another place


class Servers(Platform):
    description = "servers that come and go"

    def __init__(self, servers):
        super().__init__()
        self.servers = servers

    @asynccontextmanager
    async def open(self, stream, settings):
        self.stream = stream
        self.keep(1)
        async with open_transport() as self.transport:
            yield

    def keep(self, count):
        ports = [server.port for server in self.servers[:count]]
        self.publish(self.stream, [Replica(str(port), f"http://127.0.0.1:{port}") for port in ports])


async def sample(servers, period):
    """Give the length of each sample, and the CPU time that the ready replicas used in it."""
    platform = Servers(servers)
    samples = []
    async with ResourceConsumer(platform, cpu=f"{MILLICORES}m", memory="1Gi", period=period):
        for count in COUNTS:
            platform.keep(count)
            pids = [server.process.pid for server in servers[:count]]
            for _ in range(SAMPLES_TO_A_COUNT):
                then = time.monotonic()
                was = sum(map(cpu_seconds, pids))
                await anyio.sleep(SAMPLE_SECONDS)
                samples.append((time.monotonic() - then, sum(map(cpu_seconds, pids)) - was))
    return samples


def run():
    require_linux()
    for period in ("2s", "15s"):
        with ExitStack() as stack:
            servers = [stack.enter_context(running_server()) for _ in range(max(COUNTS))]
            samples = anyio.run(sample, servers, period)
        spans = (samples[end - SAMPLES_TO_A_WINDOW : end] for end in range(SAMPLES_TO_A_WINDOW, len(samples) + 1))
        windows = [1000 * sum(used for _, used in span) / sum(seconds for seconds, _ in span) for span in spans]
        is_met = all(abs(window - MILLICORES) <= MILLICORES / 10 for window in windows)
        measured = f"{min(windows):.0f}m to {max(windows):.0f}m"
        yield Figure(f"300m and 1Gi, every 2 s window at a period of {period}", measured, "within 10%", is_met)
