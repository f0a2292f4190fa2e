import asyncio
from contextlib import closing
from functools import partial

import pytest
from aiohttp.test_utils import TestClient, TestServer

from resource_consumer._metrics_api.connection_check import answer_as_redis
from resource_consumer._metrics_api.trigger_source import TriggerSource

pytestmark = pytest.mark.anyio


async def test_it_serves_what_is_leased_as_each_scaler_would_report_it():
    async def read(path):
        reply = await client.get(f"/triggers/{path}")
        return (await reply.json()).get("value", reply.status)

    lease = {"sequence": 1, "ttl_seconds": 600, "metrics": {"lag": 500}, "failing": ["broken"]}
    async with TestClient(TestServer(TriggerSource().application())) as client:
        assert await read("lag") == 0
        assert (await client.put("/v1/leases/ours", json=lease)).status == 200
        paths = ["lag", "lag?partitions=3&threshold=10", "gone", "gone?if_absent=0", "broken?if_absent=0", "lag?even=x"]
        assert [await read(path) for path in paths] == [500, 30, 503, 0, 503, 400]
        assert await (await client.get("/v1/reads")).json() == {"lag": 30, "gone": 0, "broken": None}
        assert await read("lag?per_pod=True") == 503
        await client.put("/v1/ready/4")
        assert await read("lag?per_pod=True") == 125


async def test_a_ping_fails_only_while_a_source_that_connects_is_unreachable(monkeypatch):
    async def ask(command):
        writer.write(b"*2\r\n$4\r\n%s\r\n$3\r\na\nb\r\n" % command)
        return (await reader.readline())[:4]

    async def lease(*unreachable):
        body = {"sequence": 1, "ttl_seconds": 600, "metrics": {}, "failing": ["q", "p"], "unreachable": unreachable}
        await client.put("/v1/leases/ours", json=body)

    monkeypatch.setattr("resource_consumer._metrics_api.trigger_source.TriggerSource._take_connections", no_server)
    source = TriggerSource(["q"])
    server = await asyncio.start_server(partial(answer_as_redis, source.is_reachable), "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    async with TestClient(TestServer(source.application())) as client:
        with closing(server), closing(writer):
            await lease("q")
            assert await ask(b"ping") == b"+PON"  # until KEDA has taken the ScaledObject up
            await client.get("/triggers/q")
            assert [await ask(b"ping"), await ask(b"eval")] == [b"-ERR", b":0\r\n"]
            await lease("p")
            assert await ask(b"ping") == b"+PON"


async def no_server(_source, _app):
    yield
