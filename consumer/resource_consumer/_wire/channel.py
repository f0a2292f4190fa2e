"""The HTTP channel to one replica, in whichever protocol it speaks."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import anyio
import httpx
from pydantic import TypeAdapter, ValidationError
from yarl import URL

from .._core.answers import Accepted, Answer, Failure, NotSent, Reading, StoreReading
from .._core.events import Outcome
from .._core.load import Load, label
from .._core.settings import Settings
from . import upstream
from .http import fetch, put
from .lease_tracker import LeaseTracker
from .replies import NetworkError, Reply
from .retry import with_retries

_TOKEN_HEADER = "X-Resource-Consumer-Token"
_POD_MEMORY_HEADER = "X-Resource-Consumer-Pod-Memory"
_STEADY_CPU_HEADER = "X-Resource-Consumer-Steady-Cpu"
_READING = TypeAdapter(Reading)
_STORE_READING = TypeAdapter[Reading](StoreReading)
_STATUS_PATIENCE = 2.0
_CLOSE = {"Connection": "close"}
# A kept-alive connection would hide a balancer. The first requests each get their own, and a few later ones do.
_FIRST_FRESH = 8
_FRESH_EVERY = 64


class Channel(Protocol):
    """The way to one replica."""

    additive: bool  # whether the replica is known to be spoken to in upstream's protocol

    async def send(self, share: Load, sequence: int, remaining: float, *, off_grid: bool = False) -> Answer:
        """Send `share`, retrying what is safe during the `remaining` seconds of its tick."""


def get_status(url: str, settings: Settings) -> httpx.Request:
    return httpx.Request("GET", f"{url}/v1/status", headers={_TOKEN_HEADER: settings.token} if settings.token else {})


async def read_status(transport: httpx.AsyncBaseTransport, url: str, settings: Settings) -> Reading | None:
    with anyio.move_on_after(_STATUS_PATIENCE), suppress(NetworkError, ValidationError):
        return _READING.validate_json((await fetch(transport, get_status(url, settings))).body)
    return None


class HttpChannel:
    """`pod_memory` gives the bytes that a pod-level limit leaves the server, or 0 if there is none."""

    def __init__(
        self,
        url: str,
        transport: httpx.AsyncBaseTransport,
        settings: Settings,
        *,
        is_store: bool = False,
        may_be_balancer: bool = False,
        pod_memory: Callable[[], int] = int,
    ) -> None:
        self.additive = settings.protocol == "upstream"
        self._url = url
        # An owner for each channel: two addresses of one server then add up instead of replacing each other.
        self._lease_url = URL(f"{url}/v1/leases/{secrets.token_hex(8)}")
        self._transport = transport
        self._reading = _STORE_READING if is_store else _READING
        self._pod_memory = pod_memory
        self._settings = settings
        self._headers = {_TOKEN_HEADER: settings.token} if settings.token else {}
        self._may_be_balancer = may_be_balancer
        self._leases_sent = 0
        self._lease = LeaseTracker()

    async def send(self, share: Load, sequence: int, remaining: float, *, off_grid: bool = False) -> Answer:
        deadline = anyio.current_time() + remaining
        if not self.additive:
            self._lease.offer(share)
            try:
                reply = await self._put_lease(share, sequence, deadline)
            except NetworkError as error:
                return Failure(Outcome.UNREACHABLE, str(error))
            if (reply.status, reply.body) != upstream.LEASE_REJECTION:
                return self._lease.note(_read(reply, self._reading), share)
            if self._settings.protocol == "lease":
                return Failure(Outcome.REFUSED, "this is upstream's server, which has no leases: use protocol auto")
            self._settings.require_whole_second_period()
            self.additive = True
        # An additive request between ticks would come on top of the one that is running.
        return NotSent() if off_grid else await self._add(share, deadline)

    async def _put_lease(self, share: Load, sequence: int, deadline: float) -> Reply:
        lease = {
            "sequence": sequence,
            "ttl_seconds": self._settings.lease_seconds,
            "cpu_millicores": share.cpu,
            "memory_bytes": share.memory,
            "metrics": share.metrics,
            "allow_oom": share.allow_oom,
        }
        if share.failing:
            lease["failing"] = sorted(map(label, share.failing))
            lease["unreachable"] = sorted(map(label, share.unreachable))
        headers = {**self._headers, "Content-Type": "application/json"}
        self._leases_sent += 1
        probing = self._leases_sent < _FIRST_FRESH or self._leases_sent % _FRESH_EVERY == 0
        if not share.levels or (self._may_be_balancer and probing):
            headers |= _CLOSE
        if limit := self._pod_memory():
            headers[_POD_MEMORY_HEADER] = str(limit)
        if share.steady_cpu:
            headers[_STEADY_CPU_HEADER] = "true"
        attempt = partial(put, self._transport, self._lease_url, json.dumps(lease).encode(), headers)
        return await with_retries(attempt, deadline, idempotent=True)

    async def _add(self, share: Load, deadline: float) -> Answer:
        if share.cpu > upstream.MAX_MILLICORES:
            return Failure(Outcome.REFUSED, f"upstream's protocol is limited to {upstream.MAX_MILLICORES}m a replica")
        failures: list[Failure] = []

        async def call(route: str, parameters: dict[str, str | float]) -> None:
            async def attempt() -> Reply:
                # A late request ends with its tick, as nearly as whole seconds allow, and does not overlap the next.
                query = {**parameters, "durationSec": max(1, round(deadline - anyio.current_time()))}
                # On a reused connection a failure could never be proved harmless.
                request = httpx.Request("POST", f"{self._url}/{route}", params=query, headers=self._headers | _CLOSE)
                return await fetch(self._transport, request)

            try:
                reply = await with_retries(attempt, deadline - 0.5, idempotent=False)
            except NetworkError as error:
                failures.append(Failure(Outcome.UNREACHABLE, str(error)))
            else:
                if reply.status != 200:
                    failures.append(_rejection(reply))

        async with anyio.create_task_group() as requests:
            for route, parameters in upstream.calls(share):
                requests.start_soon(call, route, parameters)
        if failures and self._settings.protocol == "auto":
            self.additive = False  # whatever answers here next may be another server
        return failures[0] if failures else Accepted()


def _read(reply: Reply, reading: TypeAdapter[Reading]) -> Answer:
    if reply.status != 200:
        return _rejection(reply)
    try:
        return reading.validate_json(reply.body)
    except ValidationError as error:
        if all(problem["type"] == "missing" and len(problem["loc"]) > 1 for problem in error.errors()):
            return Failure(
                Outcome.REFUSED,
                "the server is too old to report all that it uses: build its image anew (`resource-consumer image`)",
            )
        return Failure(Outcome.REFUSED, f"the reply is not a resource-consumer server's ({reply.excerpt[:100]})")


def _rejection(reply: Reply) -> Failure:
    detail = reply.excerpt
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        detail = f"HTTP {reply.status}: {json.loads(reply.body)['error']}"[:400]
    # A 5xx comes from a proxy that could not reach the replica.
    return Failure(Outcome.UNREACHABLE if reply.status >= 500 else Outcome.REFUSED, detail)
