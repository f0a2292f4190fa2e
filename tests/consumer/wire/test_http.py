"""Requests to a replica, against a socket that says what each test has it say."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

import anyio
import pytest
from yarl import URL

from resource_consumer._core.load import Load
from resource_consumer._core.settings import Settings
from resource_consumer._wire.channel import HttpChannel
from resource_consumer._wire.http import open_transport, put
from resource_consumer._wire.replies import MAX_REPLY_BYTES, NetworkError
from tests.consumer.processes import closed_port

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CLOSE, HANG = "close", "hang"


class Scripted:
    """Each script answers one request: bytes to write, and perhaps CLOSE or HANG."""

    def __init__(self, scripts):
        self.scripts, self.requests, self.connections = [*scripts], [], []

    async def serve(self, reader, writer):
        self.connections.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
                self.requests.append((head, await reader.readexactly(length)))
                for part in self.scripts.pop(0):
                    if part == CLOSE:
                        writer.close()
                    elif part == HANG:
                        await reader.read()
                    else:
                        writer.write(part)
                        await asyncio.sleep(0.001)
        writer.transport.abort()
        await asyncio.sleep(0)


@asynccontextmanager
async def serving(*scripts):
    peer = Scripted(scripts)
    async with await asyncio.start_server(peer.serve, "127.0.0.1", 0) as server, open_transport() as peer.pool:
        peer.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        peer.put = lambda **headers: put(peer.pool, URL(f"{peer.url}/v1/leases/me"), b"{}", headers)
        with anyio.fail_after(30):
            yield peer
    await asyncio.gather(*peer.connections)


@pytest.mark.parametrize(
    "script",
    [
        [OK],
        [OK[:9], OK[9:25], OK[25:-1], OK[-1:]],
        [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n", b"1\r\nk\r\n0\r\n\r\n"],
        [b"HTTP/1.0 200 OK\r\n\r\no", b"k", CLOSE],
        [b"HTTP/1.1 100 Continue\r\n\r\n", OK],
    ],
    ids=["whole", "in pieces", "chunked", "until the close", "after a 100"],
)
async def test_a_reply_is_read_however_it_is_framed(script):
    async with serving(script) as peer:
        reply = await peer.put()
    assert (reply.status, reply.body) == (200, b"ok")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([OK[:-1], CLOSE], "broke off"),
        ([b"SSH-2.0-OpenSSH\r\n"], "not HTTP"),
        ([b"HTTP/1.0 200 OK\r\n\r\n", b"x" * (MAX_REPLY_BYTES + 1)], "goes on past"),
    ],
)
async def test_a_bad_reply_is_an_error_that_may_have_had_its_effect_and_the_next_request_works(script, message):
    async with serving(script, [OK]) as peer:
        with pytest.raises(NetworkError, match=message) as raised:
            await peer.put()
        assert not raised.value.never_left
        assert (await peer.put()).body == b"ok"


async def test_a_lease_whose_connection_is_dropped_is_sent_once_more_and_then_fails():
    async with serving([CLOSE], [CLOSE], [OK]) as peer:
        with pytest.raises(NetworkError, match="closed the connection") as raised:
            await peer.put()
        assert not raised.value.never_left
        assert (await peer.put()).body == b"ok"


async def test_a_redirect_is_not_followed():
    async with serving([b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"], [OK]) as peer:
        assert ((await peer.put()).status, len(peer.requests)) == (307, 1)


async def test_a_request_to_wait_is_passed_on():
    async with serving([b"HTTP/1.1 429 Busy\r\nRetry-After: 3\r\nContent-Length: 0\r\n\r\n"]) as peer:
        assert (await peer.put()).retry_after == 3


async def test_the_environments_proxy_is_ignored(monkeypatch):
    async with serving([OK]) as proxy:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        async with serving([OK]) as peer:
            await peer.put()
    assert (len(peer.requests), len(proxy.requests)) == (1, 0)


async def test_a_connection_is_kept_until_a_reply_says_that_it_closes():
    closing = OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\n")
    async with serving([OK], [closing], [closing], [OK]) as peer:
        counts = []
        for headers in ({}, {"Connection": "close"}, {}, {}):
            await peer.put(**headers)
            counts.append(len(peer.connections))
    assert counts == [1, 1, 2, 3]
    assert b"Connection: close" in peer.requests[1][0]


async def test_a_request_that_was_given_up_never_lends_its_connection_to_the_next():
    async with serving([HANG], [OK]) as peer:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(peer.put)
            while not peer.requests:
                await anyio.sleep(0.001)
            tasks.cancel_scope.cancel()
        assert ((await peer.put()).body, len(peer.connections)) == (b"ok", 2)


async def test_a_refused_connection_is_known_never_to_have_left():
    async with open_transport() as pool:
        with closed_port() as port, pytest.raises(NetworkError, match="cannot connect") as raised:
            await put(pool, URL(f"http://127.0.0.1:{port}"), b"{}", {})
    assert raised.value.never_left


async def test_a_lease_carries_the_token_and_the_pods_memory_limit():
    async with serving([OK]) as peer:
        channel = HttpChannel(peer.url, peer.pool, Settings(token="secret"), pod_memory=lambda: 1000)
        await channel.send(Load({"cpu": 250}), 7, 1)
    ((head, body),) = peer.requests
    assert {b"X-Resource-Consumer-Token: secret", b"X-Resource-Consumer-Pod-Memory: 1000"} < {*head.split(b"\r\n")}
    assert json.loads(body).items() >= {"sequence": 7, "cpu_millicores": 250}.items()
