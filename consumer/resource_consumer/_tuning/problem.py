"""What is to be tuned: the load, the choices, and the bounds that a proposal must keep."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._autoscaling.keda import webhook
from .._errors import ConfigError
from .._scenario.budget import Budget
from .._scenario.checks import check_budget, refuse
from .._scenario.scenario import Scenario
from .._simulation.checks import check_predictable
from .backlogs import check_no_backlog_is_replayed
from .choices import Choice, choices_for
from .evaluation import Conditions, Evaluation, evaluate, saturating, with_values
from .lattice import Point

MORE_LOAD = 1.05
FIRST_PART = 0.7
LEAST_TO_SPLIT = 6 * 3600


@dataclass(frozen=True)
class Problem:
    scenario: Scenario
    choices: Sequence[Choice]
    remarks: Sequence[str]
    _scenarios: dict[Hashable, Scenario] = field(default_factory=dict)  # by the settings' values

    @classmethod
    def of(cls, scenario: Scenario, pins: Sequence[str]) -> Self:
        refuse(_check(scenario))
        remarks = ["the steps' expectations are left out, since only the budget counts here"] * any(
            step.expect for step in scenario.steps
        )
        steps = [
            replace(step, expect=None, duration=step.least_seconds) for step in scenario.resolve(scenario.autoscaler)
        ]
        scenario = saturating(replace(scenario, steps=steps))
        refuse([*check_predictable(scenario), *_check_capacity(scenario)])
        problem = cls(scenario, choices_for(scenario, pins), remarks)
        for corner in (0, -1):  # the pins may allow what Kubernetes or KEDA does not
            pinned = with_values(scenario, {each.setting.name: each.values[corner] for each in problem.choices})
            refuse(each.message for each in pinned.findings if each.stops)
            if pinned.autoscalers.keda and scenario.written:
                refuse(webhook.refusals(pinned.autoscalers.keda, pinned.pod))
        return problem

    @property
    def split(self) -> float:
        """Costs are compared up to here. It is the end if the load is too short to split."""
        seconds = self.scenario.least_seconds
        return round(seconds * FIRST_PART / 3600) * 3600 if seconds >= LEAST_TO_SPLIT else seconds

    @property
    def syncs(self) -> float:
        return max(self.scenario.least_seconds / self.scenario.timings.sync_period, 1)

    @property
    def most_runs(self) -> int:
        return min(max(round(10**7 / self.syncs), 240), 1200)

    @property
    def checks(self) -> list[Conditions]:
        """Under which a proposal must keep the budget. The first two are the quickest way to reject one."""
        seeds = min(max(int(120_000 / self.syncs), 3), 12)
        return [Conditions(seed, load) for seed in range(seeds) for load in (1.0, MORE_LOAD)]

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

    def values_at(self, point: Point) -> dict[str, Any]:
        return {each.setting.name: each.values[index] for each, index in zip(self.choices, point, strict=True)}

    def is_todays(self, values: Mapping[str, Any]) -> bool:
        return all(values[each.setting.name] == each.setting.value for each in self.choices)

    def nearest(self, values: Mapping[str, Any]) -> Point:
        """A setting that `values` lack is today's."""
        return tuple(each.nearest(values.get(each.setting.name, each.setting.value)) for each in self.choices)

    def evaluate(self, values: Mapping[str, Any], conditions: Conditions) -> Evaluation:
        key = tuple(values.items())
        if key not in self._scenarios:
            self._scenarios[key] = with_values(self.scenario, values)
        return evaluate(self._scenarios[key], conditions, self.split)


def _check(scenario: Scenario) -> Iterator[str]:
    keda, vpa = scenario.autoscalers.keda, scenario.autoscalers.vpa
    if not scenario.autoscaler:
        raise ConfigError("there is no HPA or ScaledObject to tune: add -f with your manifests, or add `hpa` or `keda`")
    yield from check_no_backlog_is_replayed(scenario)
    if keda and keda.spec.is_paused:
        yield "the ScaledObject is paused, so no setting has an effect: drop its annotation"
    if vpa and vpa.mode != "Off":
        yield 'a VPA changes the pods\' size, so replica-hours are no measure of cost: set its updateMode to "Off"'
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
