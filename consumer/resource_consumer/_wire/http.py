"""One HTTP request, with the libraries' errors translated."""

import json
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

MAX_REPLY_BYTES = 2**20
TRANSPORT_ERRORS = (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class NetworkError(Exception):
    def __init__(self, message: str, *, never_left: bool = False) -> None:
        super().__init__(message)
        self.never_left = never_left


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    retry_after: float = 0.0
    warnings: Sequence[str] = ()

    @property
    def excerpt(self) -> str:
        """A page or a document that is cut off tells less than its kind does."""
        text = " ".join(self.body[:400].decode(errors="replace").split())
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return f"HTTP {self.status}: {json.loads(self.body)['message']!s:.400}"
        if text.startswith("<") or (text.startswith(("{", "[")) and len(text) > 80):
            return f"HTTP {self.status}, with {'an HTML page' if text.startswith('<') else 'JSON of another kind'}"
        return f"HTTP {self.status}: {text}"


class RepeatedHeaders(httpx.Headers):
    """Sent as a line for each value. The transport reads `items`, where httpx joins them with commas."""

    def items(self) -> Any:
        return self.multi_items()


def open_transport(tls: ssl.SSLContext | None = None, proxy: str | None = None) -> httpx.AsyncBaseTransport:
    """A pool with no connection limit, so that a hung replica cannot use up another's turn.

    httpx's own pool takes quadratic time in the number of origins.
    """
    return AiohttpTransport(
        # Loading the system's certificates takes 0.1 s, and plain HTTP needs none.
        verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        limits=httpx.Limits(max_connections=None, keepalive_expiry=20),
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
    wait = response.headers.get("retry-after", "") if response.status_code >= 429 else ""
    retry_after = float(wait) if re.fullmatch("[0-9]{1,6}", wait) else 0.0
    return Reply(response.status_code, bytes(body), retry_after, response.headers.get_list("warning"))
