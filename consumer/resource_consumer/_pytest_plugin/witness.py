"""Makes load that has failed fail the test itself, and not just a teardown, which may come many tests later."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .._api.blocking import BlockingResourceConsumer
from .._api.consumer import ResourceConsumer
from .._api.load_thread import LoadThread
from .._errors import ConfigError, ResourceConsumerError

_KINDS = (ResourceConsumer, BlockingResourceConsumer)


class Witness:
    def __init__(self, given: ResourceConsumer | BlockingResourceConsumer) -> None:
        self.consumer = given._consumer if isinstance(given, BlockingResourceConsumer) else given
        self.thread: LoadThread | None = getattr(given, "_thread", None)
        self.reported = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around the test's own call."""
        began, loop, turns = time.monotonic(), self.consumer._block.loop, list[None]()
        if not (self.thread or loop.is_closed()):
            loop.call_soon_threadsafe(turns.append, None)
        try:
            yield
        except Exception as error:
            if (problem := self._problem()) and not isinstance(error, type(problem)):
                error.add_note(f"The load had failed, which may be why: {problem}")
            raise
        if problem := self._problem():
            raise problem
        if not (self.thread or turns) and time.monotonic() - began > self.consumer._settings.period:
            raise ConfigError(
                "no load was sent during this test, since the ResourceConsumer's event loop stood still: give the "
                "test and the fixture the same loop_scope, or use BlockingResourceConsumer"
            )

    def _problem(self) -> ResourceConsumerError | None:
        def find() -> ResourceConsumerError | None:
            # A test that has left the block itself has been told there.
            if self.consumer._block.is_left:
                return None
            return self.consumer._load.failure or self.consumer._accounts.whole.shortfall()

        problem = self.thread.call(find) if self.thread else find()
        self.reported = problem is not None
        return problem


def witnesses_for(values: Iterable[object], known: list[Witness]) -> list[Witness]:
    """`known`, and one for each consumer that the suite's own fixtures give and whose failure would cancel nothing."""
    found = {witness.consumer: witness for witness in known}
    for value in values:
        # isinstance alone would evaluate a lazy proxy.
        if issubclass(type(value), _KINDS) and isinstance(value, _KINDS):
            consumer = (witness := Witness(value)).consumer
            if consumer._state != "new" and not (consumer._block.is_left or consumer._block.has_caller):
                found.setdefault(consumer, witness)
    return list(found.values())
