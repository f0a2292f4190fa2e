"""A prediction or a record, folded into all that a comparison shows of it."""

from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Self

from .._core.events import Event, Result
from .._core.load import ARRIVALS
from .._core.scores import Scores
from .._errors import ConfigError, ResourceConsumerError
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._simulation.repeats import Repeats
from .._views.html.history import History
from .._views.record import read_record
from .._views.result import JsonResult
from .._views.summary import Summary
from .options import RunOptions
from .prediction import Prediction

_PROFILE_POINTS = 211  # a prime, so that they keep in step with no round period


class FoldedRun:
    """A record's `scenario` is None if it can no longer be read. Only a prediction has `repeats`."""

    repeats: Repeats

    def __init__(self, name: str) -> None:
        self.name = name
        self.summary = Summary()
        self.history = History()
        self.json = JsonResult(self.summary)
        self.scenario: Scenario | None = None

    def __call__(self, event: Event) -> None:
        for fold in (self.summary, self.history, self.json):
            fold(event)

    @classmethod
    def predicted(cls, name: str, scenario: Scenario) -> Self:
        """Fold the run that `plan` shows."""
        run = cls(name)
        run.scenario = scenario
        prediction = Prediction(scenario, RunOptions(), run)
        try:
            prediction.run(with_margins=False)
        except ResourceConsumerError as error:
            if isinstance(error, ConfigError) or not run.summary.ended:
                raise
        run.repeats = prediction.repeats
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
    def scores(self) -> Scores:
        return self.json.result().scores

    @property
    def failed_step(self) -> str:
        """Give the message of the first expectation that is not met, if there is one."""
        failed = (step.ended for step in self.summary.steps if step.ended and step.ended.result is Result.FAILED)
        return next((f"in {ended.name!r}, {ended.message.splitlines()[0]}" for ended in failed), "")

    @property
    def span(self) -> float:
        return max((step.ended.end for step in self.summary.steps if step.ended), default=self.history.end)

    @property
    def load_profile(self) -> dict[str, list[float]]:
        """Give what was asked at evenly spaced times."""
        times = [(n + 0.5) / _PROFILE_POINTS * self.span for n in range(_PROFILE_POINTS)]
        profile = {}
        asked = {key: [(b.start, b.value.asked) for b in series] for key, series in self.history.loads.items()}
        if arrivals := self.history.queue.series["arrivals"]:  # the other loads then depend on the pods
            asked = {ARRIVALS: [(bucket.start, bucket.value) for bucket in arrivals]}
        for key, buckets in asked.items():
            starts = [start for start, _ in buckets]
            means = [0.0, *(each.total / each.count for _, each in buckets)]  # nothing is asked before the first
            profile[key] = [means[bisect_right(starts, time)] for time in times]
        if arrivals:
            profile["items"] = [self.history.queue.arrived]
        return profile

    @property
    def problem(self) -> str:
        """Say why the run's scores tell nothing of the autoscaler, if they do not."""
        result = self.json.result()
        if result.result in (Result.PASSED, Result.FAILED) or result.cause == "throttled":
            return ""
        return f"{result.result}: {result.message.splitlines()[0]}"
