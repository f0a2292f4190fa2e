"""Keeps a ResourceConsumer running for a test."""

import asyncio
from collections import deque
from typing import Any

from .._api.consumer import ResourceConsumer
from .._errors import DeliveryError, ResourceConsumerError
from .._views.narrator import Narrator

_TIMELINE_LINES = 300


class Holder:
    """The block is entered in a task of its own: a background failure cancels its task, which tests share."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.timeline: deque[str] = deque(maxlen=_TIMELINE_LINES)
        self._consumer = ResourceConsumer(**options)
        self._reported = False

    async def __aenter__(self) -> ResourceConsumer:
        entered, self._done = asyncio.Event(), asyncio.Event()

        async def hold() -> None:
            with self._consumer._stream.listening(Narrator(lambda line, _style: self.timeline.append(line))):
                async with self._consumer:
                    entered.set()
                    await self._done.wait()

        self._task = asyncio.create_task(hold())
        self._task.add_done_callback(lambda _: entered.set())
        await entered.wait()
        if self._task.done():
            self._task.result()
        return self._consumer

    async def __aexit__(self, *_: object) -> None:
        self._done.set()
        try:
            await self._task
        except ResourceConsumerError as error:
            if not (self._reported and (isinstance(error, DeliveryError) or error is self._consumer._load.failure)):
                raise

    def _problem(self) -> ResourceConsumerError | None:
        problem = self._consumer._load.failure or self._consumer._accounts.whole.shortfall()
        self._reported = problem is not None
        return problem

    def raise_problem(self) -> None:
        if problem := self._problem():
            raise problem

    def explain(self, error: Exception) -> None:
        if (problem := self._problem()) and not isinstance(error, type(problem)):
            error.add_note(f"The load had failed, which may be why: {problem}")
