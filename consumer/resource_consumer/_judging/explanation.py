"""Why a count is what it is: the autoscaler's own decision, and what lies behind its figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.controller import steady_decision
from .._autoscaling.hpa.decided import decided_event
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import HpaDecided, PlatformNoted
from .._core.load import describe_levels, label
from .._core.moves import Move
from .._core.reasons import describe_decision
from .._core.units import counted, format_amount, format_elapsed
from .._scenario.expectation import Expectation
from . import keda_explanation as keda
from .platform_state import AUTOSCALERS, PlatformState
from .reading_check import ReadingCheck

_NOTES_QUOTED = 8


@dataclass(frozen=True, slots=True)
class _Context:
    """How things stood at a decision on `pods`. A real HPA's status comes after its move, when they have changed."""

    hpa: Hpa
    load_calls_for: int
    changed_loads: set[str]  # that were different before this step
    start: float
    ready_rose_at: float
    is_held_back: bool
    is_replacing: bool
    startup: str

    @classmethod
    def of(cls, state: PlatformState, reading: ReadingCheck, pods: int, now: float) -> "_Context":
        hpa = reading.hpa
        return cls(
            hpa=hpa,
            load_calls_for=reading.demand.proposal(pods),
            changed_loads={load for load in hpa.loads if state.shares.former(load, now, before=reading.start)},
            start=reading.start,
            ready_rose_at=state.ready_rose_at,
            is_held_back=reading.is_held_back,
            is_replacing=state.replacing,
            startup=describe_levels(reading.starting) if reading.starting else "",
        )

    @property
    def startup_remark(self) -> str:
        """Mention the start-up, where it is not known whether the samples took it in."""
        return f"Pods had just started, and each uses {self.startup} to start"

    def excess(self, decided: HpaDecided) -> int:
        """Give by how many replicas the HPA's reading calls for more than the load does."""
        if decided.problem or not decided.resource:
            return 0
        if decided.target_type == "Value" and decided.pods < decided.current:  # the load's call is for all pods ready
            return 0
        return self.hpa.clamp(decided.proposal) - self.hpa.clamp(self.load_calls_for)

    def old_samples(self, decided: HpaDecided) -> str:
        """Say from when the HPA's samples are, if the pods' shares have changed since then."""
        sampled_from = decided.sampled_from
        if sampled_from is None:
            return ""
        if self.excess(decided) > 0 and max(sampled_from, self.start) < self.ready_rose_at:
            return "on samples from before the newest pod took its share"
        if sampled_from < self.start and decided.resource in self.changed_loads:
            return "on samples from before this step"
        return ""


def explain_count(
    state: PlatformState, reading: ReadingCheck | None, expected: Expectation, path: Sequence[int], now: float
) -> str:
    """Say why the count is not where it should be."""
    count = state.desired
    goal = expected.final_replicas
    trouble = _trouble(state)
    if reading and reading.flaps and isinstance(reading.hpa, KedaHpa):
        return keda.describe_flapping(reading.hpa)
    is_right = expected.accepts(count)
    if state.ready < count and (trouble or (is_right and not state.replacing)) and not expected.out_of_bounds(count):
        return f"{'the HPA wanted' if reading else 'it was scaled to'} {count}, but {_unready_pods(state, now)}"
    if state.replacing and is_right:
        held = f" ({trouble.reason}: {trouble.message.rpartition('forbidden: ')[2]})" if trouble else ""
        return f"new pods did not take the old ones' place in time{held}"
    if not reading:
        nobody = expected.concerns_count and not state.autoscaler() and len(path) == 1
        return "no HPA scales this target, and nothing else changed its count" if nobody else ""
    if not expected.concerns_count and not expected.settled and expected.backlog is None:
        return ""
    if elsewhere := _container_read_instead(reading):
        return f"it stays at {count} because the HPA reads only container {elsewhere}, which has none of the load"
    hpa = reading.hpa
    queue = state.queue
    if queue and expected.backlog is not None and not expected.has_goal_for_pods and is_right:
        if queue.workers < state.ready or (queue.backlog <= expected.backlog and queue.keeps_up):
            return ""  # more pods would not help
        if count == hpa.spec.max_replicas:
            return f"{count} is the most that the autoscaler may have"
    why = keda.what_holds(hpa, state, reading.demand.totals, goal) if isinstance(hpa, KedaHpa) else ""
    if why:
        return f"it stays at {count} because {why}"
    decided = state.decided
    if not decided or decided.replicas != count:
        return ""
    context = _Context.of(state, reading, decided.current, decided.t)
    at_load = _decision_at_load(state, reading) if context.excess(decided) else None
    if at_load and at_load.replicas == count == decided.current:  # a passing reading is then beside the point
        sentences = [f"it stays at {count}, which suits this load: {describe_decision(at_load)}"]
        sentences += _common_causes(hpa, at_load)
    else:
        sentences = _sentences(decided, context)
    if state.established < count and decided.current == count and not expected.out_of_bounds(count):
        sentences.append(f"Meanwhile {_unready_pods(state, now)}")
    return ". ".join(sentences)


