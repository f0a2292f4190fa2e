"""A ResourceConsumer for `async def` tests whose event loop is not ours to run.

pytest-asyncio may give a test and each of its fixtures another loop. A load on its own thread serves them all.
"""

import asyncio
import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from .._api.consumer import ResourceConsumer
from .._api.load_thread import LoadThread


class ThreadedResourceConsumer(ResourceConsumer):
    def __init__(self, **options: Any) -> None:
        self._thread = LoadThread(self)
        super().__init__(**options)


def _on_the_thread(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: ThreadedResourceConsumer, *args: Any, **kwargs: Any) -> Any:
        return self._thread.call(lambda: method(self, *args, **kwargs))

    async def wait(self: ThreadedResourceConsumer, *args: Any, **kwargs: Any) -> Any:
        return await asyncio.wrap_future(self._thread.start_wait(lambda: method(self, *args, **kwargs)))

    return wraps(method)(wait if inspect.iscoroutinefunction(method) else call)


for _name, _method in inspect.getmembers(ResourceConsumer, inspect.isfunction):
    if not _name.startswith("_"):
        setattr(ThreadedResourceConsumer, _name, _on_the_thread(_method))
