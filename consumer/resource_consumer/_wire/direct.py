"""Leases over plain HTTP, on a kept-alive connection to each replica.

This is the one request that a tick makes thousands of times. A general client takes most of a tick's CPU for it.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import cast

import httpx
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from .replies import KEEPALIVE_SECONDS, MAX_REPLY_BYTES, NetworkError, Reply, seconds_to_wait


class DirectConnection(asyncio.Protocol):
    """One request at a time. It is in `opened` for as long as it is open."""

    def __init__(self, opened: set["DirectConnection"]) -> None:
        self.idle_since: float | None = None
        self._opened = opened
        self._parser = HttpResponseParser(self)
        self._reply: asyncio.Future[Reply] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._opened.add(self)

    def send(self, request: bytes, *, close: bool) -> asyncio.Future[Reply]:
        self._reply, self._closes, self.idle_since = asyncio.get_running_loop().create_future(), close, None
        self._received = self._status = 0
        self._headers: dict[bytes, bytes] = {}
        self._body = b""
        if self._transport.is_closing():
            self._fail("the server closed the connection")
        else:
            self._transport.write(request)
        return self._reply

    def close(self) -> None:
        self.idle_since = None
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        if not self._reply or self._reply.done():
            self.close()  # nobody asked for this
            return
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._fail("the reply is not HTTP")
        if self._received > MAX_REPLY_BYTES:
            self._fail(f"the reply goes on past {MAX_REPLY_BYTES} bytes")

    def connection_lost(self, error: Exception | None) -> None:
        self._opened.discard(self)
        is_framed = self._reply and self._headers.keys() & {b"content-length", b"transfer-encoding"}
        if self._reply and self._status and not (is_framed or error):
            self.on_message_complete()
        self._fail(f"the connection was lost: {error}" if error else "the server closed the connection")
        del self._parser  # or the two would keep each other until a collection

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        if self._status < 200 or not self._reply or self._reply.done():
            return
        wait = seconds_to_wait(self._status, self._headers.get(b"retry-after", b"").decode("latin-1"))
        self._reply.set_result(Reply(self._status, self._body, wait))
        self.idle_since = time.monotonic()
        if self._closes or not self._parser.should_keep_alive():
            self.close()

    def _fail(self, message: str) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(NetworkError(message))
        self.close()


class DirectLease:
    """PUTs JSON to one URL."""

    def __init__(self, url: httpx.URL, opened: set[DirectConnection]) -> None:
        self._address, self._opened = (url.raw_host.decode(), url.port or 80), opened
        self._head = b"PUT %s HTTP/1.1\r\nHost: %s\r\n" % (url.raw_path, url.netloc)
        self._kept: DirectConnection | None = None

    async def put(self, body: bytes, headers: Mapping[str, str]) -> Reply:
        connection, self._kept = self._kept, None
        if connection and not (connection.idle_since and time.monotonic() < connection.idle_since + KEEPALIVE_SECONDS):
            connection.close()
            connection = None
        connection = connection or await self._connect()
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
        request = b"%s%sContent-Length: %d\r\n\r\n%s" % (self._head, lines, len(body), body)
        try:
            return await connection.send(request, close="Connection" in headers)
        finally:
            if connection.idle_since and not self._kept:
                self._kept = connection
            else:
                connection.close()

    async def _connect(self) -> DirectConnection:
        try:
            loop = asyncio.get_running_loop()
            return (await loop.create_connection(lambda: DirectConnection(self._opened), *self._address))[1]
        except OSError as error:
            raise NetworkError(f"cannot connect: {error.strerror or error}", never_left=True) from error
