"""The HTTP edge. Dispatches by hand, because upstream checks the method, then the form, and only then the path."""

import asyncio
import hashlib
import hmac
import logging
import os
import socket
import time
from urllib.parse import unquote

import uvloop
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger

from ._go_syntax import parse_form
from ._lease_update import parse_lease_update
from ._meter import Meter
from ._refusal import RefusalError, excerpt
from ._replica import Replica
from ._settings import BACKLOG, Settings
from ._upstream import NOT_A_POST, parse_upstream_call

_TOKEN_HEADER = "X-Resource-Consumer-Token"
_LEASES_PATH = "/v1/leases/"
_BODY_TIMEOUT_SECONDS = 10
_KEEPALIVE_SECONDS = 75  # connections that callers leak count towards the memory that the autoscaler reads


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400, and is worth no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def serve(listener: socket.socket, settings: Settings, meter: Meter, started: float) -> None:
    async def serve_forever() -> None:
        routes = _Routes(Replica(settings.caps, meter, started, settings.imitation), settings, started)
        server_logger.addFilter(_is_our_fault)
        protocol = web.Server(
            routes.handle, access_log=None, keepalive_timeout=_KEEPALIVE_SECONDS, auto_decompress=False
        )
        server = await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=BACKLOG)
        await (routes.until_idle_for(settings.exit_when_idle) if settings.exit_when_idle else server.serve_forever())
        os._exit(0)

    uvloop.run(serve_forever())


class _Routes:
    def __init__(self, replica: Replica, settings: Settings, started: float) -> None:
        self._replica = replica
        self._token_digest = settings.token_sha256 or (settings.token and _digest(settings.token.encode()))
        self._ready_at = started + settings.imitation.ready_after
        self._last_request = time.monotonic()
        self._max_body = settings.caps.body

    async def until_idle_for(self, seconds: float) -> None:
        while (left := self._last_request + seconds - time.monotonic()) > 0:
            await asyncio.sleep(left + 0.01)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        path = unquote(request.rel_url.raw_path, errors="surrogateescape")
        if path == "/healthz":
            return _text("ok\n") if time.monotonic() >= self._ready_at else _text("starting\n", 503)
        if path == "/metrics":
            return self._metrics()
        is_ours = path.startswith("/v1/")
        try:
            self._check_token(request)
            self._last_request = time.monotonic()
            return await (self._version_1(request, path) if is_ours else self._upstream(request, path))
        except RefusalError as refusal:
            if is_ours:
                return web.json_response({"error": str(refusal)}, status=refusal.status)
            return _text(f"{refusal}\n", refusal.status, {"X-Content-Type-Options": "nosniff"})

    def _metrics(self) -> web.Response:
        from . import _exposition  # prometheus-client is slow to import, and many replicas are never scraped

        body = _exposition.render(self._replica.status())
        return web.Response(body=body, headers={"Content-Type": _exposition.CONTENT_TYPE})

    async def _version_1(self, request: web.BaseRequest, path: str) -> web.Response:
        if path == "/v1/status":
            if request.method not in ("GET", "HEAD"):
                return _wrong_method(request, "GET")
            return web.json_response({**self._replica.status(), "leases": self._replica.leases()})
        if path.startswith(_LEASES_PATH):
            if request.method != "PUT":
                return _wrong_method(request, "PUT")
            update = parse_lease_update(path.removeprefix(_LEASES_PATH), await self._read_body(request))
            before = self._replica.status() | {"others_metrics": self._replica.others_metrics(update.owner)}
            return web.json_response({**before, "applied": self._replica.replace_lease(*update)})
        raise RefusalError(f"there is no {excerpt(path)}; use GET /v1/status or PUT {_LEASES_PATH}OWNER", status=404)

    async def _upstream(self, request: web.BaseRequest, path: str) -> web.Response:
        if request.method != "POST":
            raise RefusalError(NOT_A_POST)
        media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        body = parse_form(await self._read_body(request)) if media_type == "application/x-www-form-urlencoded" else {}
        query = parse_form(request.rel_url.raw_query_string.encode(errors="surrogateescape"))
        call = parse_upstream_call(path, query | body)
        self._replica.add_anonymous_lease(call.level, call.seconds)
        return _text(call.reply)

    def _check_token(self, request: web.BaseRequest) -> None:
        given = request.headers.get(_TOKEN_HEADER, "").encode(errors="surrogateescape")
        if self._token_digest and not hmac.compare_digest(_digest(given), self._token_digest):
            problem = "wrong" if given else "missing"
            raise RefusalError(f"the token is {problem}; send this server's --token in {_TOKEN_HEADER}", status=401)

    async def _read_body(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
                if request.version >= HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
                    await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                while len(body) <= self._max_body and (chunk := await request.content.readany()):
                    body += chunk
        except TimeoutError:
            raise RefusalError(f"the body did not end within {_BODY_TIMEOUT_SECONDS} s; send it whole", 408) from None
        except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
            raise RefusalError("the body is cut short or badly framed; send it again, whole") from None
        if len(body) > self._max_body:
            raise RefusalError(
                f"the body is above this server's cap of {self._max_body} bytes; send less, or raise --max-body", 413
            )
        return bytes(body)


def _digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()


def _wrong_method(request: web.BaseRequest, allowed: str) -> web.Response:
    error = f"{request.method} is not supported on this path; use {allowed}"
    return web.json_response({"error": error}, status=405, headers={"Allow": allowed})


def _text(text: str, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = text.encode(errors="surrogateescape")  # a path that is not UTF-8 is echoed as it came
    return web.Response(body=body, status=status, headers=headers, content_type="text/plain", charset="utf-8")
