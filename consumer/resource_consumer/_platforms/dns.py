"""`dns://name:port`: every address of a name."""

import socket

import anyio

from .._core.answers import Replica
from .polling import LookupFailed, PollingPlatform


class Dns(PollingPlatform):
    def __init__(self, host: str, port: int) -> None:
        super().__init__()
        self._host = host
        self._port = port
        self.description = f"dns://{host}:{port}"

    async def look_up(self) -> list[Replica]:
        try:
            found = await anyio.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise LookupFailed(f"{self._host} does not resolve ({error}): check the name, and that it is up") from None
        # A dual-stack replica has an address of each family and must get one share.
        hosts = {address[0] for family, _, _, _, address in found if family == socket.AF_INET}
        hosts = hosts or {f"[{address[0]}]" for *_, address in found}
        return [Replica(f"{host}:{self._port}", f"http://{host}:{self._port}", may_be_balancer=True) for host in hosts]
