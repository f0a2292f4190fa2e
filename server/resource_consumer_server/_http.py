"""The routes. They are dispatched by hand, because upstream checks the method, then the form, and then the path."""

import asyncio
import hashlib
import hmac
import json
import os
import re
import socket
import time
from functools import partial
from urllib.parse import unquote_to_bytes

import uvloop

from . import _exposition
from ._connection import Connection, Request, Response
from ._go_syntax import parse_form
from ._lease_update import parse_lease_update
from ._meter import Meter
from ._refusal import RefusalError, excerpt
from ._replica import Replica
from ._settings import BACKLOG, Settings
from ._upstream import NOT_A_POST, parse_upstream_call

_TOKEN_HEADER = "X-Resource-Consumer-Token"
# These two are headers because a released server refuses a field that it does not know.
_POD_MEMORY_HEADER = "X-Resource-Consumer-Pod-Memory"
_STEADY_CPU_HEADER = "X-Resource-Consumer-Steady-Cpu"
_LEASES_PATH = "/v1/leases/"
_TARGET = re.compile(rb"(?:https?://[^/?#]*)?([^?#]*)\??([^#]*)")


def serve(listener: socket.socket, settings: Settings, meter: Meter, started: float) -> None:
    async def serve_forever() -> None:
        routes = _Routes(Replica(settings.caps, meter, started, settings.imitation), meter, settings, started)
        connect = partial(Connection, routes.handle, settings.caps.body)
        server = await asyncio.get_running_loop().create_server(connect, sock=listener, backlog=BACKLOG)
        if settings.exit_when_idle:
            await routes.until_idle_for(settings.exit_when_idle)
        else:
            await server.serve_forever()
        os._exit(0)

    uvloop.run(serve_forever())


class _Routes:
    def __init__(self, replica: Replica, meter: Meter, settings: Settings, started: float) -> None:
        self._replica = replica
        self._meter = meter
        self._token_digest = settings.token_sha256 or (settings.token and _digest(settings.token.encode()))
        self._ready_at = started + settings.imitation.ready_after
        self._last_request = time.monotonic()

    async def until_idle_for(self, seconds: float) -> None:
        while (left := self._last_request + seconds - time.monotonic()) > 0:
            await asyncio.sleep(left + 0.01)

    def handle(self, request: Request) -> Response:
        raw_path, query = _TARGET.findall(request.target)[0]
        path = unquote_to_bytes(raw_path).decode(errors="surrogateescape")
        if path == "/healthz":
            return _text("ok\n") if time.monotonic() >= self._ready_at else _text("starting\n", 503)
        if path == "/metrics":
            return Response(200, _exposition.render(self._replica.status()), {"Content-Type": _exposition.CONTENT_TYPE})
        is_ours = path.startswith("/v1/")
        try:
            self._check_token(request)
            self._last_request = time.monotonic()
            return self._version_1(request, path) if is_ours else self._upstream(request, path, query)
        except RefusalError as refusal:
            if is_ours:
                return _json({"error": str(refusal)}, refusal.status)
            return _text(f"{refusal}\n", refusal.status, {"X-Content-Type-Options": "nosniff"})

    def _version_1(self, request: Request, path: str) -> Response:
        if path == "/v1/status":
            if request.method not in ("GET", "HEAD"):
                return _wrong_method(request, "GET")
            return _json({**self._replica.status(), "leases": self._replica.leases()})
        if path.startswith(_LEASES_PATH):
            if request.method != "PUT":
                return _wrong_method(request, "PUT")
            steady_cpu = request.headers.get(_STEADY_CPU_HEADER.lower().encode()) == b"true"
            update = parse_lease_update(path.removeprefix(_LEASES_PATH), request.body(), steady_cpu=steady_cpu)
            self._note_pod_memory(request)
            before = self._replica.status() | {"others_metrics": self._replica.others_metrics(update.owner)}
            return _json({**before, "applied": self._replica.replace_lease(*update)})
        raise RefusalError(f"there is no {excerpt(path)}; use GET /v1/status or PUT {_LEASES_PATH}OWNER", status=404)

    def _note_pod_memory(self, request: Request) -> None:
        given = request.headers.get(_POD_MEMORY_HEADER.lower().encode())
        if given is None:
            return
        if not re.fullmatch(b"[0-9]{1,19}", given):
            raise RefusalError(f"{_POD_MEMORY_HEADER} cannot be {excerpt(given)}; give bytes as a whole number")
        self._meter.pod_memory_limit = int(given)

    def _upstream(self, request: Request, path: str, query: bytes) -> Response:
        if request.method != "POST":
            raise RefusalError(NOT_A_POST)
        media_type = request.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        body = parse_form(request.body()) if media_type == b"application/x-www-form-urlencoded" else {}
        call = parse_upstream_call(path, parse_form(query) | body)
        self._replica.add_anonymous_lease(call.level, call.seconds)
        return _text(call.reply)

    def _check_token(self, request: Request) -> None:
        given = request.headers.get(_TOKEN_HEADER.lower().encode(), b"")
        if self._token_digest and not hmac.compare_digest(_digest(given), self._token_digest):
            problem = "wrong" if given else "missing"
            raise RefusalError(f"the token is {problem}; send this server's --token in {_TOKEN_HEADER}", status=401)


def _digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()


def _wrong_method(request: Request, allowed: str) -> Response:
    return _json({"error": f"{request.method} is not supported on this path; use {allowed}"}, 405, {"Allow": allowed})


def _json(data: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = json.dumps(data).encode()
    return Response(status, body, {"Content-Type": "application/json; charset=utf-8", **(headers or {})})


def _text(text: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = text.encode(errors="surrogateescape")  # a path that is not UTF-8 is echoed as it came
    return Response(status, body, {"Content-Type": "text/plain; charset=utf-8", **(headers or {})})
