"""A scenario as it is run: its steps, and the workload and autoscalers that they are for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.solver import load_for
from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import Notice, PodDescribed
from .._core.load import label
from .._core.units import format_amount, format_duration
from .._errors import ConfigError
from .._manifests.objects import WrittenObject
from .._manifests.stand_in import StandIn
from .._workload.schema import Workload
from .._workload.template import PodTemplate
from .between_ticks import lost_between_ticks
from .budget import VPA_SCORES, Budget
from .schema import ClusterTimings
from .shapes import ForReplicas, Level, Line
from .steps import Step


@dataclass(frozen=True)
class Scenario:
    """`source` is what was written, for the record. `remarks` say how its manifest was read, and `files` from where."""

    steps: Sequence[Step] = ()
    name: str = ""
    source: dict[str, Any] | None = None
    remarks: Sequence[Notice] = ()
    period: float | None = None
    workload: Workload = field(default_factory=Workload)
    autoscalers: Autoscalers = field(default_factory=Autoscalers)
    timings: ClusterTimings = field(default_factory=ClusterTimings)
    files: Sequence[Path] = ()
    budget: Budget = field(default_factory=Budget)
    started_at: float | None = None  # seconds since 1970
    written: WrittenObject | None = None  # the manifest of its HPA or ScaledObject
    ready_at_once: bool = False  # a what-if: new pods have no start-up or probes to wait for

    @cached_property
    def pod(self) -> PodTemplate:
        return PodTemplate.of(self.workload.pod_spec())

    @cached_property
    def autoscaler(self) -> Hpa | None:
        """The scenario's own HPA, on the scenario's own workload."""
        return self.autoscalers.horizontal(self.pod, self.timings.kubernetes)

    @property
    def hpa(self) -> HpaSpec | None:
        return self.autoscalers.hpa

    @property
    def notices(self) -> list[Notice]:
        """For the start of a run that has this workload and these autoscalers."""
        return [*self.remarks, *self.autoscalers.remarks(self.pod, self.workload.replicas)]

    @property
    def least_seconds(self) -> float:
        return sum(step.least_seconds for step in self.steps)

    @property
    def is_from_manifests(self) -> bool:
        return isinstance(self.workload, StandIn)

    @property
    def concerns_vpa(self) -> bool:
        of_vpa = self.budget.bounds.keys() & VPA_SCORES
        return bool(of_vpa) or any(step.expect and step.expect.concerns_vpa for step in self.steps)

    @property
    def expects_recommendation(self) -> bool:
        return any(step.expect and step.expect.recommendation for step in self.steps)

    def describe_pod(
        self, now: float, pod: PodTemplate | None, container: str, *, has_vpa: bool = False
    ) -> PodDescribed:
        """`pod` is as the platform has it."""
        capacity: dict[str, float] = {}
        loaded = pod and pod.find(container)
        if pod and loaded:
            most = {**pod.requests, **loaded.requests, **pod.limits_of(loaded)}
            capacity = {key: left for key, amount in most.items() if (left := amount - loaded.baseline.get(key, 0)) > 0}
        requests = {
            key: amount for (name, key), amount in (pod.requests_seen_by_hpa() if pod else {}).items() if not name
        }
        for key, given in self.workload.capacity.levels.items() if self.workload.capacity else ():
            is_limited = pod and loaded and key in pod.limits_of(loaded) and key in capacity
            capacity[key] = min(given, capacity[key]) if is_limited else given
        return PodDescribed(
            t=now,
            capacity=capacity,
            requests={**requests},
            baseline={**pod.default.baseline} if pod else {},
            resized={"requests": {**loaded.requests}, "limits": {**loaded.limits}} if has_vpa and loaded else None,
        )

    def resolve(self, autoscaler: Hpa | None, period: float = 0.0) -> list[Step]:
        """The steps with an amount in place of every `{replicas: N}`, and with what to say about them."""

        @cache
        def amount(resource: str, level: Level) -> float:
            if not isinstance(level, ForReplicas):
                return level
            if autoscaler is None:
                raise ConfigError(
                    f"{label(resource)}: {{replicas: {level.count}}} needs an HPA: add `hpa`, or give an amount"
                )
            return load_for(autoscaler, resource, level.count, level.coming_from)

        resolved, triggers = [], autoscaler.keda.driven if isinstance(autoscaler, KedaHpa) else []
        for step, before in zip(self.steps, [None, *self.steps], strict=False):
            shapes = {
                key: shape.resolved(partial(amount, key)) if isinstance(shape, Line) else shape
                for key, shape in step.shapes.items()
            }
            # A queue that no step has filled is empty.
            shapes |= {each.load: Line(0, 0) for each in triggers if each.load not in {*shapes, *step.absent}}
            remarks, warnings = [*step.remarks], [*step.warnings]
            for key, shape in step.shapes.items():
                first = f"{label(key)} {format_amount(key, shapes[key].at(0))}"
                if isinstance(shape.end, ForReplicas) and not (before and shape == before.shapes.get(key)):
                    remarks.append(f"chose {first}, which is what this HPA needs for {shape.end.count}")
                if isinstance(shape, Line) and 0 < shape.seconds <= period:
                    warnings.append(
                        f"a ramp over {format_duration(step.duration)} has only one tick at a period of "
                        f"{format_duration(period)}, so it stays at {first}: lengthen `for`, or shorten the period"
                    )
            warnings += self._check_ticks(step, period) if period else ()
            # There, load that the pods cannot hold is what is being measured.
            allow = step.allow | {"saturation"} if step.replays_trace or self.budget.bounds_overload else step.allow
            resolved.append(replace(step, shapes=shapes, allow=allow, remarks=remarks, warnings=warnings))
        return resolved

    def _check_ticks(self, step: Step, period: float) -> list[str]:
        """Refuse to judge by a written load that the ticks would not send. Otherwise, give what to warn of."""
        lost = [*lost_between_ticks(step, period, is_last=step is self.steps[-1])]
        if lost and (step.expect or self.budget.bounds) and not step.replays_trace:
            raise ConfigError(f"step {step.name!r} would be judged on a load that it does not send: {lost[0]}")
        return lost
