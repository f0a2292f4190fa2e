"""A platform whose replicas have to be asked for again and again."""

from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from .._core.answers import Replica
from .._core.events import CountConfirmed, WatchChanged
from .._core.settings import Settings
from .._errors import ConfigError
from .._runtime.stream import Stream
from .._runtime.tasks import background
from .._wire.http import open_transport
from .base import Platform

_LOOKUP_PATIENCE = 10.0


class LookupFailed(Exception):
    """The message names the cause and the fix."""


class PollingPlatform(Platform):
    @abstractmethod
    async def look_up(self) -> list[Replica]:
        """Return the present replicas, or raise `LookupFailed`."""

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        self._looking_up = anyio.Lock()
        try:
            self.publish(stream, await self._look_up_in_time())
        except LookupFailed as error:
            raise ConfigError(str(error)) from None
        self._stream = stream
        self._last_answer = 0.0
        self._failing = False
        stream.emit(CountConfirmed(t=0.0, since=0.0))
        async with open_transport() as self.transport, background() as tasks:
            interval = min(max(settings.period / 8, 0.1), 1.0)
            tasks.start_soon(self._poll, interval)
            yield

    async def _look_up_in_time(self) -> list[Replica]:
        with anyio.move_on_after(_LOOKUP_PATIENCE):
            async with self._looking_up:  # or an older answer could replace a newer one
                return await self.look_up()
        raise LookupFailed(f"looking up {self.description} got no answer in {_LOOKUP_PATIENCE:.0f}s")

    async def _poll(self, interval: float) -> None:
        while True:
            await anyio.sleep(interval)
            await self._refresh()

    async def confirm(self) -> bool:
        return await self._refresh()

    async def _refresh(self) -> bool:
        stream = self._stream
        was_failing = self._failing
        try:
            self.publish(stream, await self._look_up_in_time())
            self._last_answer = stream.clock.now()
            self._failing = False
        except LookupFailed as error:
            # The replicas may well be alive. If they are not, their shares show as a shortfall.
            if not self._failing:
                stream.notice(f"keeping the replicas last seen, because {error}", warning=True)
            self._failing = True
        if self._failing != was_failing:
            now = stream.clock.now()
            stream.emit(WatchChanged(t=now, watch=self.description, broken=self._failing, since=self._last_answer))
        return not self._failing
