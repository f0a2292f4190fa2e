"""Why a count is what it is, in one sentence: the HPA's rules, applied to what it really read."""

import math
from collections.abc import Sequence

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.behavior import DOWN, UP, Rules
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.events import AutoscalerRead, PlatformNoted
from .._core.load import describe_levels, label
from .._core.units import counted, format_duration
from .._scenario.expectation import Expectation
from . import keda_explanation as keda
from .platform_state import AUTOSCALERS, PlatformState
from .reading_check import ReadingCheck

_NOTES_QUOTED = 8


def explain_count(
    state: PlatformState, reading: ReadingCheck | None, expected: Expectation, path: Sequence[int]
) -> str:
    """Why it is not where it should be."""
    count, goal = state.desired, expected.final_replicas
    if state.ready < count and (not goal or count in goal or _trouble(state)):
        who = "the HPA wanted" if reading else "it was scaled to"
        if not (trouble := _trouble(state)):
            return f"{who} {count}, but pod {state.ready + 1} was not ready in time"
        fate = "was refused" if trouble.reason == "FailedCreate" else f"cannot start ({trouble.reason})"
        return f"{who} {count}, but pod {state.ready + 1} {fate}: {trouble.message.rpartition('forbidden: ')[2]}"
    if state.replacing and (not goal or count in goal):
        held = (
            f"{trouble.reason}: {trouble.message.rpartition('forbidden: ')[2]}" if (trouble := _trouble(state)) else ""
        )
        return f"new pods did not take the old ones' place in time{f' ({held})' * bool(held)}"
    if not reading:
        nobody = expected.concerns_count and not state.autoscaler() and len(path) == 1
        return "no HPA scales this target, and nothing else changed its count" if nobody else ""
    if not expected.concerns_count and not expected.settled:
        return ""
    if elsewhere := _container_read_instead(reading):
        return f"it stays at {count} because the HPA reads only container {elsewhere}, which has none of the load"
    if not isinstance(hpa := reading.hpa, KedaHpa):
        return f"it stays at {count} because {_what_holds(state, reading)}"
    why = keda.what_holds(hpa, state, reading.totals, goal)
    why = why or _what_holds(state, reading) + keda.what_adds_to_it(hpa, state, reading.totals)
    return f"it stays at {count} because {why}"


def _container_read_instead(reading: ReadingCheck) -> str:
    metrics = reading.hpa.spec.metrics
    if any(not metric.container or reading.hpa.reads(metric, reading.container) for metric in metrics):
        return ""
    return " and ".join(sorted({metric.container or "" for metric in metrics}))


def _what_holds(state: PlatformState, reading: ReadingCheck) -> str:
    hpa, count = reading.hpa, state.desired
    if not count and hpa.spec.min_replicas:
        return "an HPA leaves a workload alone that was set to zero"
    unread = [label(metric.load) for metric in hpa.spec.metrics if not state.reading(metric)]
    leading = _leading(state, hpa, count)
    if not leading or (unread and leading[0] <= count):
        return f"the HPA has no sample of {unread[0]}, without which it does not scale down"
    wanted, metric, read = leading
    calls = f"{read.text} calls for {wanted}"
    if hpa.clamp(wanted) == count != wanted:
        return f"{'maxReplicas' if wanted > count else 'minReplicas'} is {count}, although {calls}"
    if wanted >= count > reading.load_calls_for and reading.starting:
        return f"each new pod uses {describe_levels(reading.starting)} to start, so that {calls}"
    if wanted == count and reading.is_held_back and reading.load_calls_for > count:
        return f"the pods' limit hides part of the load, so that the HPA reads only {read.text}"
    if wanted == count != reading.load_calls_for:
        amiss = "differs from" if reading.matched else "does not yet show"
        return f"its sample of {read.text} {amiss} this load, which calls for {reading.load_calls_for}"
    if wanted == count:
        exact = _exact_count(hpa, metric, read)
        if math.ceil(exact - 1e-9) != count:
            tolerance = hpa.tolerances()[exact > count]
            return f"{read.text} is within the HPA's tolerance of {tolerance:.0%}"
        return (
            f"{exact:.3g} rounds up ({read.text})" if exact < count - 0.005 else f"that is what {read.text} calls for"
        )
    if reading.proposal(count) == count:  # whatever keeps it from following a passing reading is beside the point
        return f"{reading.describe_load(count)} calls for {count}"
    direction, behavior = UP if wanted > count else DOWN, hpa.spec.behavior
    way, given = (
        ("Up", behavior and behavior.scale_up) if direction == UP else ("Down", behavior and behavior.scale_down)
    )
    rules, reasons = Rules.of(direction, given or None, 0), {note.reason for note in state.notes.values()}
    if rules.select == "Disabled":
        return f"its scale{way} policy is Disabled, although {calls}"
    if reasons & {"ScaleUpStabilized", "ScaleDownStabilized"}:
        length = f" of {format_duration(rules.window)}" if rules.window else ""
        return f"its window{length} for scaling {way.lower()} has not passed, although {calls}"
    if f"Scale{way}Limit" in reasons:
        allowed = " or ".join(
            f"{f'{p.value}%' if p.type == 'Percent' else counted(p.value, 'pod')} in {p.period}s"
            for p in rules.policies
        )
        return (
            f"its scale{way} policy allows {allowed if behavior else 'only a doubling at each sync'}, although {calls}"
        )
    return f"pods with no usable sample count against a move, although {calls}"


