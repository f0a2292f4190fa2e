"""One HTTP request, with the libraries' errors translated."""

import ssl
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from .direct import DirectConnection, DirectLease
from .replies import KEEPALIVE_SECONDS, MAX_REPLY_BYTES, NetworkError, Reply, seconds_to_wait

TRANSPORT_ERRORS = (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class RepeatedHeaders(httpx.Headers):
    """Sent as a line for each value. The transport reads `items`, where httpx joins them with commas."""

    def items(self) -> Any:
        return self.multi_items()


class Pool(AiohttpTransport):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._direct: set[DirectConnection] = set()

    def direct_lease(self, url: httpx.URL) -> DirectLease | None:
        return DirectLease(url, self._direct) if url.scheme == "http" and not (self.proxy or url.userinfo) else None

    async def aclose(self) -> None:
        for connection in [*self._direct]:
            connection.close()
        await super().aclose()


def open_transport(tls: ssl.SSLContext | None = None, proxy: str | None = None) -> httpx.AsyncBaseTransport:
    """A pool with no connection limit, so that a hung replica cannot use up another's turn.

    httpx's own pool takes quadratic time in the number of origins.
    """
    return Pool(
        # Loading the system's certificates takes 0.1 s, and plain HTTP needs none.
        verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEPALIVE_SECONDS),
        proxy=httpx.Proxy(proxy) if proxy else None,
        trust_env=False,
    )


def network_error(error: Exception) -> NetworkError:
    # ConnectError alone proves nothing: this transport also raises it for a connection lost after sending.
    cause = error.__cause__
    if isinstance(cause, aiohttp.ClientConnectorError):
        return NetworkError(f"cannot connect: {cause.os_error.strerror or cause.os_error}", never_left=True)
    return NetworkError(" ".join(str(error).split())[:200] or type(error).__name__)


async def fetch(transport: httpx.AsyncBaseTransport, request: httpx.Request, limit: int = MAX_REPLY_BYTES) -> Reply:
    try:
        response = await transport.handle_async_request(request)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        try:
            body = bytearray()
            async for chunk in response.stream:
                body += chunk
                if len(body) > limit:
                    raise NetworkError(f"the reply goes on past {limit} bytes")
        finally:
            await response.stream.aclose()
    except TRANSPORT_ERRORS as error:
        raise network_error(error) from error
    retry_after = seconds_to_wait(response.status_code, response.headers.get("retry-after", ""))
    return Reply(response.status_code, bytes(body), retry_after, response.headers.get_list("warning"))
