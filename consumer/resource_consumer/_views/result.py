"""A run's result as one object: what `--json` prints and `plan_scenario` returns."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from .._core.events import Event, RecommendationChanged, Result, ScaleChanged, StepEnded
from .._core.replica_count import ReplicaCount
from .._core.scores import Scores
from .summary import Summary


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    """The keys of `--json`, as attributes. Later releases may add more.

    Attributes:
        result, exit_status, cause, message: as in `run_ended`. A record that lacks it is "incomplete".
        warnings: their texts, each once.
        steps: each finished step's `step_ended` event.
        scores: how well the replicas followed the load.
        replicas: the time and the desired count, at the start and at each change.
        recommendation: a VPA's last target, with `cpu` in millicores and `memory` in bytes.
        pass_chance: the share of a prediction's runs that pass, from 0 to 1.
    """

    result: Result | Literal["incomplete"]
    exit_status: int | None
    cause: str = ""
    message: str = ""
    warnings: list[str] = field(default_factory=list)
    steps: list[StepEnded] = field(default_factory=list)
    scores: Scores = field(default_factory=Scores)
    replicas: list[tuple[float, int]] = field(default_factory=list)
    recommendation: dict[str, int] | None = None
    pass_chance: float | None = None

    def to_json(self) -> str:
        """The line that `--json` prints. An attribute that does not apply to this run is left out."""
        return json.dumps(json_fields(self))


def json_fields(result: RunResult) -> dict[str, object]:
    return {key: each for key, each in asdict(result).items() if each is not None or key == "exit_status"}


class JsonResult:
    """A listener. `summary` is fed separately, with the same events."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._count = ReplicaCount()
        self._replicas: list[tuple[float, int]] = []
        self._recommendation: dict[str, int] | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged) and self._count.update(event):
            self._replicas.append((round(event.t, 6), event.desired))
        elif isinstance(event, RecommendationChanged) and not event.container:
            self._recommendation = event.target

    def result(self) -> RunResult:
        summary = self._summary
        ended = summary.ended
        return RunResult(
            result=ended.result if ended else "incomplete",
            exit_status=ended.exit_status if ended else None,
            cause=ended.cause if ended else "",
            message=ended.message if ended else "the record stops before the run's end",
            warnings=list(summary.warnings),
            steps=[step.ended for step in summary.steps if step.ended],
            scores=summary.keeper.scores(),
            replicas=list(self._replicas),
            recommendation=self._recommendation,
            pass_chance=ended.pass_chance if ended else None,
        )
