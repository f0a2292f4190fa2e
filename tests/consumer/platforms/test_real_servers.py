"""The seams: real server processes and sockets, on uvloop."""

import socket

import anyio
import psutil
import pytest

from resource_consumer import ConfigError, DeliveryError, ResourceConsumer
from tests.consumer.fakes import MI, real_time
from tests.consumer.processes import closed_port, real_server, status

pytestmark = real_time


@pytest.fixture(scope="module")
def server():
    with real_server() as process:
        yield process


async def test_local_servers_hold_the_load_and_end_with_the_block():
    before = set(psutil.Process().children())
    async with ResourceConsumer(replicas=2, period="200ms", cpu="100m", memory="200Mi", tolerance="25%") as rc:
        await rc.wait_for_delivery()
        servers = set(psutil.Process().children()) - before
        assert (len(servers), sum(child.memory_info().rss / MI for child in servers)) == (
            2,
            pytest.approx(200, rel=0.25),
        )
    assert not any(child.is_running() for child in servers)


async def test_two_addresses_of_one_server_add_up_and_are_released(server):
    addresses = [server.url, server.url.replace("127.0.0.1", "localhost")]
    async with ResourceConsumer(addresses, period="100ms", metrics={"QPS": 30}) as rc:
        await rc.wait_for_delivery(within="10s")
        assert status(server.url)["metrics"] == {"QPS": 30}
    assert status(server.url)["metrics"] == {}


async def test_upstreams_protocol_works_on_our_server(server):
    async with ResourceConsumer(server.url, period="2s", protocol="upstream", cpu="20m"):
        with anyio.fail_after(10):
            while not status(server.url)["cpu"]["level_millicores"]:
                await anyio.sleep(0.02)
        assert status(server.url)["cpu"]["level_millicores"] == 20


async def test_dns_follows_the_name_and_outlives_its_failure(server, monkeypatch):
    port = int(server.url.rpartition(":")[2])
    lookups = []

    async def getaddrinfo(host, port, **options):
        lookups.append(host)
        if len(lookups) > 1:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure")
        return await real_getaddrinfo(host, port, **options)

    real_getaddrinfo = anyio.getaddrinfo
    monkeypatch.setattr(anyio, "getaddrinfo", getaddrinfo)
    rc = ResourceConsumer(f"dns://localhost:{port}", period="100ms", metrics={"depth": 1})
    events = rc.events()
    async with rc:
        while len(lookups) < 3:
            await anyio.sleep(0.05)
        rc.consume_custom_metric("depth", 2)
        await rc.wait_for_delivery()
    seen = [event async for event in events]
    assert {event.replica for event in seen if event.kind == "replica_judged"} == {f"127.0.0.1:{port}"}
    assert sum(event.kind == "notice" and "keeping the replicas" in event.message for event in seen) == 1
    with pytest.raises(ConfigError, match="does not resolve"):
        await ResourceConsumer(f"dns://localhost:{port}").__aenter__()


async def test_a_refused_connection_is_known_never_to_have_left():
    with closed_port() as port, pytest.raises(DeliveryError, match="cannot connect"):
        async with ResourceConsumer(f"http://127.0.0.1:{port}", period="100ms", cpu="10m"):
            await anyio.sleep(0.15)


@pytest.mark.parametrize(
    ("greeting", "endless", "message"),
    [(b"SSH-2.0\r\n\r\n", False, "unreachable"), (b"HTTP/1.1 200 OK\r\n\r\n", True, "goes on past")],
    ids=["not HTTP", "without end"],
)
async def test_a_peer_that_answers_nonsense_is_a_shortfall(greeting, endless, message):
    async def answer(connection):
        async with connection:
            try:
                await connection.receive()
                await connection.send(greeting)
                for _ in range(200 if endless else 0):
                    await connection.send(b"x" * 65536)
            except (anyio.BrokenResourceError, anyio.EndOfStream):
                pass

    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, answer)
        port = listener.extra(anyio.abc.SocketAttribute.local_port)
        with pytest.raises(DeliveryError, match=message):
            async with ResourceConsumer(f"http://127.0.0.1:{port}", period="200ms", cpu="10m"):
                await anyio.sleep(0.1)
        tasks.cancel_scope.cancel()


async def test_a_balancer_of_connections_is_noticed(server):
    """Like a Kubernetes Service: each connection goes to one server, and stays there."""
    with real_server() as other:
        backends = [int(process.url.rpartition(":")[2]) for process in (server, other)]

        async def forward(client):
            backends.reverse()
            async with client, await anyio.connect_tcp("127.0.0.1", backends[0]) as backend:

                async def pipe(source, sink):
                    try:
                        async for chunk in source:
                            await sink.send(chunk)
                    except anyio.BrokenResourceError:
                        pass
                    both_ways.cancel_scope.cancel()

                async with anyio.create_task_group() as both_ways:
                    both_ways.start_soon(pipe, client, backend)
                    both_ways.start_soon(pipe, backend, client)

        listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
        async with listener, anyio.create_task_group() as tasks:
            tasks.start_soon(listener.serve, forward)
            port = listener.extra(anyio.abc.SocketAttribute.local_port)
            with pytest.raises(DeliveryError, match="balancer"):
                async with ResourceConsumer(f"http://127.0.0.1:{port}", period="100ms", metrics={"balanced": 1}):
                    await anyio.sleep(10)
            tasks.cancel_scope.cancel()
        assert not any("balanced" in status(process.url)["metrics"] for process in (server, other))
