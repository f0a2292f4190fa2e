"""One HTTP/1.1 connection, from bytes to whole requests and back.

httptools parses. A web framework would take three times the CPU to start, and an autoscaler reads that.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple, cast

from httptools import HttpParserCallbackError, HttpParserError, HttpParserUpgrade, HttpRequestParser

from ._refusal import RefusalError

_BODY_TIMEOUT_SECONDS = 10
_KEEPALIVE_SECONDS = 75  # connections that callers leak count towards the memory that the autoscaler reads
_MAX_HEAD_BYTES = 64 * 1024


@dataclass(slots=True)
class Request:
    """The names of `headers` are in lower case."""

    method: str = ""
    target: bytes = b""
    headers: dict[bytes, bytes] = field(default_factory=dict)
    received: bytearray = field(default_factory=bytearray)
    flaw: RefusalError | None = None

    def body(self) -> bytes:
        """Give the body, or raise its flaw, which matters only to a route that reads the body."""
        if self.flaw:
            raise self.flaw
        return bytes(self.received)


class Response(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]


class Connection(asyncio.Protocol):
    def __init__(self, handle: Callable[[Request], Response], max_body: int) -> None:
        self._handle = handle
        self._max_body = max_body
        self._parser = HttpRequestParser(self)
        self._request = Request()
        self._is_in_body = False
        self._is_answered = False
        self._head_bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._set_timeout(_KEEPALIVE_SECONDS)

    def connection_lost(self, error: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        del self._parser  # or the two would keep each other until a collection

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        if not self._is_in_body:
            self._head_bytes += len(data)
        try:
            while data:
                data = self._parse(data)
        except HttpParserCallbackError:
            raise  # our own fault, which the loop logs
        except HttpParserError:
            self._give_up(RefusalError("the request is cut short or badly framed; send it again, whole"))
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._give_up(RefusalError(f"the headers are above {_MAX_HEAD_BYTES} bytes; send less", 431))

    def _parse(self, data: bytes) -> bytes:
        """Parse `data`, and give the bytes that are left to parse."""
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            # The parser skips the body of a request that offers HTTP/2, as Java's do. Read it without the offer.
            request = self._request
            self._request = Request()
            self._parser = HttpRequestParser(self)
            if request.headers.pop(b"upgrade", None) is None:
                raise HttpParserError from None
            lines = [
                b"%s %s HTTP/1.1" % (request.method.encode(), request.target),
                *map(b": ".join, request.headers.items()),
            ]
            return b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
        return b""

    def on_url(self, part: bytes) -> None:
        self._request.target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._is_in_body:
            self._request.headers.setdefault(name.lower(), value.strip())

    def on_headers_complete(self) -> None:
        self._request.method = self._parser.get_method().decode()
        if self._parser.should_upgrade():
            return
        self._is_in_body = True
        self._head_bytes = 0
        self._set_timeout(_BODY_TIMEOUT_SECONDS)
        if self._request.headers.get(b"expect", b"").lower() == b"100-continue" and self._is_version_1_1:
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        if self._is_answered:
            return  # the rest is read all the same, since closing on unread bytes could lose the reply
        self._request.received += part
        if len(self._request.received) > self._max_body:
            cap = f"the body is above this server's cap of {self._max_body} bytes"
            self._request.flaw = RefusalError(f"{cap}; send less, or raise --max-body", 413)
            self._answer(keep_alive=self._keeps_alive)

    def on_message_complete(self) -> None:
        if self._parser.should_upgrade():
            return
        self._answer(keep_alive=self._keeps_alive)
        self._request = Request()
        self._is_in_body = False
        self._is_answered = False
        self._set_timeout(_KEEPALIVE_SECONDS)
        if not self._keeps_alive:
            self._transport.close()

    @property
    def _is_version_1_1(self) -> bool:
        return self._parser.get_http_version() == "1.1"

    @property
    def _keeps_alive(self) -> bool:
        return self._parser.should_keep_alive() and self._is_version_1_1

    def _set_timeout(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        if self._is_in_body:
            self._give_up(RefusalError(f"the body did not end within {_BODY_TIMEOUT_SECONDS} s; send it whole", 408))
        self._transport.abort()

    def _give_up(self, flaw: RefusalError) -> None:
        if self._is_in_body:
            self._request.flaw = flaw
            self._answer(keep_alive=False)
        else:
            self._send(Response(flaw.status, f"{flaw}\n".encode(), {"Content-Type": "text/plain"}), keep_alive=False)
        self._transport.close()

    def _answer(self, *, keep_alive: bool) -> None:
        if not (self._is_answered or self._transport.is_closing()):
            self._is_answered = True
            self._send(self._handle(self._request), keep_alive=keep_alive)

    def _send(self, response: Response, *, keep_alive: bool) -> None:
        headers = {**response.headers, "Content-Length": len(response.body)}
        headers["Date"] = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime())
        lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        if not keep_alive:
            lines.append("Connection: close")
        body = b"" if self._request.method == "HEAD" else response.body
        self._write("\r\n".join([*lines, "", ""]).encode() + body)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
