"""All that `scan` makes of one history: findings first, then evidence, and only then advice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._autoscaling.findings import check_reach
from .._core.finding import Finding
from .._core.load import CPU, MEMORY
from .._core.scan import Counts, Proposal, ScannedWorkload
from .._core.units import format_duration, format_share
from .._errors import ConfigError, as_own_error
from .._scenario.scenario import Scenario
from .._tuning import settings as names
from .._tuning.advice import Adviser
from .._tuning.advice_report import times_kept
from .._tuning.evaluation import evaluate
from .._tuning.problem import Problem
from .._tuning.variations import Conditions
from .findings import check_history, check_setup, lacks_requests
from .fit import fit_model
from .history import History
from .measures import Measures, measure
from .notes import describe_origin_of_behavior, measured_figures, notes_on
from .replay import Replay
from .scenario_files import scenario_files

_LEAST_TO_FIT = 1200
_LEAST_TO_ADVISE = 2 * 3600
_OVERLOADED = 0.01  # of the time
_NAMES = "cluster", "namespace", "kind", "name", "hpa"
_NOT_REPLAYABLE = ("backlog", "throttled")


class Assessment(NamedTuple):
    """`files` has the text of each file of the workload's scenario, by the end of its name."""

    workload: ScannedWorkload
    files: dict[str, str]


def assess(history: History, stem: str = "") -> Assessment:
    """Assess one workload, and never raise. With a `stem` for their names, also give the files of its scenario."""
    try:
        return _assess(history, stem)
    except Exception as error:
        trouble = " ".join(str(as_own_error(error)).split())
        return _assess(History(**{key: getattr(history, key) for key in _NAMES}, trouble=trouble), stem)


def _assess(history: History, stem: str) -> Assessment:
    samples = sum(map(bool, history.stretch.desired))
    has_pods = history.today and history.setup.containers and history.main in history.today.containers
    measures = measure(history) if samples and has_pods else None
    workload = ScannedWorkload(
        cluster=history.cluster,
        namespace=history.namespace,
        name=history.name,
        kind=history.kind,
        findings=[*check_setup(history), *check_history(history, measures)],
        advice="its load cannot be replayed",
    )
    if not measures:
        return Assessment(workload, {})
    workload = replace(
        workload,
        start=history.start,
        end=history.start + history.seconds,
        recorded=_changes(history, history.desired),
        measured=measured_figures(history, measures),
        notes=[*notes_on(history, measures)],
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
    """Say whether each load has enough samples to set the model against."""
    targets = history.setup.targets
    loads = [history.total(each.name) if each.is_resource else history.totals.get(each.name, []) for each in targets]
    if history.cpu:
        loads.append(history.total(CPU))
    counts = [
        sum(bool(count) and each is not None for count, each in zip(history.desired, load, strict=False))
        for load in loads
    ]
    return bool(targets) and min(counts) >= 5


def _replayed(history: History, measures: Measures, workload: ScannedWorkload, stem: str) -> Assessment:
    assert history.today
    replay = Replay(history, measures)
    fitted = fit_model(history.stretch, measures)
    scenario = replay.scenario(history.today, fitted.behavior)
    today = evaluate(scenario, scenario.resolved().steps, Conditions()).scores
    findings = [
        *workload.findings,
        *check_reach(scenario.autoscaler, scenario.pod, scenario.autoscalers),
    ]
    blocker = next((each.message for each in findings if each.code in _NOT_REPLAYABLE), "")
    fit = replace(fitted.fit, is_trusted=fitted.fit.is_trusted and not blocker)
    if fitted.reason and not blocker:
        findings.append(Finding("misfit", f"the model does not fit its history: {fitted.reason}"))
    overloaded = (today.overloaded_seconds or 0) / history.seconds
    if fit.is_trusted and overloaded >= _OVERLOADED:
        why = f"for {format_share(overloaded)} of the time, its pods needed more than they request"
        findings.append(Finding("overloaded", f"{why}: give its scenario a `budget`, and run `tune`", overloaded))
    if blocker:
        advice = "its demand is not known"
    elif not fit.is_trusted:
        advice = "the model does not fit"
    else:
        advice = _why_not_tuned(history)
    proposal = None
    if not advice:
        try:
            proposal = _propose(history, replay, scenario)
        except ConfigError as error:
            advice = str(error)
    if not (advice or proposal):
        advice = "nothing that was found is clearly cheaper and serves as well"
        if history.memory:
            advice += ". Its memory target was left alone: to search that too, run `tune` on its scenario"
    workload = replace(
        workload,
        findings=findings,
        notes=[describe_origin_of_behavior(history, fitted), *workload.notes],
        fitted_until=history.start + history.stretch.seconds,
        predicted=_changes(history, fitted.counts),
        fit=fit,
        today=today,
        proposal=proposal,
        advice=advice,
    )
    return Assessment(workload, scenario_files(replay, history.today, fitted.behavior, workload, stem) if stem else {})


def _why_not_tuned(history: History) -> str:
    assert history.today
    others = [each.name for each in (*history.setup.targets, *history.today.targets) if not each.is_resource]
    if others:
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
    """Search for a saving. Leave alone a guessed `behavior`, a memory target and a StatefulSet's minimum."""
    held = [names.UP_WINDOW, names.UP_POLICIES, names.DOWN_POLICIES] if history.behavior_source else [*names.BEHAVIOR]
    if history.kind == "StatefulSet":
        held.append(names.MINIMUM)
    if history.memory:
        held.append(f"{names.TARGET}.{MEMORY}")
    problem = replace(Problem.of(scenario, held), is_quick=True)
    if any(step.throttled for step in problem.scenario.steps):
        raise ConfigError("its CPU may have been held back by the limit, so its demand is not known")
    adviser = Adviser(problem)
    values = adviser.advise().values or {}
    changes = problem.changes(values)
    if not changes:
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


def _changes(history: History, counts: Sequence[float | None]) -> Counts:
    return [
        (history.start + index * history.step, None if count is None else round(count))
        for index, count in enumerate(counts)
        if index == 0 or count != counts[index - 1]
    ]


def _dated(counts: Sequence[tuple[float, int]], replay: Replay) -> Counts:
    return [(round(replay.origin + time), count) for time, count in counts]
