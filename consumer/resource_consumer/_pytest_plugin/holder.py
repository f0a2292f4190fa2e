"""Keeps a consumer running for a test. A failure in the background cancels no task, since tests may share theirs."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._api.blocking import BlockingResourceConsumer
from .._api.consumer import ResourceConsumer
from .._errors import DeliveryError, ResourceConsumerError
from .._views.narrator import Narrator
from .threaded import ThreadedResourceConsumer
from .witness import Witness

_TIMELINE_LINES = 300


class Holder:
    def __init__(self, options: dict[str, Any], *, awaits: bool, loop: asyncio.AbstractEventLoop | None) -> None:
        """With no `loop`, the load gets a thread."""
        self.timeline: deque[str] = deque(maxlen=_TIMELINE_LINES)
        self._loop = loop
        kind = ResourceConsumer if loop else ThreadedResourceConsumer if awaits else BlockingResourceConsumer
        self._given: ResourceConsumer | BlockingResourceConsumer = kind(**options)
        self.witness = Witness(self._given)

    @contextmanager
    def holding(self) -> Iterator[ResourceConsumer | BlockingResourceConsumer]:
        consumer = self.witness.consumer
        narrator = Narrator(lambda line, _style: self.timeline.append(line))
        try:
            with consumer._stream.listening(narrator), ExitStack() as stack:
                if self.witness.thread:
                    stack.enter_context(self.witness.thread)
                elif loop := self._loop:
                    block = consumer._open_block()
                    stack.push(lambda _kind, error, _traceback: loop.run_until_complete(block.leave(error)))
                    loop.run_until_complete(block.enter())
                yield self._given
        except ResourceConsumerError as error:
            if not (self.witness.reported and (isinstance(error, DeliveryError) or error is consumer._load.failure)):
                raise
