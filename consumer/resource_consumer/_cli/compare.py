"""The `compare` command: one scenario under several sets of manifests, or beside records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from .._core.events import Result
from .._errors import ConfigError, DeliveryError, ExpectationError
from .._run.folded_run import FoldedRun
from .._scenario.scenario import Scenario
from .._simulation.compiling import prepare_engine
from .._simulation.repeats import most_runs, syncs_in
from .._tuning.candidates import Candidate
from .._tuning.comparing import compare
from .._tuning.evaluation import evaluate
from .._tuning.variations import Conditions
from .._views.outputs import Outputs, check_writable
from .._views.record import is_record
from .._views.result import json_fields
from .candidate_scenarios import read_candidates
from .closing import say_aside
from .side_by_side import show

_MOST_CANDIDATES = 12
_FEWEST_SEEDS = 5  # that tell a difference from noise
_BEFORE_AND_AFTER = {"before": "the base", "after": "the change"}
_EXIT_STATUS = {
    Result.PASSED: 0,
    Result.FAILED: ExpectationError.exit_status,
    Result.INCONCLUSIVE: DeliveryError.exit_status,
}


@dataclass(frozen=True)
class Comparing:
    shared: Sequence[str] = ()
    values: Sequence[str] = ()
    workload: str | None = None
    outputs: Outputs = field(default_factory=Outputs)
    is_gate: bool = False

    def run(self, arguments: Sequence[str]) -> dict[str, Any]:
        """The first argument is the scenario, unless all are records. Give what `--json` prints."""
        written, given = (None, arguments) if is_record(Path(arguments[0])) else (arguments[0], arguments[1:])
        if not 2 <= len(given) <= _MOST_CANDIDATES:
            raise ConfigError(f"give a scenario, and then 2 to {_MOST_CANDIDATES} sets of manifests or records")
        names = [*_BEFORE_AND_AFTER] if self.is_gate and len(given) == 2 else ascii_uppercase
        paths = dict(zip(names, given, strict=False))
        scenarios, remarks = read_candidates(written, paths, self.shared, self.values, self.workload)
        inputs: list[str | Path] = [*arguments, *(file for each in scenarios.values() for file in each.files)]
        check_writable({"report": self.outputs.report, "summary": self.outputs.markdown}, inputs)

        prepare_engine(sum(syncs_in(each) * most_runs(each) for each in scenarios.values()), say_aside)
        runs = [
            FoldedRun.predicted(name, scenarios[name]) if name in scenarios else FoldedRun.recorded(name, Path(path))
            for name, path in paths.items()
        ]
        notes = [
            f"{run.name}: {path}{remarks.get(run.name, '')} ({'predicted' if run.summary.predicted else 'a real run'})"
            for run, path in zip(runs, given, strict=True)
        ]
        candidates = [_candidate(run, scenarios.get(run.name)) for run in runs]
        comparison = compare(candidates, notes, is_gate=self.is_gate)
        comparison = replace(comparison, warnings=_warnings(runs))
        show(f"Comparison: {Path(arguments[0]).stem}", comparison, runs, self.outputs)
        listed = [json_fields(run.json.result()) | {"source": path} for run, path in zip(runs, given, strict=True)]
        gate = {"result": comparison.gate, "exit_status": _EXIT_STATUS[comparison.gate]} if comparison.gate else {}
        return gate | {"candidates": listed, "message": " ".join(comparison.conclusion)}


def _candidate(run: FoldedRun, predicted: Scenario | None) -> Candidate:
    result = run.json.result()
    over_budget = result.message.splitlines()[0] if result.result is Result.FAILED and not run.failed_step else ""
    by_seed = []
    fails = [bool(run.failed_step)]
    breaks = [bool(over_budget)]
    if predicted:
        by_seed = [each.scores for each in run.repeats.runs]
        steps = predicted.resolve(predicted.autoscaler)
        by_seed += [evaluate(predicted, steps, Conditions(seed)).scores for seed in range(len(by_seed), _FEWEST_SEEDS)]
        fails = [any(step.result is Result.FAILED for step in each.steps) for each in run.repeats.runs]
        breaks = [each.budget is Result.FAILED for each in run.repeats.runs]
    return Candidate(
        name=run.name,
        noun=_BEFORE_AND_AFTER.get(run.name, run.name),
        verdict=result.result,
        scores=run.scores,
        span=run.span,
        scenario=run.scenario,
        by_seed=by_seed,
        problem=run.problem,
        load_profile=run.load_profile,
        failed_step=run.failed_step,
        fails_by_seed=fails,
        over_budget=over_budget,
        breaks_by_seed=breaks,
    )


def _warnings(runs: Sequence[FoldedRun]) -> list[str]:
    """Give each warning once, with the names of its runs unless all have it."""
    who: dict[str, list[str]] = {}
    for run in runs:
        for warning in [*run.summary.warnings][:10]:
            who.setdefault(warning, []).append(run.name)
    return [f"{', '.join(names)}: {warning}" if len(names) < len(runs) else warning for warning, names in who.items()]
