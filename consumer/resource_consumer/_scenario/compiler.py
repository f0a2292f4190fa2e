"""From the steps that a scenario lists to the steps that run: groups unrolled, held values spelt out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._core.load import ARRIVALS, CPU, EXTERNAL, MEMORY, METRIC, label
from .._core.units import counted, format_amount, format_duration
from .._errors import ConfigError
from .._parsing.documents import Document, Location
from .expectation import Expectation
from .load_schema import Change
from .replays import Replay, Replays
from .schema import ABSENT, FAILING, UNREACHABLE, ScenarioFile, ScenarioStep
from .shapes import ForReplicas, Level, Line, Samples, Shape, Wave
from .steps import Step

MAX_STEPS = 10_000
MAX_RESOURCES = 100


def compile_steps(scenario: ScenarioFile, document: Document, replicas: int | None, replays: Replays) -> list[Step]:
    """Return the steps that run. `replicas` is the count at the start, if the scenario tells."""
    total = _count(scenario.steps)
    if total > MAX_STEPS:
        document.complain(("steps",), f"unrolls to {total} steps, above the limit of {MAX_STEPS}: repeat less")
        document.raise_problems()
    compiler = _Compiler(document, replicas, replays, has_queue=bool(scenario.workload and scenario.workload.queue))
    steps = [compiler.compile(*unrolled) for unrolled in _unroll(scenario.steps, ("steps",), "")]
    _check_unreachable(steps, scenario, document)
    document.raise_problems()
    return steps


def _check_unreachable(steps: Sequence[Step], scenario: ScenarioFile, document: Document) -> None:
    unreachable = {resource for step in steps for resource in step.unreachable}
    keda = scenario.autoscalers().keda if unreachable else None
    if not keda:
        return
    for trigger in keda.driven:
        if trigger.connects is None and trigger.load in unreachable:
            document.complain(
                ("steps",),
                f"nothing says whether KEDA connects to {trigger.name} as it builds the scaler, which decides what "
                "`unreachable` does: give a RabbitMQ trigger its `protocol`, or test `failing`",
            )


def _count(steps: Sequence[ScenarioStep]) -> int:
    return sum((step.repeat or 1) * _count(step.steps) if step.steps else 1 for step in steps)


def _unroll(steps: Sequence[ScenarioStep], at: Location, prefix: str) -> Iterator[tuple[ScenarioStep, Location, str]]:
    for index, step in enumerate(steps):
        if not step.steps:
            yield step, (*at, index), prefix
        for turn in range(1, (step.repeat or 0) + 1):
            group = f"{prefix}{step.name or 'round'} {turn}/{step.repeat}: "
            yield from _unroll(step.steps or (), (*at, index, "steps"), group)


class _Compiler:
    def __init__(self, document: Document, replicas: int | None, replays: Replays, *, has_queue: bool) -> None:
        self._has_queue = has_queue
        self._document = document
        self._replays = replays
        self._held: dict[str, Level] = {}
        self._words: dict[str, str] = {}  # for each resource that has one in place of an amount
        self._per_replica = False
        self._container = ""
        self._replicas = replicas  # the count that the next step begins with, where the scenario tells

    def compile(self, step: ScenarioStep, at: Location, prefix: str) -> Step:
        written = {CPU: step.cpu, MEMORY: step.memory, ARRIVALS: step.arrivals}
        loads: dict[str, Any] = {key: load for key, load in written.items() if load is not None}
        loads |= {METRIC + name: load for name, load in step.metrics.items()}
        loads |= {EXTERNAL + name: load for name, load in step.external.items()}
        self._switch_per_replica(step, loads, at)
        self._check_queue(step, at)
        if step.container is not None:
            self._container = step.container
        replays = dict(self._read_traces(loads, at))
        lengths = [max(load.points) for load in loads.values() if isinstance(load, Change) and load.points]
        duration = step.duration or max([*lengths, *(replay.seconds for replay in replays.values())], default=0)
        shapes = self._shapes(loads, replays, duration, at)
        self._held = {resource: shape.end for resource, shape in shapes.items()}

        expectation = step.expect.expectation() if step.expect else None
        goal = expectation.final_replicas if expectation else None
        if goal:
            self._replicas = goal.low if goal.low == goal.high else None
        elif loads or self._has_queue:
            self._replicas = None
        return Step(
            name=prefix + (step.name or _default_name(step, loads | replays, expectation)),
            shapes=shapes,
            duration=duration,
            per_replica=self._per_replica,
            allow=frozenset(step.allow),
            expect=expectation,
            container=self._container,
            failing=self._set_to(FAILING, UNREACHABLE),
            rollout=step.rollout,
            kill=step.kill or 0,
            replays_trace=bool(replays),
            trace_dates=[replay.date for replay in replays.values() if replay.date],
            remarks=[remark for replay in replays.values() for remark in _remarks(replay, duration)],
            warnings=[warning for replay in replays.values() for warning in replay.warnings],
            absent=self._set_to(ABSENT),
            unreachable=self._set_to(UNREACHABLE),
            enqueue=step.enqueue or 0,
            has_recorded_cpu=CPU in replays and replays[CPU].is_usage,
        )

    def _shapes(
        self, loads: Mapping[str, Any], replays: Mapping[str, Replay], duration: float, at: Location
    ) -> dict[str, Shape]:
        """Return the shape of each load that the step gives, or holds from the steps before it."""
        shapes: dict[str, Shape] = {resource: Line(level, level) for resource, level in self._held.items()}
        for resource, load in loads.items():
            self._words.pop(resource, None)
            if isinstance(load, str):
                self._words[resource] = load
            if load == ABSENT:
                shapes.pop(resource, None)
            elif resource in replays:
                shapes[resource] = replays[resource].samples.until(duration)
            else:
                shapes[resource] = self._shape(resource, 0 if isinstance(load, str) else load, duration, at)
        if len(shapes) > MAX_RESOURCES:
            self._document.complain(at, f"holds more than the limit of {MAX_RESOURCES} metrics: make some `absent`")
            self._document.raise_problems()
        return shapes

    def _check_queue(self, step: ScenarioStep, at: Location) -> None:
        uses: dict[Location, object] = {
            (ARRIVALS,): step.arrivals,
            ("enqueue",): step.enqueue,
            ("expect", "backlog"): step.expect.backlog if step.expect else None,
        }
        for key, given in uses.items():
            if given is not None and not self._has_queue:
                self._document.complain((*at, *key), "needs a queue: add one, as in `workload: {queue: {rate: 20}}`")
        if isinstance(step.arrivals, Change) and step.arrivals.replicas is not None:
            self._document.complain((*at, ARRIVALS), "cannot be chosen for a count: give the items a second")

    def _set_to(self, *words: str) -> frozenset[str]:
        return frozenset(resource for resource, word in self._words.items() if word in words)

    def _read_traces(self, loads: dict[str, Any], at: Location) -> Iterator[tuple[str, Replay]]:
        for resource, load in loads.items():
            if isinstance(load, Change) and load.trace:
                group = {METRIC: ("metrics",), EXTERNAL: ("external",)}.get(resource.removesuffix(label(resource)), ())
                place = (*at, *group, label(resource))
                try:
                    yield resource, self._replays.replay(resource, load, place)
                except ConfigError as error:
                    self._document.complain(place, str(error))
                    self._document.raise_problems()

    def _switch_per_replica(self, step: ScenarioStep, loads: dict[str, Any], at: Location) -> None:
        if step.per_replica in (None, self._per_replica):
            return
        self._per_replica = not self._per_replica
        for resource, level in self._held.items():
            load = loads.get(resource)
            carried = load is None or (isinstance(load, Change) and load.ramp_to is not None and load.ramp_from is None)
            if level and carried and not resource.startswith(EXTERNAL):
                self._document.complain(
                    (*at, "per_replica"), f"would change what the earlier {label(resource)} means: state it again here"
                )

    def _shape(self, resource: str, load: float | Change[float], seconds: float, at: Location) -> Shape:
        if not isinstance(load, Change):
            return Line(load, load)
        if load.ramp_to is not None:
            start = self._held.get(resource, 0) if load.ramp_from is None else load.ramp_from
            return Line(start, load.ramp_to, 0 if start == load.ramp_to else seconds)
        if load.wave:
            return Wave(load.wave.low, load.wave.high, load.wave.every, seconds)
        if load.points:
            return Samples([*load.points], [*load.points.values()], joined=True).until(seconds)
        assert load.replicas is not None
        if self._per_replica and not resource.startswith(EXTERNAL):
            self._document.complain(at, "{replicas: N} picks a total, so it cannot be per_replica: drop one of them")
        level = ForReplicas(load.replicas, self._replicas)
        return Line(level, level)


def _remarks(replay: Replay, duration: float) -> Iterator[str]:
    yield from replay.remarks
    if duration < replay.seconds:
        yield f"only the first {format_duration(duration)} of {replay.name} are played, since the step ends then"
    elif duration > replay.seconds:
        yield f"{replay.name} ends after {format_duration(replay.seconds)}, and its last value then holds"


def _default_name(step: ScenarioStep, loads: Mapping[str, Any], expectation: Expectation | None) -> str:
    """Name a step for what it does or, failing that, for what it expects."""
    parts = []
    if step.rollout:
        parts.append("rollout")
    if step.kill:
        parts.append(f"kill {step.kill}")
    if step.enqueue:
        parts.append(f"enqueue {step.enqueue}")
    parts += [_describe(resource, load) for resource, load in loads.items()]
    if parts:
        return ", ".join(parts)[:200]
    goals = expectation.describe() if expectation else ""
    if goals:
        return goals
    return f"hold for {format_duration(step.duration)}" if step.duration else "hold"


def _describe(resource: str, load: float | str | Change[float] | Replay) -> str:
    if isinstance(load, Replay):
        return f"{label(resource)} from {load.name}"
    if not isinstance(load, Change):
        return f"{label(resource)} {load if isinstance(load, str) else format_amount(resource, load)}"
    if wave := load.wave:
        low, high = (format_amount(resource, level) for level in (wave.low, wave.high))
        return f"{label(resource)} wave from {low} to {high} every {format_duration(wave.every)}"
    if load.points:
        return f"{label(resource)} through {len(load.points)} points"
    if load.ramp_to is None:
        return f"{label(resource)} for {counted(load.replicas or 0, 'replica')}"
    return f"{label(resource)} ramp to {format_amount(resource, load.ramp_to)}"
