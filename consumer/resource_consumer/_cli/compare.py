"""The `compare` command: one scenario under several sets of manifests, or beside records."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from .._core.scores import Scores
from .._errors import ConfigError
from .._run.folded_run import FoldedRun
from .._scenario.checks import refuse
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._scenario.shapes import ForReplicas, Line
from .._simulation.checks import check_predictable
from .._simulation.compiling import prepare_engine
from .._simulation.repeats import most_runs, syncs_in
from .._tuning.backlogs import check_no_backlog_is_replayed
from .._tuning.candidates import Candidate, compare
from .._tuning.evaluation import Conditions, evaluate, saturating
from .._views.outputs import check_writable
from .._views.record import is_record
from .._views.result import json_fields
from .closing import say_aside
from .side_by_side import show

_MOST_CANDIDATES = 12
_FEWEST_SEEDS = 5  # that tell a difference from noise


def compare_all(
    arguments: Sequence[str], shared: Sequence[str], workload: str | None, report: str | None
) -> dict[str, object]:
    """The first argument is the scenario, unless all are records. Gives what `--json` prints."""
    written, given = (None, [*arguments]) if is_record(Path(arguments[0])) else (arguments[0], [*arguments[1:]])
    if not 2 <= len(given) <= _MOST_CANDIDATES:
        raise ConfigError(f"give a scenario, and then 2 to {_MOST_CANDIDATES} sets of manifests or records")
    if given.count("-") > 1 or "-" in shared:
        raise ConfigError("standard input can be read only once, for one candidate: save it as a file")
    names, notes = [*ascii_uppercase[: len(given)]], []
    scenarios: dict[str, Scenario] = {}
    for name, path in zip(names, given, strict=True):
        notes.append(f"{name}: {path}")
        if is_record(Path(path)):
            continue
        if written is None:
            raise ConfigError(f"{path} is not a record, so it needs a scenario: give that first")
        scenario, first = read_scenario(written, [*shared, path], workload), next(iter(scenarios), None)
        if first and scenarios[first].has_given_pods and not scenario.has_given_pods:
            scenario = _on_the_pods_of(given[names.index(first)], written, shared, path, workload)
            notes[-1] += f", on the pods of {first}"
        scenarios[name] = saturating(_with_the_load_of(scenarios[first], scenario) if first else scenario)
        refuse(f"{path}: {problem}" for problem in check_predictable(scenarios[name]))
    if len(scenarios) > 1:
        refuse(problem for each in scenarios.values() for problem in check_no_backlog_is_replayed(each))
    check_writable({"report": report}, [*arguments, *(file for each in scenarios.values() for file in each.files)])

    prepare_engine(sum(syncs_in(each) * most_runs(each) for each in scenarios.values()), say_aside)
    runs = [
        FoldedRun.predicted(name, scenarios[name]) if name in scenarios else FoldedRun.recorded(name, Path(path))
        for name, path in zip(names, given, strict=True)
    ]
    results = [run.json.result() for run in runs]
    notes = [
        note + (" (predicted)" if run.summary.predicted else " (a real run)")
        for note, run in zip(notes, runs, strict=True)
    ]
    candidates = [
        Candidate(
            run.name,
            result.result,
            result.scores,
            run.span,
            run.scenario,
            _scores_by_seed(run, scenarios[run.name]) if run.name in scenarios else (),
            run.problem,
            run.load_profile,
        )
        for run, result in zip(runs, results, strict=True)
    ]
    comparison = replace(compare(candidates, notes), warnings=_warnings(runs))
    show(f"Comparison: {Path(arguments[0]).stem}", comparison, runs, report)
    listed = [json_fields(result) | {"source": path} for result, path in zip(results, given, strict=True)]
    return {"candidates": listed, "message": " ".join(comparison.conclusion)}


def _scores_by_seed(run: FoldedRun, scenario: Scenario) -> list[Scores]:
    scores = [each.scores for each in run.repeats.runs]
    resolved = replace(scenario, steps=scenario.resolve(scenario.autoscaler))
    return scores + [evaluate(resolved, Conditions(seed)).scores for seed in range(len(scores), _FEWEST_SEEDS)]


def _on_the_pods_of(first: str, written: str, shared: Sequence[str], path: str, workload: str | None) -> Scenario:
    if "-" in (first, path):
        raise ConfigError(f"{path} has no pods, and standard input cannot be read again for them: save it as a file")
    return read_scenario(written, [*shared, first, path], workload)


def _with_the_load_of(first: Scenario, other: Scenario) -> Scenario:
    """`{replicas: N}` would give each its own load."""
    lines = [shape for step in first.steps for shape in step.shapes.values() if isinstance(shape, Line)]
    is_relative = any(isinstance(end, ForReplicas) for line in lines for end in (line.start, line.end))
    return replace(other, steps=first.resolve(first.autoscaler)) if is_relative else other


def _warnings(runs: Sequence[FoldedRun]) -> list[str]:
    """One that all have is said once."""
    who: dict[str, list[str]] = {}
    for run in runs:
        for warning in [*run.summary.warnings][:10]:
            who.setdefault(warning, []).append(run.name)
    return [f"{', '.join(names)}: " * (len(names) < len(runs)) + warning for warning, names in who.items()]
