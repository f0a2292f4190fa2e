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
from .failure_check import FailureCheck
from .threaded import ThreadedResourceConsumer

_TIMELINE_LINES = 300


class ConsumerFixture:
    """Gives a test the kind of consumer that suits it. With no `loop`, the load gets a thread."""

    def __init__(self, options: dict[str, Any], *, awaits: bool, loop: asyncio.AbstractEventLoop | None) -> None:
        self.timeline: deque[str] = deque(maxlen=_TIMELINE_LINES)
        self._loop = loop
        self._consumer: ResourceConsumer | BlockingResourceConsumer
        if loop:
            self._consumer = ResourceConsumer(**options)
        elif awaits:
            self._consumer = ThreadedResourceConsumer(**options)
        else:
            self._consumer = BlockingResourceConsumer(**options)
        self.failure_check = FailureCheck(self._consumer)

    @contextmanager
    def running(self) -> Iterator[ResourceConsumer | BlockingResourceConsumer]:
        check = self.failure_check
        narrator = Narrator(lambda line, _style: self.timeline.append(line))
        try:
            with check.run.stream.listening(narrator), ExitStack() as stack:
                if check.thread:
                    stack.enter_context(check.thread)
                elif loop := self._loop:
                    block = check.run.open_block()
                    stack.push(lambda _kind, error, _traceback: loop.run_until_complete(block.leave(error)))
                    loop.run_until_complete(block.enter())
                yield self._consumer
        except ResourceConsumerError as error:
            is_about_the_load = isinstance(error, DeliveryError) or error is check.run.load.failure
            if not (is_about_the_load and check.has_reported):
                raise