def _unready_pods(state: PlatformState, now: float) -> str:
    if trouble := _trouble(state):
        fate = "was refused" if trouble.reason == "FailedCreate" else f"cannot start ({trouble.reason})"
        return f"pod {state.ready + 1} {fate}: {trouble.message.rpartition('forbidden: ')[2]}"
    if state.established == state.desired:
        return f"{counted(state.desired - state.ready, 'pod')} stopped being ready"
    never = f"{counted(state.desired - state.established, 'pod')} never became ready"
    if state.scaled_up_at > max(state.retired.values(), default=0):
        return f"{never}, {format_elapsed(now - state.scaled_up_at)} after the last scale-up"
    return never


def _container_read_instead(reading: ReadingCheck) -> str:
    metrics = reading.hpa.spec.metrics
    if any(not metric.container or reading.hpa.reads(metric, reading.container) for metric in metrics):
        return ""
    return " and ".join(sorted({metric.container or "" for metric in metrics}))


class ExplainedMove:
    """Notes how things stand as the count moves, to describe the move once its decision is in."""

    def __init__(self, move: Move, state: PlatformState, reading: ReadingCheck) -> None:
        hpa = reading.hpa
        self._move = move
        self._context = _Context.of(state, reading, move.before, move.t)
        self._flaps = reading.demand.causes_flapping and hpa.idle_count in (move.before, move.after)
        self._fallen_back = keda.fallen_back(hpa, state, reading.demand.totals) if isinstance(hpa, KedaHpa) else set()

    @property
    def has_decision(self) -> bool:
        return bool(self._move.decided)

    def describe(self) -> str:
        hpa = self._context.hpa
        if self._flaps and isinstance(hpa, KedaHpa):
            return keda.describe_flapping(hpa)
        return _describe_move(self._move, self._context, self._fallen_back)


def _describe_move(move: Move, context: _Context, fallen_back: set[str]) -> str:
    decided = move.decided
    if isinstance(decided, HpaDecided):
        sentences = _sentences(decided, context)
        if decided.resource in fallen_back:
            sentences[1:] = ["KEDA cannot read that trigger, and falls back to this value"]
        return ". ".join(sentences)
    why = keda.why_it_moved(context.hpa, move) if isinstance(context.hpa, KedaHpa) else ""
    if why:
        return why
    said = "; ".join(filter(None, [move.said, move.limit]))
    why = f'the HPA says "{said}"' if said else "the HPA has not said why"
    read = f", having read {move.read}" if move.read else ""
    sentences = [f"it went to {move.after}, and {why}{read}"]
    if context.startup and move.after > move.before:
        sentences.append(context.startup_remark)
    return ". ".join([*sentences, f"This load calls for {context.load_calls_for}"])


def _sentences(decided: HpaDecided, context: _Context) -> list[str]:
    """Tell the decision, and then what made it differ from the load's."""
    count = decided.replicas
    excess = context.excess(decided)
    has_moved = count != decided.current
    outcome = f"it went to {count}" if has_moved else f"it stays at {count}"
    is_runaway = excess > 0 and count > decided.current
    why = describe_decision(decided)
    sentences = [f"{outcome} because {why}"]
    surge = decided.pods + decided.unsampled - decided.current
    old_samples = context.old_samples(decided)
    if excess > 0 and decided.starting and context.startup:
        outcome = f"it ran away to {count}" if is_runaway else outcome
        sentences = [f"{outcome} while {counted(decided.starting, 'new pod')} used {context.startup} to start: {why}"]
    elif excess > 0 and surge > 0 and context.is_replacing:
        sentences.append(f"That takes in {counted(surge, 'surge pod')} of the rollout")
    elif excess < 0 and context.is_held_back:
        sentences[0] += ", and the pods' limit hides part of the load"
    elif excess and old_samples:
        outcome = f"it overshot to {count}" if is_runaway else outcome
        sentences = [f"{outcome} {old_samples}: {why}"]
    elif excess > 0 and context.startup and decided.sampled_from is None:
        sentences.append(context.startup_remark)
    if excess or decided.quoted:
        sentences.append(f"This load calls for {context.load_calls_for}")
    return sentences + _common_causes(context.hpa, decided)


