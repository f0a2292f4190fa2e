"""HTTP to a pod through the API server's port-forward. It goes by way of the kubelet, so it needs no open port."""

from collections.abc import Iterable
from typing import Any

import aiohttp
import httpcore
import httpx

from .._wire.replies import KEEPALIVE_SECONDS, MAX_REPLY_BYTES
from .api import Api

# Each message begins with its channel: 0 for data, 1 for errors. Each channel begins with the port, in two bytes.
_PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\0"
_PORT_BYTES = 2


class PortForward:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._session: aiohttp.ClientSession | None = None
        # One pool for all would take time in the square of their number.
        self._pools: dict[tuple[str, int], httpcore.AsyncConnectionPool] = {}

    async def send(self, pod_url: str, port: int, path: str, request: httpx.Request) -> httpx.Response:
        """Send `request` for `path` to that port of the pod whose address in the API is `pod_url`."""
        key = pod_url, port
        if key not in self._pools:
            self._session = self._session or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
            self._pools[key] = httpcore.AsyncConnectionPool(
                max_connections=None,
                keepalive_expiry=KEEPALIVE_SECONDS,
                network_backend=_Tunnels(self._api, self._session, pod_url),
            )
        pool = self._pools[key]
        headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"host"]
        try:
            url = f"http://localhost:{port}{path}"
            async with pool.stream(request.method, url, headers=headers, content=request.content) as response:
                body = bytearray()
                async for chunk in response.aiter_stream():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        break
        except (httpcore.NetworkError, httpcore.ProtocolError, aiohttp.ClientError, OSError) as error:
            raise httpx.TransportError(f"port-forward: {error}") from None
        finally:
            if not pool.connections:
                self._pools.pop(key, None)
        return httpx.Response(response.status, headers=response.headers, stream=httpx.ByteStream(bytes(body)))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


class _Tunnels(httpcore.AsyncNetworkBackend):
    def __init__(self, api: Api, session: aiohttp.ClientSession, pod_url: str) -> None:
        self._api = api
        self._session = session
        self._pod_url = pod_url

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        credentials = self._api.credentials
        try:
            socket = await self._session.ws_connect(
                f"{self._pod_url}/portforward?ports={port}",
                protocols=[_PROTOCOL],
                headers=credentials.headers,
                ssl=credentials.tls,
                server_hostname=credentials.tls_server_name,
                proxy=credentials.proxy,
                timeout=aiohttp.ClientWSTimeout(ws_close=0.01),  # nothing is left to hear by then
            )
        except aiohttp.WSServerHandshakeError as error:
            why = "you may not `get` and `create` pods/portforward" if error.status == 403 else f"HTTP {error.status}"
            raise httpcore.ConnectError(why) from None
        except aiohttp.ClientHttpProxyError as error:  # its text has the proxy's password
            raise httpcore.ConnectError(f"the HTTP proxy answered {error.status}") from None
        return _Tunnel(socket)


class _Tunnel(httpcore.AsyncNetworkStream):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._begun: set[bytes] = set()  # the channels whose first message, with the port, has come

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        async for message in self._socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                break
            channel = message.data[:1]
            data: bytes = message.data[1:] if channel in self._begun else message.data[1 + _PORT_BYTES :]
            self._begun.add(channel)
            if data and channel != _DATA:
                raise httpcore.ReadError(data.decode(errors="replace").rpartition(": ")[2])
            if data:
                return data
        return b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            await self._socket.send_bytes(_DATA + buffer)

    async def aclose(self) -> None:
        await self._socket.close()
