"""No target: server processes that the run starts and stops itself."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import httpx
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from .._core.answers import Replica
from .._core.settings import TOKEN_VARIABLE, Settings
from .._core.units import counted
from .._errors import ConfigError, RunError
from .._runtime.stream import Stream
from .._runtime.tasks import gather
from .._wire.http import fetch, open_transport
from .._wire.replies import NetworkError
from .base import Platform

MAX_REPLICAS = 256
_START_PATIENCE = 120.0


def _refuse_on_windows() -> None:
    if sys.platform == "win32":
        raise ConfigError("local servers need Linux or macOS: use WSL")


class Local(Platform):
    is_fixed = True  # unless the model scales it

    def __init__(self, count: int = 1, server_arguments: Sequence[str] = (), startup: Sequence[str] = ()) -> None:
        """`startup` are further arguments for all but the first `count` servers."""
        super().__init__()
        _refuse_on_windows()
        if count > MAX_REPLICAS:
            raise ConfigError(f"cannot start {count} local servers: ask for 1 to {MAX_REPLICAS}")
        self._count = count
        self._server_arguments = server_arguments
        self._startup = startup
        self._processes: dict[str, Process] = {}
        self._started = 0
        self.description = counted(count, "local server")

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        self._stream = stream
        self._settings = settings
        async with open_transport() as self.transport:
            try:
                await self.scale(self._count)
                self._server_arguments = [*self._server_arguments, *self._startup]
                yield
            finally:
                for name in list(self._processes):
                    await self.stop_server(name)

    async def scale(self, count: int) -> None:
        """Start servers, or stop the newest."""
        if count > MAX_REPLICAS:
            raise RunError(f"cannot scale to {count} local servers: keep maxReplicas at {MAX_REPLICAS} or below")
        surplus = sorted(self._processes, key=lambda name: (len(name), name))[count:]
        names = [f"local-{self._started + number + 1}" for number in range(count - len(self._processes))]
        self._started += len(names)
        new = await gather(*(self.start_server(name, self._settings) for name in names))
        self.publish(self._stream, [*(replica for replica in self._replicas if replica.name not in surplus), *new])
        for name in surplus:
            await self.stop_server(name)

    async def remove(self, gone: Replica) -> None:
        self.publish(self._stream, [replica for replica in self._replicas if replica != gone])
        await self.stop_server(gone.name)

    async def start_server(self, name: str, settings: Settings) -> Replica:
        # The flags outrank the image's environment, which would open the port and measure the whole container.
        command = [sys.executable, "-P", "-m", "resource_consumer_server", "--host=127.0.0.1", "--port=0"]
        command += ["--measure=process", "--exit-with-stdin", *self._server_arguments]
        with anyio.CancelScope(shield=True):
            # A process group of its own keeps Ctrl-C from ending the server before its last reading.
            process = await anyio.open_process(
                command,
                stdin=subprocess.PIPE,
                stderr=None,
                start_new_session=True,
                env={**os.environ, TOKEN_VARIABLE: settings.token},
            )
            self._processes[name] = process
        assert process.stdout
        with anyio.move_on_after(_START_PATIENCE), suppress(anyio.IncompleteRead, NetworkError):
            greeting = await BufferedByteReceiveStream(process.stdout).receive_until(b"\n", 1000)
            url = greeting.decode().split()[-1]
            # It listens before it has finished starting, and its start-up CPU is no part of the load.
            await fetch(self.transport, httpx.Request("GET", f"{url}/healthz"))
            return Replica(name, url)
        raise ConfigError("a local server did not start: run resource-consumer-server by hand to see why")

    async def stop_server(self, name: str) -> None:
        process = self._processes.pop(name)
        with suppress(ProcessLookupError):
            process.kill()  # it holds nothing worth saving, and this also ends one that is frozen
        with anyio.CancelScope(shield=True):
            await process.aclose()
