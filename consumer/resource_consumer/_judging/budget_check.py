"""Whether a run's scores keep its budget. As for an expectation, they count only with evidence."""

import copy
from collections.abc import Iterator
from typing import Protocol

from .._core.calendar import Calendar
from .._core.events import (
    CONTROLLER_RUNNING,
    AutoscalerRead,
    ConditionChanged,
    Event,
    OtherLoadSeen,
    PodDescribed,
    QueueRead,
    RecommendationChanged,
    Result,
    ScaleChanged,
    SetupChanged,
    StepEnded,
    TraceDated,
    WatchChanged,
)
from .._core.load import CPU, EXTERNAL, MEMORY, label
from .._core.overloads import THROTTLED, Overload
from .._core.scores import ScoreKeeper, Scores, format_score, once_worked_off
from .._core.units import format_duration, format_elapsed
from .._scenario.budget import OVERLOAD_SCORES
from .._scenario.scenario import Scenario
from .interference import controller_stopped, scaled_by_other, setup_changed
from .verdict import Verdict

_BRIEF = 15.0  # other load or a broken watch that lasts no longer than one sample, in all


def describe_throttling(seconds: float) -> str:
    return (
        f"for {format_elapsed(seconds)}, {THROTTLED}. That is overload, and the demand in it is unknown: "
        "record again with more pods or a higher limit, or replay requests a second with a `unit` such as 2m"
    )


class Scored(Protocol):
    @property
    def queue(self) -> QueueRead | None: ...

    def scores(self) -> Scores: ...

    def longest_overload(self) -> Overload | None: ...


