"""A transport that signs what it sends, and renews its credentials for as long as it is open."""

import asyncio
import copy
from contextlib import suppress
from typing import Self

import anyio
import httpx

from .._errors import ConfigError
from .._wire.http import RepeatedHeaders, open_transport
from .credentials import Credentials, load_credentials

_SECONDS_AHEAD = 60.0
_LEAST_SECONDS_BETWEEN_LOGINS = 5.0
_LOGIN_PATIENCE = 300.0  # someone may have to sign in


class SigningTransport(httpx.AsyncBaseTransport):
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._transports = [open_transport(credentials.tls, credentials.proxy)]
        self._refused, self._tried = anyio.Event(), anyio.Event()
        self._renewal_scope = anyio.CancelScope()
        self._renewing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        # In no task group: cleaning up after a cancelled run needs credentials too.
        self._renewing = asyncio.create_task(self._keep_renewing())
        return self

    async def aclose(self) -> None:
        self._renewal_scope.cancel()
        with anyio.CancelScope(shield=True):
            for transport in self._transports:
                await transport.aclose()
            if self._renewing:
                await self._renewing

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        used = self.credentials
        response = await self._send_signed(request)
        if response.status_code != 401:
            return response
        # Read now, so that the connection is not held while we wait.
        response = httpx.Response(401, stream=httpx.ByteStream(await response.aread()))
        if self.credentials is used:
            self._refused.set()
            await self._tried.wait()
        if self.credentials is used:  # there are no newer ones to try
            return response
        return await self._send_signed(request)

    async def _send_signed(self, request: httpx.Request) -> httpx.Response:
        signed = copy.copy(request)
        signed.headers = RepeatedHeaders([*request.headers.multi_items(), *self.credentials.headers], encoding="utf-8")
        signed.extensions["sni_hostname"] = self.credentials.tls_server_name
        return await self._transports[-1].handle_async_request(signed)

    async def _keep_renewing(self) -> None:
        with self._renewal_scope:
            while True:
                # A plugin may answer from its cache until the last moment, so ask again as that nears.
                left = self.credentials.expires_at - anyio.current_time()
                wait = max(left - _SECONDS_AHEAD, left / 2, _LEAST_SECONDS_BETWEEN_LOGINS)
                with anyio.move_on_after(wait):
                    await self._refused.wait()
                pause = _LEAST_SECONDS_BETWEEN_LOGINS if self._refused.is_set() else 0
                with suppress(ConfigError), anyio.move_on_after(_LOGIN_PATIENCE):
                    await self._renew()
                self._tried.set()
                await anyio.sleep(pause)
                self._refused, self._tried = anyio.Event(), anyio.Event()

    async def _renew(self) -> None:
        old = self.credentials
        # By name: the user may have switched their current context since.
        new = await load_credentials(None if old.in_cluster else old.context)
        if (new.context, new.server) == (old.context, old.server):  # or one cluster would get another's token
            self.credentials = new
            if (new.tls, new.proxy) != (old.tls, old.proxy):
                self._transports.append(open_transport(new.tls, new.proxy))
