"""The way to pods from outside the cluster: the API server's pod proxy or, where that is blocked, its port-forward."""

import re
from collections.abc import Callable
from contextlib import suppress

import anyio
import httpx

from .._wire.http import TRANSPORT_ERRORS
from .api import Api
from .port_forward import PortForward

_PROXY_URL = re.compile(r"(?P<pod>.*/pods/[^/:]+):(?P<port>[0-9]+)/proxy(?P<path>/.*)")
# A firewall drops packets in silence, and the proxy takes half a minute to say so.
PROXY_PATIENCE = 1.0


class PodRoute(httpx.AsyncBaseTransport):
    """Takes requests for the pod proxy. Once one has got through only by port-forward, all go that way."""

    def __init__(self, api: Api, on_switch: Callable[[], object]) -> None:
        self.is_forwarding = False
        self.forward_problem = ""  # why the port-forward did not help either
        self._api = api
        self._on_switch = on_switch
        self._forward = PortForward(api)
        self._proxied: set[str] = set()  # the pods that have answered through the proxy

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._forward.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        target = _PROXY_URL.fullmatch(str(request.url))
        assert target
        if self.is_forwarding:
            return await self._by_forward(target, request)
        # A POST adds load, so it is never sent twice.
        if target["pod"] in self._proxied or request.method == "POST":
            return await self._api.handle_async_request(request)
        refusal = None
        with anyio.move_on_after(PROXY_PATIENCE):
            response = await self._api.handle_async_request(request)
            if response.status_code < 500 and response.status_code != 403:
                self._proxied.add(target["pod"])
                return response
            refusal = httpx.Response(response.status_code, stream=httpx.ByteStream(await response.aread()))
        with suppress(*TRANSPORT_ERRORS):
            response = await self._by_forward(target, request)
            self._switch()
            return response
        return refusal or await self._api.handle_async_request(request)

    async def _by_forward(self, target: re.Match[str], request: httpx.Request) -> httpx.Response:
        try:
            return await self._forward.send(target["pod"], int(target["port"]), target["path"], request)
        except httpx.TransportError as error:
            self.forward_problem = str(error)
            raise

    def _switch(self) -> None:
        if not self.is_forwarding:
            self.is_forwarding = True
            self._on_switch()
