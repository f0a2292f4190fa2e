"""The real server, the tests' fake and the model's give the same readings for the same shares."""

import anyio
import httpx
import pytest

from resource_consumer._core.load import Load
from resource_consumer._core.settings import Settings
from resource_consumer._wire.channel import HttpChannel
from resource_consumer._wire.http import open_transport
from tests.consumer.fakes import MI, FakeServer, in_virtual_time
from tests.consumer.modelled_server import ModelledServer
from tests.consumer.processes import real_server
from tests.consumer.virtual import ServerChannel

CPU_LIMIT, MEMORY_LIMIT = 150, 120 * MI
SHARES = [
    {"cpu": 100, "memory": 80 * MI, "metric:QPS": 2.5},
    {"cpu": 400, "memory": 300 * MI},  # above both limits
    {"cpu": 0, "memory": 0},
]


async def figures(channel, *, waits_for_memory=False):
    """For each share: what the server says of itself, and what it measured."""
    found = []
    for number, levels in enumerate(SHARES):
        readings = []
        for turn, seconds in enumerate([0.3, 1, 0]):
            readings.append(await channel.send(Load(levels), 3 * number + turn, 5))
            await anyio.sleep(seconds)
            while waits_for_memory and not turn and (await channel.send(Load(levels), 3 * number, 5)).memory.moving:
                await anyio.sleep(0.2)
        _, before, after = readings
        per_second = 1000 / (after.uptime_seconds - before.uptime_seconds)
        stated = {
            "cpu level": round((after.cpu.level_seconds - before.cpu.level_seconds) * per_second, -1),
            "cpu limit": after.cpu.limit_millicores,
            "memory level": after.memory.level_bytes,
            "memory limit": after.memory.limit_bytes,
            "memory ceiling": after.memory.ceiling_bytes,
            "metrics": after.metrics,
        }
        used = (after.cpu.used_seconds - before.cpu.used_seconds) * per_second
        # Each has an idle size of its own.
        above_idle = after.memory.used_bytes > after.memory.idle_bytes + 2 * MI
        found.append((stated, used, after.memory.used_bytes / MI if above_idle else 0))
    return found


async def of_the_model():
    server = ModelledServer.start(anyio.current_time(), {"cpu": CPU_LIMIT, "memory": MEMORY_LIMIT}, 0)
    return await figures(ServerChannel(anyio.current_time, server, None, 0))


async def of_the_fake():
    server = FakeServer(cpu_limit=CPU_LIMIT, memory_limit=MEMORY_LIMIT)
    return await figures(HttpChannel("http://fake", httpx.MockTransport(server.handle), Settings()))


async def of_a_real_one(url):
    async with open_transport() as transport:
        return await figures(HttpChannel(url, transport, Settings()), waits_for_memory=True)


def assert_as_modelled(found, cpu_share, mebibytes):
    modelled = in_virtual_time(of_the_model)
    assert [(round(cpu), memory) for _, cpu, memory in modelled] == [(100, 80), (150, 112), (1, 0)]
    for (stated, cpu, memory), expected in zip(found, modelled, strict=True):
        assert stated == expected[0]
        assert cpu == pytest.approx(expected[1], rel=cpu_share, abs=30 * cpu_share)
        assert memory == pytest.approx(expected[2], abs=mebibytes)


def test_the_fake_reads_as_the_model_does():
    assert_as_modelled(in_virtual_time(of_the_fake), 1e-6, 1e-6)


@pytest.mark.slow
def test_the_real_server_reads_as_the_model_does():
    with real_server("--measure=process", f"--cpu-limit={CPU_LIMIT}", f"--memory-limit={MEMORY_LIMIT}") as server:
        assert_as_modelled(anyio.run(of_a_real_one, server.url), 0.3, 4)
