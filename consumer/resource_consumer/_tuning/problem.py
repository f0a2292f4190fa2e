"""What is to be tuned: the load, and the values that each setting may take."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from .._autoscaling.keda import webhook
from .._core.overloads import THROTTLED
from .._errors import ConfigError
from .._scenario.budget import Budget
from .._scenario.checks import check_budget, refuse
from .._scenario.scenario import Scenario
from .._simulation.checks import check_predictable
from .applying import with_values
from .backlogs import check_no_backlog_is_replayed
from .choices import Choice, choices_for
from .evaluation import saturating
from .fair_start import with_resting_start
from .rails import highest_target
from .search_space import Point
from .settings import MAXIMUM, REQUEST, settings_of
from .variations import Bursts, Conditions, variations, worst_bursts

Values: TypeAlias = Mapping[str, Any]  # by the settings' names

FIRST_PART = 0.7
LEAST_TO_SPLIT = 6 * 3600
_QUICK_RUNS = 40
SLOW_METRICS = 60.0  # as on AKS


@dataclass(frozen=True)
class Problem:
    scenario: Scenario
    choices: Sequence[Choice]
    remarks: Sequence[str]
    is_quick: bool = False  # for one of many workloads: a short search, and the fewest checks
    _candidates: dict[Hashable, tuple[Scenario, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, scenario: Scenario, pins: Sequence[str]) -> Self:
        refuse(_check(scenario))
        scenario = with_resting_start(scenario)
        remarks = []
        if any(step.expect for step in scenario.steps):
            remarks.append("the steps' expectations are left out, since only the budget counts here")
        steps = [
            replace(step, expect=None, duration=step.least_seconds) for step in scenario.resolve(scenario.autoscaler)
        ]
        scenario = saturating(replace(scenario, steps=steps))
        refuse([*check_predictable(scenario), *_check_capacity(scenario)])
        problem = cls(scenario, choices_for(scenario, pins), remarks)
        for corner in (problem.leanest, problem.most_generous):  # the pins may allow what Kubernetes or KEDA does not
            pinned = with_values(scenario, problem.values_at(corner))
            refuse(each.message for each in pinned.findings if each.stops)
            if pinned.autoscalers.keda and scenario.written:
                refuse(webhook.refusals(pinned.autoscalers.keda, pinned.pod))
        return problem

    def limited_to(self, values: Mapping[str, Sequence[Any]]) -> Self:
        """Return the problem with fewer values for its settings. One that has none left stays as it is today."""
        choices = [replace(each, values=values[each.setting.name] or [each.setting.value]) for each in self.choices]
        return replace(self, choices=choices)

    @property
    def split(self) -> float:
        """The search sees the load up to here. It is the end if the load is too short to split."""
        seconds = self.scenario.least_seconds
        return round(seconds * FIRST_PART / 3600) * 3600 if seconds >= LEAST_TO_SPLIT else seconds

    @property
    def syncs(self) -> float:
        return max(self.scenario.least_seconds / self.scenario.timings.sync_period, 1)

    @property
    def most_runs(self) -> int:
        """How many runs the search may make at one size of the pods."""
        if self.is_quick:
            return _QUICK_RUNS
        return min(max(round(10**7 / self.syncs), 240), 1200)

    @property
    def resolutions(self) -> list[float | None]:
        """The metrics' resolutions to test under. None is the scenario's own."""
        return [None] if "metrics_resolution" in self.scenario.timings.model_fields_set else [None, SLOW_METRICS]

    @property
    def bursts(self) -> Bursts | None:
        return worst_bursts(self.scenario.steps)

    @property
    def search_checks(self) -> list[Conditions]:
        recorded = [Conditions(0, each) for each in self.resolutions]
        return recorded + variations(self._affordable_runs(4, 10), 100, self.resolutions, self.bursts)

    @property
    def final_checks(self) -> list[Conditions]:
        """The conditions for the finalists. The search has seen none of these variations."""
        recorded = [Conditions(seed, each) for seed in range(self._affordable_runs(3, 6)) for each in self.resolutions]
        return recorded + variations(self._affordable_runs(12, 40), 200, self.resolutions, self.bursts)

    def _affordable_runs(self, least: int, most: int) -> int:
        """Return fewer runs for a longer trace: it has many bursts of its own, and each run of it takes long."""
        return least if self.is_quick else min(max(round(most * 20_000 / self.syncs), least), most)

    @property
    def held_at_todays(self) -> list[str]:
        """Name the scores that the budget leaves open, and that a proposal may make no worse."""
        bounds = self.scenario.budget.bounds
        if not self.scenario.workload.queue:
            return [] if self.scenario.budget.bounds_overload else ["overloaded_seconds", "unserved"]
        waits = ["longest_wait_seconds", "mean_wait_seconds"]
        if bounds.keys() & {*waits, "peak_backlog"}:
            waits = []
        return waits + [key for key in ("dropped", "interrupted") if key not in bounds]

    @property
    def leanest(self) -> Point:
        return (0,) * len(self.choices)

    @property
    def most_generous(self) -> Point:
        return tuple(len(each.values) - 1 for each in self.choices)

    @property
    def pins_allow_today(self) -> bool:
        return all(each.setting.value in each.values for each in self.choices if each.is_pinned)

    def axes(self, *wanted: str) -> list[int]:
        """Return the places in a point of the `wanted` settings, where they have a choice."""
        choices = enumerate(self.choices)
        return [axis for axis, each in choices if each.setting.name in wanted and len(each.values) > 1]

    @property
    def target_axes(self) -> list[int]:
        return self.axes(*(each.setting.name for each in self.choices if each.setting.metric))

    def values_at(self, point: Point) -> dict[str, Any]:
        """Return the settings at a point.

        Smaller pods get a higher maximum, or they would leave less room for a peak that nobody has recorded.
        """
        values = {each.setting.name: each.values[index] for each, index in zip(self.choices, point, strict=True)}
        choices = {each.setting.name: each for each in self.choices}
        if REQUEST in choices and not choices[MAXIMUM].is_pinned:
            values[MAXIMUM] = math.ceil(values[MAXIMUM] * max(choices[REQUEST].setting.value / values[REQUEST], 1))
        return values

    def changes(self, values: Values) -> dict[str, Any]:
        """Return the values that are not today's."""
        today = {each.setting.name: each.setting.value for each in self.choices}
        return {name: value for name, value in values.items() if value != today[name]}

    def nearest(self, values: Values) -> Point:
        """Return the point nearest to `values`. A setting that they lack is today's."""
        return tuple(each.nearest(values.get(each.setting.name, each.setting.value)) for each in self.choices)

    def candidate(self, values: Values) -> tuple[Scenario, str]:
        """Return the scenario under `values`, and why they are out of the question, if they are."""
        changes = self.changes(values)
        key = tuple(changes.items())
        if key not in self._candidates:
            scenario = with_values(self.scenario, changes)
            objection = next(self._objections(scenario), "") if changes else ""
            self._candidates[key] = scenario, objection
        return self._candidates[key]

    def _objections(self, scenario: Scenario) -> Iterator[str]:
        hpa = scenario.autoscaler
        assert hpa
        if any(scenario.find_throttling(step, hpa) for step in scenario.steps):
            yield f"with these settings, {THROTTLED}"
        if scenario.pod != self.scenario.pod:  # an absolute target does not follow the request
            free = {each.setting.name for each in self.choices if not each.is_pinned}
            metrics = [each.metric for each in settings_of(scenario.autoscalers) if each.metric and each.name in free]
            if any(hpa.target_per_pod(each) > highest_target(scenario, each) for each in metrics):
                yield "the target is too high for pods of that size"


