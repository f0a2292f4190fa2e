"""All that `scan` makes of one history: findings first, then evidence, and only then advice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._autoscaling.findings import check_reach
from .._core.load import CPU, MEMORY
from .._core.scan import Counts, Proposal, Remark, ScannedWorkload, format_moment
from .._core.units import format_amount, format_duration, format_elapsed, format_share
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .._tuning import settings as names
from .._tuning.account import times_kept
from .._tuning.advice import Adviser
from .._tuning.evaluation import evaluate
from .._tuning.problem import Problem
from .._tuning.variations import Conditions
from .findings import check_history, check_setup, lacks_requests
from .fit import Fitted, fit_model, resolved
from .history import History
from .measures import UNKNOWN_START, Measures, measure
from .replay import LONG_GAP, Replay
from .scenario_files import scenario_files

_LEAST_TO_FIT = 1200
_LEAST_TO_ADVISE = 2 * 3600
_OVERLOADED = 0.01  # of the time
_NOT_REPLAYABLE = ("backlog", "throttled")


class Assessment(NamedTuple):
    """`files` are those of its scenario, by the ends of their names."""

    workload: ScannedWorkload
    files: dict[str, str]


def assess(history: History, stem: str = "") -> Assessment:
    """With the `stem` of their names, it also gives the files of a scenario."""
    samples = sum(map(bool, history.stretch.desired))
    measures = (
        measure(history)
        if samples and history.today and history.setup.containers and history.main in history.today.containers
        else None
    )
    found = [*check_history(history, measures)]
    workload = ScannedWorkload(
        cluster=history.cluster,
        namespace=history.namespace,
        name=history.name,
        kind=history.kind,
        findings=[*check_setup(history), *(each.remark for each in found)],
        harm=max((each.harm for each in found), default=0.0),
        advice="its load cannot be replayed",
    )
    if not measures:
        return Assessment(workload, {})
    workload = replace(
        workload,
        start=history.start,
        end=history.start + history.seconds,
        recorded=_recorded(history),
        measured=_measured(history, measures),
        notes=[*_notes(history, measures)],
    )
    if samples * history.step < _LEAST_TO_FIT:
        short = f"it has only {format_duration(samples * history.step)} of history under one set of settings"
        return Assessment(replace(workload, advice=short), {})
    if workload.cannot_work or lacks_requests(history) or not _has_its_loads(history.stretch):
        return Assessment(workload, {})
    try:
        return _replayed(history, measures, workload, stem)
    except ConfigError as error:
        return Assessment(replace(workload, advice=f"its load cannot be replayed: {error}"), {})


def _has_its_loads(history: History) -> bool:
    """Enough of them to set the model against both parts of the time."""
    targets = history.setup.targets
    loads = [history.total(each.name) if each.is_resource else history.totals.get(each.name, []) for each in targets]
    loads += [history.total(CPU)] if history.cpu else []
    counts = [
        sum(bool(count) and each is not None for count, each in zip(history.desired, load, strict=False))
        for load in loads
    ]
    return bool(targets) and min(counts) >= 5


def _replayed(history: History, measures: Measures, workload: ScannedWorkload, stem: str) -> Assessment:
    assert history.today
    replay = Replay(history, measures)
    fitted = fit_model(history.stretch, Replay(history.stretch, measures) if history.past else replay)
    scenario = replay.scenario(history.today, fitted.behavior)
    today = evaluate(scenario, resolved(scenario).steps, Conditions()).scores
    findings = [
        *workload.findings,
        *(Remark(*each) for each in check_reach(scenario.autoscaler, scenario.pod, scenario.autoscalers)),
    ]
    blocker = next((each.message for each in findings if each.code in _NOT_REPLAYABLE), "")
    fit, harm = replace(fitted.fit, is_trusted=fitted.fit.is_trusted and not blocker), workload.harm
    if fitted.reason and not blocker:
        findings.append(Remark("misfit", f"the model does not fit its history: {fitted.reason}"))
    overloaded = (today.overloaded_seconds or 0) / history.seconds
    if fit.is_trusted and overloaded >= _OVERLOADED:
        why = f"for {format_share(overloaded)} of the time, its pods needed more than they request"
        findings.append(Remark("overloaded", f"{why}: give its scenario a `budget`, and run `tune`"))
        harm = max(harm, overloaded)
    advice = (
        "its demand is not known" if blocker else "the model does not fit" if fitted.reason else _why_not_tuned(history)
    )
    proposal = None
    if not advice:
        try:
            proposal = _propose(history, replay, scenario)
        except ConfigError as error:
            advice = str(error)
    if not (advice or proposal):
        advice = "nothing that was found is clearly cheaper and serves as well"
    workload = replace(
        workload,
        findings=findings,
        notes=[_describe_behavior(history, fitted), *workload.notes],
        fitted_until=history.start + history.stretch.seconds,
        predicted=_dated(fitted.run.counts, replay),
        fit=fit,
        today=today,
        proposal=proposal,
        advice=advice,
        harm=harm,
    )
    return Assessment(workload, scenario_files(replay, history.today, fitted.behavior, workload, stem) if stem else {})


def _why_not_tuned(history: History) -> str:
    assert history.today
    if others := [each.name for each in (*history.setup.targets, *history.today.targets) if not each.is_resource]:
        fix = "give its scenario a `workload.capacity`, and run `tune`"
        return f"nothing says how much {others[0]} a pod can serve: {fix}"
    if not any(each.name == CPU for each in history.today.targets):
        return "it scales by memory alone, and a history does not tell how fewer pods would hold that"
    if {each.name for each in history.today.targets} != {each.name for each in history.setup.targets}:
        return "it scales by other metrics than it did in its history"
    if history.seconds < _LEAST_TO_ADVISE:
        return f"it has under {format_duration(_LEAST_TO_ADVISE)} of history"
    return ""


def _propose(history: History, replay: Replay, scenario: Scenario) -> Proposal | None:
    """A `behavior` that is only a guess is left alone. So are a memory target and a StatefulSet's minimum."""
    held = [names.UP_WINDOW, names.UP_POLICIES, names.DOWN_POLICIES] if history.behavior_source else [*names.BEHAVIOR]
    held += [names.MINIMUM] * (history.kind == "StatefulSet")
    held += [f"{names.TARGET}.{MEMORY}"] * bool(history.memory)
    problem = replace(Problem.of(scenario, held), is_quick=True)
    if any(step.throttled for step in problem.scenario.steps):
        raise ConfigError("its CPU may have been held back by the limit, so its demand is not known")
    adviser = Adviser(problem)
    values = adviser.advise().values or {}
    if not (changes := problem.changes(values)):
        return None
    settings = {each.setting.name: each.setting for each in problem.choices}
    run = evaluate(problem.candidate(changes)[0], problem.scenario.steps, Conditions(), keeps_counts=True)
    checks = adviser.final.checks
    return Proposal(
        {name: settings[name].show(value) for name, value in values.items() if name not in held},
        {
            name: (settings[name].show(settings[name].value), settings[name].show(value))
            for name, value in changes.items()
        },
        run.scores,
        _dated(run.counts, replay),
        f"{times_kept(adviser.final, changes, checks)} of {len(checks)}",
    )


