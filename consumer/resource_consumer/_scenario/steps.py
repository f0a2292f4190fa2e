"""Steps as they are run: every level spelt out, and a pure function of the time since the step's first tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from .._core.calendar import TraceDate
from .._core.load import ARRIVALS, CPU, MEMORY, Load, round_level
from .._core.overloads import Span
from .._workload.queue.keeper import WorkQueue
from .expectation import Expectation
from .shapes import Line, Samples, Shape


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    shapes: Mapping[str, Shape]
    duration: float
    per_replica: bool = False
    allow: frozenset[str] = frozenset()
    expect: Expectation | None = None
    container: str = ""
    failing: frozenset[str] = frozenset()
    rollout: bool = False
    kill: int = 0
    replays_trace: bool = False
    trace_dates: Sequence[TraceDate] = ()
    remarks: Sequence[str] = ()  # said when it starts
    warnings: Sequence[str] = ()  # said before the run, and again with its result
    absent: frozenset[str] = frozenset()  # on purpose
    unreachable: frozenset[str] = frozenset()  # among the failing
    fine_traces: Mapping[str, Samples] = field(default_factory=dict)  # whose samples are closer than the ticks
    enqueue: int = 0
    from_queue: Sequence[str] = ()  # the loads that follow from the queue. Their shapes only stand for them
    has_recorded_cpu: bool = False  # its trace is what pods used, and not what was asked of them
    throttled: Sequence[Span] = ()  # where that is near the pods' limit, once they are known
    queue: WorkQueue | None = None  # once the pods and the autoscaler are known

    @property
    def replaces_pods(self) -> bool:
        return self.rollout or bool(self.kill)

    @property
    def least_seconds(self) -> float:
        return max(self.duration, self.expect.not_before + self.expect.hold if self.expect else 0)

    def scaled(self, factor: float) -> Self:
        if self.queue and self.queue.settings.has_long_items:  # a few jobs have no share more, and can take longer
            return replace(self, queue=self.queue.lengthened(factor))
        shapes = {resource: shape.scaled(factor) for resource, shape in self.shapes.items()}
        traces = {resource: trace.scaled(factor) for resource, trace in self.fine_traces.items()}
        return replace(self, shapes=shapes, fine_traces=traces, enqueue=round(self.enqueue * factor))

    @property
    def sent_shapes(self) -> Mapping[str, Shape]:
        if ARRIVALS not in self.shapes:
            return self.shapes
        return {resource: shape for resource, shape in self.shapes.items() if resource != ARRIVALS}

    def gives_amounts(self, resource: str) -> bool:
        return self.shapes.get(resource, Line(0, 0)) != Line(0, 0)

    def arrivals_at(self, elapsed: float) -> float:
        return self.shapes[ARRIVALS].at(elapsed) if ARRIVALS in self.shapes else 0.0

    def levels_at(self, elapsed: float) -> dict[str, float]:
        levels: dict[str, float] = {}
        for resource, shape in self.sent_shapes.items():
            is_whole = resource in (CPU, MEMORY)
            level = round_level(shape.at(elapsed), is_whole)
            levels[resource] = int(level) if is_whole else level
        # Even a step with no load has to show that its replicas are idle.
        return levels or {CPU: 0}

    def is_level_from(self, elapsed: float) -> bool:
        if self.queue:
            return False
        return all(elapsed >= shape.seconds or not shape.seconds for shape in self.shapes.values())

    def load_at(self, elapsed: float) -> Load:
        levels = self.levels_at(elapsed)
        allow_oom = "oom" in self.allow
        return Load(levels, self.per_replica, allow_oom, self.container, self.failing, unreachable=self.unreachable)


def step_at(steps: Sequence[Step], time: float) -> tuple[Step, float]:
    """Return the step that runs at `time` and the time since it began, if each lasts just its `duration`."""
    for step in steps[:-1]:
        if time < step.duration:
            return step, time
        time -= step.duration
    return steps[-1], time