def _check(scenario: Scenario) -> Iterator[str]:
    keda = scenario.autoscalers.keda
    vpa = scenario.autoscalers.vpa
    if not scenario.autoscaler:
        raise ConfigError("there is no HPA or ScaledObject to tune: add -f with your manifests, or add `hpa` or `keda`")
    yield from check_no_backlog_is_replayed(scenario)
    if keda and keda.spec.is_paused:
        yield "the ScaledObject is paused, so no setting has an effect: drop its annotation"
    if vpa and vpa.mode != "Off":
        yield 'a VPA changes the pods\' size, so no setting holds for them all along: set its updateMode to "Off"'
    for step in scenario.steps:
        if not step.least_seconds:
            yield f"step {step.name!r} lasts until its expectation is met, so costs cannot be compared: give it `for`"
    driven = {resource for step in scenario.steps for resource in step.shapes}
    if not driven & scenario.autoscaler.loads:
        yield "no step drives a load that the autoscaler reads, so there is nothing to tune it on: add one"


def _check_capacity(scenario: Scenario) -> Iterator[str]:
    if scenario.workload.queue:
        return
    bounded = replace(scenario, budget=Budget(overloaded=0))
    for problem in check_budget(bounded, scenario.pod, has_vpa=True):
        yield problem.replace("the budget bounds", "tuning needs to know of")