def explain_move(state: PlatformState, reading: ReadingCheck, path: Sequence[int], now: float) -> str:
    """Why it went where it should not. A real HPA reports its reading just after it has acted on it."""
    before, count = path[-2:]
    if isinstance(hpa := reading.hpa, KedaHpa) and (
        why := keda.why_it_moved(hpa, state, reading.totals, before, count)
    ):
        return why
    wanted = reading.hpa.clamp(reading.proposal(before))
    if count > max(wanted, before) and reading.starting:
        startup = describe_levels(reading.starting)
        return f"it ran away to {count} while each new pod used {startup} to start, where this load calls for {wanted}"
    if count > max(wanted, before):
        return f"{_overshoot(state, reading, path, now)}, where this load calls for {wanted}"
    if count < min(wanted, before):
        is_stale = any(call <= count for call in reading.earlier_load_calls_for(before, now, before=reading.start))
        source = "samples from before this step" if is_stale else "a reading below this load"
        return f"it fell to {count} on {source}, where this load calls for {wanted}"
    short = ", which was more than one move allowed" if count != wanted else ""
    return f"it went to {count} because {reading.describe_load(before)} calls for {wanted}{short}"


def explain_move_against_the_load(reading: ReadingCheck, path: Sequence[int], now: float) -> str:
    """Why it went a way that this step's load never called for."""
    first, count = path[0], path[-1]
    moved = f"the count went to {count}"
    wanted = f"this load calls for {reading.load_calls_for}"
    calls = reading.earlier_load_calls_for(first, now, before=reading.start)
    if any((call - first) * (count - first) > 0 for call in calls):
        return f"{moved} on samples from before this step, and {wanted}: let the step before it last longer"
    return f"{moved}, which is unexplained, since {wanted}: let the HPA come to rest before this step"


def _overshoot(state: PlatformState, reading: ReadingCheck, path: Sequence[int], now: float) -> str:
    """Blame old samples only where the load that they were of calls for this count."""
    before, count = path[-2:]
    if any(call >= count for call in reading.earlier_load_calls_for(before, now, before=reading.start)):
        return f"it overshot to {count} on samples from before this step"
    if any(call >= count for call in reading.earlier_load_calls_for(before, now, before=now)):
        has_scaled_up = len(path) > 2 and before > path[-3]
        return f"it overshot to {count} on samples from {'before the last scale-up' if has_scaled_up else 'earlier on'}"
    if state.replacing:
        return f"it went to {count} while the pods were being replaced"
    return f"it went to {count} on a reading above this load"


def details(state: PlatformState, since: float) -> list[str]:
    """What the HPA read, and whatever is amiss. Of events that repeat, only the newest."""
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
    return lines + [f"{note.subject}: {note.reason}: {note.message}" for note in notes.values()][-_NOTES_QUOTED:]


def _trouble(state: PlatformState) -> PlatformNoted | None:
    notes = reversed(state.notes.values())
    return next((note for note in notes if note.warning and not note.subject.startswith(AUTOSCALERS)), None)


def _leading(state: PlatformState, hpa: Hpa, count: int) -> tuple[int, Metric, AutoscalerRead] | None:
    """The metric that calls for the most replicas."""
    found = [(metric, read) for metric in hpa.spec.metrics if (read := state.reading(metric))]
    calls = [(hpa.proposal(metric, read.total or 0, count), metric, read) for metric, read in found]
    return max(calls, key=lambda each: each[0], default=None)


def _exact_count(hpa: Hpa, metric: Metric, read: AutoscalerRead) -> float:
    pods = read.pods if metric.source.target.type == "Value" else 1
    return (read.total or 0) * pods / (hpa.target_per_pod(metric) or 1)
