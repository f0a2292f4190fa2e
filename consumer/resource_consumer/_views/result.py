"""A run's result as one JSON object, for `--json`."""

from dataclasses import asdict
from typing import Any

from .._core.events import Event, RecommendationChanged, ScaleChanged
from .summary import Summary


class JsonResult:
    """A listener. `summary` is fed separately, with the same events."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._replicas: list[tuple[float, int]] = []
        self._recommendation: dict[str, int] | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, ScaleChanged) and (not self._replicas or self._replicas[-1][1] != event.desired):
            self._replicas.append((round(event.t, 6), event.desired))
        elif isinstance(event, RecommendationChanged) and not event.container:
            self._recommendation = event.target

    def render(self) -> dict[str, Any]:
        summary, ended = self._summary, self._summary.ended
        result: dict[str, Any] = {
            "result": ended.result if ended else "incomplete",
            "exit_status": ended.exit_status if ended else None,
            "cause": ended.cause if ended else "",
            "message": ended.message if ended else "the record stops before the run's end",
            "warnings": list(summary.warnings),
            "steps": [asdict(step.ended) for step in summary.steps if step.ended],
            "replicas": self._replicas,
        }
        result |= {} if self._recommendation is None else {"recommendation": self._recommendation}
        return result | ({"pass_chance": ended.pass_chance} if ended and summary.predicted else {})
