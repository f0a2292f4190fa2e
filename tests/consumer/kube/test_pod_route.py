"""The way to a pod, through an API server on loopback that has a pod proxy and a port-forward."""

import asyncio
import ssl
from contextlib import aclosing, asynccontextmanager

import httpx
import pytest
from aiohttp import web

from resource_consumer._kube import pod_route
from resource_consumer._kube.api import Api
from resource_consumer._kube.credentials import Credentials
from tests.consumer.fakes import real_time

pytestmark = real_time
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nforwarded"


@asynccontextmanager
async def route_to_pod(proxy, forward="open"):
    """Yields a client, its route, and the calls that the API server got."""
    calls = []

    async def by_proxy():
        if proxy == "dropped":
            await asyncio.sleep(30)
        return web.Response(status=200 if proxy == "open" else proxy, text="proxied")

    async def by_forward(request):
        if forward == "forbidden":
            return web.Response(status=403)
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        for channel in (b"\0", b"\1"):
            await socket.send_bytes(channel + int(request.query["ports"]).to_bytes(2, "little"))
        async for message in socket:
            if forward == "closed":
                await socket.send_bytes(b"\1error forwarding port 8080: connection refused")
            elif message.data.endswith(b"\r\n\r\n"):
                await socket.send_bytes(b"\0" + REPLY[:20])
                await socket.send_bytes(b"\0" + REPLY[20:])
        return socket

    async def handle(request):
        is_forward = request.path.endswith("/portforward")
        calls.append("forward" if is_forward else "proxy")
        return await (by_forward(request) if is_forward else by_proxy())

    handler = web.Server(handle, handler_cancellation=True)
    server = await asyncio.get_running_loop().create_server(handler, "127.0.0.1", 0)
    address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        async with aclosing(Api(Credentials("test", address, False, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))) as api:
            route = pod_route.PodRoute(api, lambda: calls.append("switched"))
            pod = f"{address}/api/v1/namespaces/shop/pods/web-1:8080/proxy"
            async with httpx.AsyncClient(transport=route, base_url=pod) as client:
                yield client, route, calls
    finally:
        server.close()
        await handler.shutdown(0.1)


async def test_the_proxy_is_used_where_it_works():
    async with route_to_pod("open") as (client, _, calls):
        assert [(await client.get("/v1/status")).text for _ in range(2)] == ["proxied"] * 2
    assert calls == ["proxy"] * 2


@pytest.mark.parametrize("proxy", ["dropped", 503, 403])
async def test_one_tunnel_takes_over_where_it_does_not(proxy, monkeypatch):
    monkeypatch.setattr(pod_route, "PROXY_PATIENCE", 0.3 if proxy == "dropped" else 30)
    async with route_to_pod(proxy) as (client, _, calls):
        assert [(await client.get("/v1/status")).text for _ in range(3)] == ["forwarded"] * 3
    assert [call for call in calls if call != "proxy"] == ["forward", "switched"]
    assert calls.count("proxy") <= 1


@pytest.mark.parametrize(("forward", "problem"), [("forbidden", "pods/portforward"), ("closed", "connection refused")])
async def test_where_neither_works_the_proxys_answer_stands_with_the_others_problem(forward, problem):
    async with route_to_pod(503, forward) as (client, route, _):
        assert (await client.get("/v1/status")).status_code == 503
        assert (route.is_forwarding, problem in route.forward_problem) == (False, True)


async def test_a_request_that_adds_load_is_never_sent_both_ways():
    async with route_to_pod(503) as (client, _, calls):
        assert (await client.post("/ConsumeCPU")).status_code == 503
    assert calls == ["proxy"]