def _common_causes(hpa: Hpa, decided: HpaDecided) -> list[str]:
    """Name what users often overlook, where the decision's metric shows it."""
    causes = keda.what_adds_to_it(hpa, decided) if isinstance(hpa, KedaHpa) else []
    # The event does not tell two metrics apart that differ only in their container.
    metrics = [each for each in hpa.spec.metrics if each.load == decided.resource]
    if len(metrics) != 1 or decided.problem:
        return causes
    if decided.target_type == "Value" and decided.current and decided.tolerance is None and not hpa.is_mean(metrics[0]):
        causes.append("A `Value` target is multiplied by the pods at each sync: for a total, use `AverageValue`")
    if idle := _idle_usage(hpa, metrics[0], decided):
        causes.append(idle)
    return causes


def _idle_usage(hpa: Hpa, metric: Metric, decided: HpaDecided) -> str:
    baseline = hpa.baseline(metric)
    pods = decided.current
    if not (baseline and pods) or decided.proposal < pods:
        return ""
    alone = f"Idle {label(metric.load)} alone, {format_amount(metric.load, baseline)} a pod,"
    target = f"the target of {format_amount(metric.load, hpa.target_per_pod(metric))}"
    calls_for = hpa.proposal(metric, baseline * pods, pods)
    if calls_for > pods:
        most = hpa.spec.max_replicas
        return f"{alone} is above {target}, so the HPA calls for more pods all the way to maxReplicas of {most}"
    if calls_for == pods == decided.proposal > hpa.spec.min_replicas:
        return f"{alone} is so near {target} that it keeps {pods} pods with no load at all"
    return ""


def explain_load(state: PlatformState, reading: ReadingCheck, resting: int, *, as_read: bool) -> str:
    """Say why the load takes the present count to `resting`. With `as_read`, go by the HPA's reading of it."""
    hpa = reading.hpa
    why = keda.where_it_rests(hpa, state, reading.demand.totals, resting) if isinstance(hpa, KedaHpa) else ""
    if why:
        return why
    decided = state.decided if as_read else _decision_at_load(state, reading)
    if not (decided and decided.resource) or decided.problem:
        return f"it comes to rest at {resting}"
    why = f"{'as the HPA reads it' if as_read else 'at this load'}, {describe_decision(decided)}"
    call = hpa.clamp(decided.proposal)
    if (resting - call) * (call - decided.current) > 0:
        why += f", and from there it goes to {resting}"
    return ". ".join([why, *_common_causes(hpa, decided)])


def _decision_at_load(state: PlatformState, reading: ReadingCheck) -> HpaDecided | None:
    """Decide for the load as asked. A metric that the step does not drive counts as it was read."""
    hpa = reading.hpa
    pods = max(state.desired, 1)
    totals = []
    for metric in hpa.spec.metrics:
        total = reading.demand.due(metric, pods)
        read = state.reading(metric)
        if read and total is None:
            total = (read.total or 0) + hpa.baseline(metric) * (pods - read.pods)
        totals.append(total)
    decision = steady_decision(hpa, totals, pods)
    return decided_event(0.0, hpa, decision) if decision else None


def explain_move_against_the_load(state: PlatformState, reading: ReadingCheck) -> str:
    """Say why the count went a way that this step's load never called for."""
    moved = f"the count went to {state.desired}"
    wanted = f"this load calls for {reading.demand.calls_for}"
    move = state.moves.latest
    decided = move.decided if move else None
    if isinstance(decided, HpaDecided) and decided.sampled_from is not None and decided.sampled_from < reading.start:
        return f"{moved} on samples from before this step, and {wanted}: let the step before it last longer"
    why = f" ({move.why})" if move and move.why else ""
    return f"{moved}{why}, but {wanted}: let the HPA come to rest before this step"


def details(state: PlatformState, since: float) -> list[str]:
    """List what the HPA read, and whatever is amiss. Of events that repeat, list only the newest."""
    notes: dict[str, PlatformNoted] = {}
    for note in state.notes.values():
        starting = state.ready < state.desired and note.t >= since and note.reason in ("Pulling", "Unhealthy")
        if note.warning or starting or note.subject in ("keda", "vpa"):
            notes[note.reason] = note
    at_zero = not state.desired and isinstance(state.autoscaler(), KedaHpa)
    lines = [
        f"{'KEDA' if at_zero or read.activation is not None else 'the HPA'} read {read.text}"
        for read in state.readings.values()
    ]
    quoted = [f"{note.subject}: {note.reason}: {note.message}" for note in notes.values()]
    return lines + quoted[-_NOTES_QUOTED:]


def _trouble(state: PlatformState) -> PlatformNoted | None:
    notes = reversed(state.notes.values())
    return next((note for note in notes if note.warning and not note.subject.startswith(AUTOSCALERS)), None)
