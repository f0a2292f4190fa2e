"""`http://host:port`: exactly these addresses."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .._core.answers import Replica
from .._core.settings import Settings
from .._runtime.stream import Stream
from .._wire.http import open_transport
from .base import Platform


class Addresses(Platform):
    is_fixed = True

    def __init__(self, urls: list[str]) -> None:
        super().__init__()
        self._urls = urls
        self.description = ", ".join(urls) if len(urls) <= 3 else f"{urls[0]} and {len(urls) - 1} more"

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        secure = any(url.startswith("https:") for url in self._urls)
        async with open_transport(ssl.create_default_context() if secure else None) as self.transport:
            replicas = [Replica(url.removeprefix("http://"), url, may_be_balancer=True) for url in self._urls]
            self.publish(stream, replicas)
            yield