def _recorded(history: History) -> Counts:
    changes = [index for index, count in enumerate(history.desired) if not index or count != history.desired[index - 1]]
    counts = ((index, history.desired[index]) for index in changes)
    return [(history.start + index * history.step, None if count is None else round(count)) for index, count in counts]


def _dated(counts: Sequence[tuple[float, int]], replay: Replay) -> Counts:
    return [(round(replay.origin + time), count) for time, count in counts]


def _measured(history: History, measures: Measures) -> dict[str, Any]:
    samples = len(history.desired)
    return {
        "ready_after_seconds": measures.ready_after,
        "node_wait_seconds": measures.node_wait,
        "startup_cpu": measures.startup_cpu,
        "startup_seconds": measures.startup_seconds,
        "noise": round(measures.noise, 4),
        "idle_cpu": measures.idle_cpu,
        "idle_memory": measures.idle_memory,
        "throttled_seconds": history.throttled_seconds,
        "mean_cpu": {name: round(sum(filter(None, each)) / samples, 1) for name, each in history.cpu.items()},
    }


def _describe_behavior(history: History, fitted: Fitted) -> str:
    if history.behavior_source:
        return f"its `behavior` is from {history.behavior_source}"
    window = (fitted.behavior or {}).get("scaleDown", {}).get("stabilizationWindowSeconds")
    found = "the default" if window is None else f"a window of {format_duration(window)} for scaling down"
    return f"its `behavior` is not exported, so it was fitted, as {found}"


def _notes(history: History, measures: Measures) -> Iterator[str]:
    stretch = f"{format_duration(history.seconds)} from {format_moment(history.start)}"
    yield f"the history is the {stretch}" + ", and so lacks a part of the day" * (history.seconds < 86_000)
    if history.past:
        yield f"its settings changed after {format_duration(history.stretch.seconds)}, and the fit ends there"
    if (gaps := history.total(CPU).count(None) * history.step) >= LONG_GAP:
        yield f"its CPU is missing for {format_duration(gaps)}, and is there taken from the count if that is known"
    if history.window > 60:
        yield f"CPU is a mean over {format_duration(history.window)}, which hides shorter spikes"
    if measures.noise:
        yield f"the HPA's readings vary by {measures.noise:.0%} more than the series, so the replay has noise too"
    if measures.ready_after is None:
        yield f"no series says how long a pod takes to start, so {format_duration(UNKNOWN_START)} is assumed"
    else:
        yield f"a pod is ready after {format_elapsed(measures.ready_after)}"
    if measures.startup_cpu:
        yield f"it uses {measures.startup_cpu}m more for its first {format_duration(measures.startup_seconds)}"
    if measures.idle_cpu:
        yield f"an idle pod uses {format_amount(CPU, measures.idle_cpu)}"
    if sidecars := sorted(history.setup.containers.keys() - {history.main}):
        yield f"container {history.main} does the work, beside {', '.join(sidecars)}"
    if history.hpa.startswith("keda-hpa-"):
        yield "its HPA is KEDA's, so any change belongs in the ScaledObject"
