"""One HTTP request, with the libraries' errors translated."""

import ssl
from collections.abc import AsyncIterable, Mapping
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from yarl import URL

from .replies import KEEPALIVE_SECONDS, MAX_REPLY_BYTES, NetworkError, Reply, seconds_to_wait

TRANSPORT_ERRORS = (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_NO_TIMEOUT = aiohttp.ClientTimeout()  # the caller cancels


class RepeatedHeaders(httpx.Headers):
    """Sent as a line for each value. The transport reads `items`, where httpx joins them with commas."""

    def items(self) -> Any:
        return self.multi_items()


def open_transport(tls: ssl.SSLContext | None = None, proxy: str | None = None) -> httpx.AsyncBaseTransport:
    """Open a pool with no connection limit, so that a hung replica cannot use up another's turn.

    httpx's own pool takes quadratic time in the number of origins.
    """
    return AiohttpTransport(
        # Loading the system's certificates takes 0.1 s, and plain HTTP needs none.
        verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEPALIVE_SECONDS),
        proxy=httpx.Proxy(proxy) if proxy else None,
        trust_env=False,
    )


def network_error(error: Exception) -> NetworkError:
    # ConnectError alone proves nothing: this transport also raises it for a connection lost after sending.
    cause = error if isinstance(error, aiohttp.ClientError) else error.__cause__
    if isinstance(cause, aiohttp.ClientConnectorError):
        return NetworkError(f"cannot connect: {cause.os_error.strerror or cause.os_error}", never_left=True)
    if isinstance(cause, aiohttp.ServerDisconnectedError):
        return NetworkError("the server closed the connection")
    if isinstance(cause, aiohttp.ClientPayloadError):
        return NetworkError("the reply broke off")
    if isinstance(cause, aiohttp.ClientResponseError) and isinstance(cause.__cause__, aiohttp.http.HttpProcessingError):
        return NetworkError("the reply is not HTTP")
    return NetworkError(" ".join(str(error).split())[:200] or type(error).__name__)


async def fetch(transport: httpx.AsyncBaseTransport, request: httpx.Request, limit: int = MAX_REPLY_BYTES) -> Reply:
    try:
        response = await transport.handle_async_request(request)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        try:
            body = await _read_body(response.stream, limit)
        finally:
            await response.stream.aclose()
    except TRANSPORT_ERRORS as error:
        raise network_error(error) from error
    retry_after = seconds_to_wait(response.status_code, response.headers.get("retry-after", ""))
    return Reply(response.status_code, body, retry_after, response.headers.get_list("warning"))


async def put(transport: httpx.AsyncBaseTransport, url: URL, content: bytes, headers: Mapping[str, str]) -> Reply:
    """Send a PUT. A tick sends thousands, so they skip httpx wherever they can: it doubles their cost."""
    if not isinstance(transport, AiohttpTransport) or transport.proxy:
        return await fetch(transport, httpx.Request("PUT", str(url), headers=headers, content=content))
    session = transport.client = transport.get_client()
    try:
        async with session.put(
            url,
            data=content,
            headers=headers,
            ssl=transport.ssl_context,
            allow_redirects=False,
            timeout=_NO_TIMEOUT,
        ) as response:
            body = await _read_body(response.content.iter_any(), MAX_REPLY_BYTES)
    except TRANSPORT_ERRORS as error:
        raise network_error(error) from error
    return Reply(response.status, body, seconds_to_wait(response.status, response.headers.get("retry-after", "")))


async def _read_body(chunks: AsyncIterable[bytes], limit: int) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > limit:
            raise NetworkError(f"the reply goes on past {limit} bytes")
    return bytes(body)
