"""Gives the replicas their new shares as soon as one comes or goes. The ticks stay where they are."""

import anyio

from ..._core.events import Event, ReplicaChanged, ScaleChanged
from ..._core.settings import RESHARE_GAP
from ..._runtime.stream import Stream
from .dispatcher import Dispatcher
from .grid import Grid

# A rest after each round keeps a thousand pods that come one by one from costing a million requests.
_REST_PER_REPLICA = 0.001


async def keep_resharing(grid: Grid, dispatcher: Dispatcher, stream: Stream) -> None:
    changed = anyio.Event()

    def notice(event: Event) -> None:
        if isinstance(event, ScaleChanged | ReplicaChanged):
            changed.set()

    with stream.listening(notice, details=False):
        while True:
            await changed.wait()
            changed = anyio.Event()
            if grid.seconds_to_next(stream.clock.now()) > RESHARE_GAP:
                replicas = dispatcher.reshare()
                if replicas:
                    await anyio.sleep(max(RESHARE_GAP, _REST_PER_REPLICA * replicas))
