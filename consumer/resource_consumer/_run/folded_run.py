"""A prediction or a record, folded into all that a comparison shows of it."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from .._core.events import Event, Result
from .._errors import ConfigError, ResourceConsumerError
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._views.html.history import History
from .._views.record import read_record
from .._views.result import JsonResult
from .._views.summary import Summary
from .options import RunOptions
from .prediction import Prediction


class FoldedRun:
    """A record's `scenario` is None if it can no longer be read."""

    def __init__(self, name: str) -> None:
        self.name, self.summary, self.history = name, Summary(), History()
        self.json = JsonResult(self.summary)
        self.scenario: Scenario | None = None

    def __call__(self, event: Event) -> None:
        for fold in (self.summary, self.history, self.json):
            fold(event)

    @classmethod
    def predicted(cls, name: str, scenario: Scenario, seed: int) -> Self:
        run = cls(name)
        run.scenario = scenario
        try:
            Prediction(scenario, RunOptions(), run).run(seed)
        except ResourceConsumerError as error:
            if isinstance(error, ConfigError) or not run.summary.ended:
                raise
        return run

    @classmethod
    def recorded(cls, name: str, path: Path) -> Self:
        run = cls(name)
        for event in read_record(path):
            run(event)
        started = run.summary.started
        # A run against a workload that existed already did not go by the scenario's settings.
        with suppress(ConfigError):
            if started and started.scenario and (started.own_autoscaler or started.predicted):
                run.scenario = read_scenario(started.scenario | {"steps": [{"for": 1}]})
        return run

    @property
    def span(self) -> float:
        return max((step.ended.end for step in self.summary.steps if step.ended), default=self.history.end)

    @property
    def mean_load(self) -> dict[str, float]:
        spans = {key: [(b.end - b.start, b.value.asked) for b in each] for key, each in self.history.loads.items()}
        return {
            key: sum(span * asked.total / asked.count for span, asked in each) / (sum(span for span, _ in each) or 1)
            for key, each in spans.items()
        }

    @property
    def problem(self) -> str:
        """Why its scores say nothing of the autoscaler."""
        result = self.json.result()
        return (
            ""
            if result.result in (Result.PASSED, Result.FAILED)
            else f"{result.result}: {result.message.splitlines()[0]}"
        )
