"""The library's side of a queue: what its caller has set, handed to the run's queue."""

from collections.abc import Sequence
from dataclasses import replace

from .._core.load import ARRIVALS
from .._errors import ConfigError
from .._run.session import Session
from .._scenario.steps import Step


class QueueFeed:
    """`items` are enqueued with the next `feed`."""

    def __init__(self, session: Session) -> None:
        self.arrival_rate = 0.0
        self.items = 0
        self._session = session
        self._fitted: Step | None = None

    @property
    def loads(self) -> Sequence[str]:
        """Name the loads that follow from the queue."""
        return self._fitted.from_queue if self._fitted else ()

    def require_queue(self) -> None:
        if not self._session.scenario.workload.queue:
            raise ConfigError("this ResourceConsumer has no queue: pass one, as in workload={'queue': {'rate': 20}}")

    def fit(self, first_load: Step) -> None:
        """Fit the queue to the platform, which must be open by now."""
        if self._session.scenario.workload.queue:
            self._fitted = self._session.with_queue(first_load)
            for remark in self._fitted.remarks:
                self._session.stream.notice(remark)

    def feed(self, now: float, *, is_paused: bool) -> None:
        work = self._fitted.queue if self._fitted else None
        items = self.items
        self.items = 0
        self._session.load.queue.feed(work, now, 0.0 if is_paused else self.arrival_rate, items)

    def added_to(self, wait: Step) -> Step:
        if not self._fitted:
            return wait
        shapes = {key: self._fitted.shapes[key] for key in (ARRIVALS, *self.loads)}
        return replace(wait, shapes={**shapes, **wait.shapes}, queue=self._fitted.queue)
