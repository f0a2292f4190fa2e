"""Makes load that has failed fail the test itself, and not just a teardown, which may come many tests later."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .._api.blocking import BlockingResourceConsumer
from .._api.consumer import ResourceConsumer
from .._api.load_thread import LoadThread
from .._errors import ConfigError, ResourceConsumerError

_KINDS = (ResourceConsumer, BlockingResourceConsumer)


class FailureCheck:
    def __init__(self, given: ResourceConsumer | BlockingResourceConsumer) -> None:
        consumer = given._consumer if isinstance(given, BlockingResourceConsumer) else given
        self.run = consumer._run
        self.thread: LoadThread | None = getattr(given, "_thread", None)
        self.has_reported = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Wrap the test's own call, and fail it if the load has failed or stood still."""
        began = time.monotonic()
        loop = self.run.block.loop
        loop_has_run = threading.Event()
        if not (self.thread or loop.is_closed()):
            loop.call_soon_threadsafe(loop_has_run.set)
        try:
            yield
        except Exception as error:
            problem = self._problem()
            if problem and not isinstance(error, type(problem)):
                error.add_note(f"The load had failed, which may be why: {problem}")
            raise
        if problem := self._problem():
            raise problem
        if not (self.thread or loop_has_run.is_set()) and time.monotonic() - began > self.run.settings.period:
            raise ConfigError(
                "no load was sent during this test, since the ResourceConsumer's event loop stood still: give the "
                "test and the fixture the same loop_scope, or use BlockingResourceConsumer"
            )

    def _problem(self) -> ResourceConsumerError | None:
        def find() -> ResourceConsumerError | None:
            # A test that has left the block itself has been told there.
            if self.run.block.is_left:
                return None
            return self.run.load.failure or self.run.delivery.whole.shortfall()

        problem = self.thread.call(find) if self.thread else find()
        self.has_reported = problem is not None
        return problem


def failure_checks_for(values: Iterable[object], known: list[FailureCheck]) -> list[FailureCheck]:
    """Give `known`, and a check for each consumer among the test's `values` whose failure would cancel nothing."""
    found = {check.run: check for check in known}
    for value in values:
        # isinstance alone would evaluate a lazy proxy.
        if issubclass(type(value), _KINDS) and isinstance(value, _KINDS):
            check = FailureCheck(value)
            run = check.run
            if run.phase != "new" and not (run.block.is_left or run.block.has_caller):
                found.setdefault(run, check)
    return list(found.values())
