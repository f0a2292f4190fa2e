"""A scenario as it is run: its steps, and the workload and autoscalers that they are for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.solver import load_for
from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import Notice, PodDescribed
from .._core.finding import Finding
from .._core.load import CPU, MEMORY, label
from .._core.overloads import Span
from .._core.settings import DEFAULT_PERIOD
from .._core.units import MAX_REPLICAS, format_amount, format_duration
from .._errors import ConfigError
from .._manifests.objects import WrittenObject
from .._manifests.stand_in import StandIn
from .._workload.template import PodTemplate
from .between_ticks import lost_between_ticks, with_fine_traces
from .budget import VPA_SCORES, Budget
from .price import Price
from .queues import fit_queue
from .schema import ClusterTimings
from .shapes import ForReplicas, Level, Line
from .steps import Step
from .throttling import throttled_spans


@dataclass(frozen=True)
class Scenario:
    """`source` is what was written, for the record. `remarks` say how its manifest was read, and `files` from where."""

    steps: Sequence[Step] = ()
    name: str = ""
    source: dict[str, Any] | None = None
    remarks: Sequence[Notice] = ()
    period: float | None = None
    workload: StandIn = field(default_factory=StandIn)
    autoscalers: Autoscalers = field(default_factory=Autoscalers)
    timings: ClusterTimings = field(default_factory=ClusterTimings)
    files: Sequence[Path] = ()
    budget: Budget = field(default_factory=Budget)
    started_at: float | None = None  # seconds since 1970
    written: WrittenObject | None = None  # the manifest of its HPA or ScaledObject
    findings: Sequence[Finding] = ()  # about its workload and its autoscalers
    has_given_pods: bool = False  # its workload is from -f
    price: Price | None = None
    written_workload: WrittenObject | None = None
    overrides: Sequence[str] = ()  # what its `workload` changes in the manifests
    doubt: str = ""  # why no advice may rest on it
    has_given_count: bool = False  # by `workload.replicas`
    ready_at_once: bool = False  # a what-if: new pods have no start-up or probes to wait for

    @property
    def pod(self) -> PodTemplate:
        return self.workload.pod

    @cached_property
    def autoscaler(self) -> Hpa | None:
        """The scenario's own HPA, on the scenario's own workload."""
        return self.autoscalers.horizontal(self.pod, self.timings.kubernetes)

    @property
    def hpa(self) -> HpaSpec | None:
        return self.autoscalers.hpa

    @property
    def time_to_ready(self) -> float:
        """How long a new pod with a node takes: the cluster's start or the workload's own, whichever is longer."""
        return max(self.timings.pod_start, self.workload.ready_after)

    @property
    def has_new_hpa(self) -> bool:
        """A scenario that expects something is a test, whose run makes the HPA. Any other stands for a service."""
        if self.timings.new_hpa is None:
            return any(step.expect for step in self.steps)
        return self.timings.new_hpa

    @property
    def pod_start_varies(self) -> bool:
        """A test's own pods start sooner than the default allows for, and that decides a deadline just after a sync."""
        return self.has_new_hpa and "pod_start" not in self.timings.model_fields_set

    @property
    def most_pods(self) -> int:
        """The most pods that the autoscaler and any quota allow."""
        room = self.workload.room
        return min(self.hpa.max_replicas if self.hpa else MAX_REPLICAS, room.pods if room else MAX_REPLICAS)

    @property
    def notices(self) -> list[Notice]:
        """What to say at the start of a run that has this workload and these autoscalers."""
        keda = self.autoscalers.keda
        warnings = [Notice(t=0.0, message=each.message, warning=True) for each in self.findings if not each.stops]
        notices = [*self.remarks, *(keda.remarks() if keda else ()), *warnings]
        if self.doubt:
            notices.append(Notice(t=0.0, message=f"the scenario is in doubt: {self.doubt}", warning=True))
        if self.autoscalers.vpa and self.is_from_manifests and not self.states_memory(self.steps):
            ours = "the VPA's figures for memory are our server's: for your application's, set workload.baseline.memory"
            notices.append(Notice(t=0.0, message=ours))
        return notices

    def states_memory(self, steps: Sequence[Step]) -> bool:
        """Tell whether the scenario says how much memory the pods hold in `steps`."""
        baseline = self.workload.baseline
        driving = [MEMORY in step.shapes for step in steps]
        # Without manifests there may be no application, and a step with no memory then means none.
        is_driven = all(driving) or (any(driving) and not self.is_from_manifests)
        return is_driven or bool(baseline and baseline.memory is not None)

    @property
    def least_seconds(self) -> float:
        return sum(step.least_seconds for step in self.steps)

    @property
    def is_from_manifests(self) -> bool:
        return bool(self.workload.name)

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
        """Return the event that gives a pod's capacity and requests. `pod` is as the platform has it."""
        loaded = pod.find(container) if pod else None
        given = self.workload.capacity
        capacity = given.levels if given else {}
        if pod and loaded and not self.workload.queue:  # its waits take the place of overload
            capacity = pod.capacity_of(loaded, capacity, given.shares if given else {})
        seen = pod.requests_seen_by_hpa() if pod else {}
        requests = {resource: amount for (name, resource), amount in seen.items() if not name}
        return PodDescribed(
            t=now,
            capacity=capacity,
            requests={**requests},
            baseline={**pod.default.baseline} if pod else {},
            resized={"requests": {**loaded.requests}, "limits": {**loaded.limits}} if has_vpa and loaded else None,
            container=container,
            reserved={**self.workload.reserved_for(pod)} if pod else {},
            price=dict(self.price) if self.price else None,
        )

    def resolve(self, autoscaler: Hpa | None, period: float = 0.0, pod: PodTemplate | None = None) -> list[Step]:
        """Return the steps with an amount in place of every `{replicas: N}`, their queue, and what to say of them.

        `pod` is as the platform has it.
        """

        @cache
        def amount(resource: str, level: Level) -> float:
            if not isinstance(level, ForReplicas):
                return level
            if autoscaler is None:
                raise ConfigError(
                    f"{label(resource)}: {{replicas: {level.count}}} needs an HPA: add `hpa`, or give an amount"
                )
            return load_for(autoscaler, resource, level.count, level.coming_from)

        resolved = []
        triggers = autoscaler.keda.driven if isinstance(autoscaler, KedaHpa) else []
        steps = self.with_queue(self.steps, autoscaler, pod)
        for written, before in zip(steps, [None, *steps], strict=False):
            step = with_fine_traces(written, period or self.period or DEFAULT_PERIOD)
            shapes = {
                key: shape.resolved(partial(amount, key)) if isinstance(shape, Line) else shape
                for key, shape in step.shapes.items()
            }
            # A queue that no step has filled is empty.
            shapes |= {each.load: Line(0, 0) for each in triggers if each.load not in {*shapes, *step.absent}}
            remarks = list(step.remarks)
            warnings = list(step.warnings)
            for key, shape in step.shapes.items():
                first = f"{label(key)} {format_amount(key, shapes[key].at(0))}"
                if isinstance(shape.end, ForReplicas) and not (before and shape == before.shapes.get(key)):
                    remarks.append(f"chose {first}, which is what this HPA needs for {shape.end.count}")
                if isinstance(shape, Line) and 0 < shape.seconds <= period:
                    warnings.append(
                        f"a ramp over {format_duration(step.duration)} has only one tick at a period of "
                        f"{format_duration(period)}, so it stays at {first}: lengthen `for`, or shorten the period"
                    )
            if period:
                warnings += self._check_ticks(step, period, is_last=written is steps[-1])
            allow = step.allow
            if step.replays_trace or self.budget.bounds_overload:  # load that the pods cannot hold is being measured
                allow |= {"saturation"}
            throttled = sorted({*step.throttled, *self.find_throttling(written, autoscaler, pod)})
            resolved.append(
                replace(step, shapes=shapes, allow=allow, remarks=remarks, warnings=warnings, throttled=throttled)
            )
        return resolved

    def resolved(self) -> Self:
        """Return the scenario with its steps resolved for its own autoscaler."""
        return replace(self, steps=self.resolve(self.autoscaler))

    def find_throttling(self, step: Step, autoscaler: Hpa | None, pod: PodTemplate | None = None) -> list[Span]:
        pod = pod or self.pod
        vpa = self.autoscalers.vpa
        if not autoscaler or self.workload.queue or (vpa and vpa.raises_limit(pod.default.name, CPU)):
            return []
        return throttled_spans(step, autoscaler, pod)

    def with_queue(self, steps: Sequence[Step], autoscaler: Hpa | None, pod: PodTemplate | None) -> Sequence[Step]:
        if not self.workload.queue:
            return steps
        return fit_queue(steps, self.workload.queue, autoscaler, pod or self.pod)

    def _check_ticks(self, step: Step, period: float, *, is_last: bool) -> list[str]:
        """Refuse to judge by a written load that the ticks would not send. Otherwise, give what to warn of."""
        lost = [*lost_between_ticks(step, period, is_last=is_last)]
        if lost and (step.expect or self.budget.bounds) and not step.replays_trace:
            raise ConfigError(f"step {step.name!r} would be judged on a load that it does not send: {lost[0]}")
        return lost