class BudgetCheck:
    """A listener. It keeps the scores itself, unless it is given what does."""

    def __init__(self, scenario: Scenario, scored: Scored | None = None) -> None:
        self._bounds = scenario.budget.bounds
        self._keeper = scored or ScoreKeeper()
        self._patience = scenario.timings.reading_patience
        steps = scenario.steps
        self._allows_other_load = all("other_load" in step.allow for step in steps)
        self._driven = {resource for step in steps for resource in step.shapes}
        # A value that a step withholds is unreadable on purpose.
        self._served = {CPU, MEMORY} | {
            key for key in self._driven if all(key in s.shapes and key not in s.failing for s in steps)
        }
        if hpa := scenario.autoscaler:  # a formula's result is served as its triggers are
            self._served |= {each.load for each in hpa.spec.metrics if self._is_served(hpa.loads_of(each))}
        self._void: Verdict | None = None
        self._blind_since: dict[str, float] = {}
        self._read: set[str] = set()
        self._broken_since: dict[str, float] = {}
        self._end = 0.0
        self._other_load = 0.0
        self._unwatched = 0.0
        self._has_pods = True
        self._is_polled = bool(scenario.autoscalers.keda)
        self._has_vpa = False
        self._has_recommendation = False
        self._calendar = Calendar()

    def __call__(self, event: Event) -> None:
        if isinstance(self._keeper, ScoreKeeper):
            self._keeper(event)
        match event:
            case ScaleChanged():
                self._has_pods = bool(event.desired)
                self._blind_since = {key: t for key, t in self._blind_since.items() if self._is_looked_at(key)}
                if event.by and event.t:
                    self._void = self._void or scaled_by_other(event, f"at {self._format_time(event.t)}")
            case SetupChanged():
                self._void = self._void or setup_changed(event)
            case ConditionChanged(holds=False) if event.condition == CONTROLLER_RUNNING:
                self._void = self._void or controller_stopped()
            case PodDescribed():
                self._has_vpa = bool(event.resized)
            case RecommendationChanged():
                self._has_recommendation = True
            case AutoscalerRead(total=None) if event.resource in self._served and self._is_looked_at(event.resource):
                self._blind_since.setdefault(event.resource, event.t)
            case AutoscalerRead() if event.total is not None:
                self._read.add(event.resource)
                self._note_blindness(event.resource, self._blind_since.pop(event.resource, event.t), event.t)
            case OtherLoadSeen() if event.resource in self._driven | self._read and not self._allows_other_load:
                self._other_load += event.end - event.start
            case WatchChanged(broken=True) if event.watch != "events":
                self._broken_since.setdefault(event.watch, event.t if event.since is None else event.since)
            case WatchChanged():
                self._unwatched += event.t - self._broken_since.pop(event.watch, event.t)
            case TraceDated():
                self._calendar.add(event)
            case StepEnded():
                self._end = event.end

    def fork(self, scored: Scored) -> "BudgetCheck":
        twin = copy.copy(self)
        twin._keeper = scored
        twin._blind_since = {**self._blind_since}
        twin._calendar = copy.copy(self._calendar)
        twin._read = {*self._read}
        return twin

    def scores(self) -> Scores:
        return self._keeper.scores()

    def _format_time(self, t: float) -> str:
        return self._calendar.format_with_zone(round(t))

    def _is_served(self, loads: list[str]) -> bool:
        driven = self._driven.intersection(loads)
        return bool(driven) and driven <= self._served

    def _is_looked_at(self, resource: str) -> bool:
        """With no pod, there is only what KEDA polls."""
        return self._has_pods or (self._is_polled and resource.startswith(EXTERNAL))

    def _note_blindness(self, resource: str, since: float, until: float) -> None:
        if until - since > self._patience or resource not in self._read:
            blind = f"the HPA could not read {label(resource)} for {format_duration(round(until - since))}"
            fix = "run for longer, or see what serves its metrics"
            self._void = self._void or Verdict(
                Result.INCONCLUSIVE, "unseen", f"{blind}, so the scores say nothing of it: {fix}"
            )

    def verdict(self) -> Verdict:
        for resource, since in self._blind_since.items():
            self._note_blindness(resource, since, self._end)
        if self._void:
            return self._void
        if self._has_vpa and not self._has_recommendation:
            fix = "run for longer, or see that its recommender runs"
            return Verdict(
                Result.INCONCLUSIVE, "unseen", f"the VPA made no recommendation, so the scores say nothing of it: {fix}"
            )
        if self._other_load > _BRIEF:
            added = f"other drivers or processes added load for {format_duration(round(self._other_load))}"
            return Verdict(Result.INCONCLUSIVE, "other_load", f"{added}: stop them, or add `allow: [other_load]`")
        if self._broken_since or self._unwatched > 4 * _BRIEF:
            return Verdict(Result.BROKEN, message="a broken watch hid the count: check the connection")
        scores = self._keeper.scores()
        if excesses := [*self._excesses(scores)]:
            return Verdict(Result.FAILED, message=f"over budget: {'; '.join(excesses)}")
        if excesses := [*self._excesses(once_worked_off(scores, self._keeper.queue))]:
            left = f"the run ended with a backlog of {scores.final_backlog}"
            message = f"{left}. If its most pods work that off, {excesses[0]}: run until the queue is shorter"
            return Verdict(Result.INCONCLUSIVE, "unfinished", message)
        if scores.throttled_seconds and self._bounds.keys() & OVERLOAD_SCORES:
            return Verdict(Result.INCONCLUSIVE, "throttled", describe_throttling(scores.throttled_seconds))
        return Verdict(Result.PASSED)

    def _excesses(self, scores: Scores) -> Iterator[str]:
        for key, bound in self._bounds.items():
            score = getattr(scores, key)
            if score is not None and score <= bound:
                continue
            found = "unknown" if score is None else format_score(key, score)
            text = f"{key.removesuffix('_seconds')} is {found}, above {format_score(key, bound)}"
            worst = self._keeper.longest_overload() if key in OVERLOAD_SCORES else None
            if worst:
                text += f" (longest from {self._format_time(worst.start)} on, with {worst.describe_load()})"
            yield text
