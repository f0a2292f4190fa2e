"""The `tune` command: search, tell what was found, and write the proposal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._core.comparison import Comparison, Table
from .._core.events import Result
from .._errors import ConfigError, DeliveryError, ExpectationError
from .._helm.chart import find_charts
from .._helm.limits import describe_limits, within_chart
from .._helm.values import ChartValues
from .._judging.budget_check import describe_throttling
from .._run.folded_run import FoldedRun
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._simulation.compiling import prepare_engine
from .._simulation.repeats import most_runs, syncs_in
from .._tuning.advice import Advice, Adviser
from .._tuning.advice_report import AdviceReport, times_kept
from .._tuning.obstacles import explain_failure
from .._tuning.problem import Problem
from .._tuning.trial import TODAY
from .._tuning.variations import Conditions
from .._tuning.wording import meaning_rows
from .._views.outputs import Outputs
from .._views.result import json_fields
from .closing import say_aside
from .progress import progress_of
from .proposal_files import ProposalFiles, Written
from .side_by_side import show
from .signals import ending_on_signals


class _Ending(NamedTuple):
    exit_status: int
    result: Result
    cause: str = ""


@dataclass
class Tuning:
    pins: Sequence[str] = ()
    files: ProposalFiles = field(default_factory=ProposalFiles)
    outputs: Outputs = field(default_factory=Outputs)
    signal: int = 0

    def run(
        self, path: str, manifests: Sequence[str] = (), values: Sequence[str] = (), workload: str | None = None
    ) -> dict[str, Any]:
        """Give what `--json` prints."""
        scenario, chart = self._read(path, manifests, values, workload)
        whole = Problem.of(scenario, self.pins)
        self.files.check(whole, self.outputs)
        prepare_engine(syncs_in(scenario) * (whole.most_runs + 2 * most_runs(scenario)), say_aside)
        today = FoldedRun.predicted("today", whole.scenario)
        if today.scores.throttled_seconds:
            return self._decline(today, "throttled", describe_throttling(today.scores.throttled_seconds))
        if scenario.doubt:
            return self._decline(
                today, "doubt", f"{scenario.doubt}. Once you have mended the scenario, remove its `doubt`"
            )
        if today.problem:
            raise DeliveryError(f"there is nothing to go by, since today's run is {today.problem}")
        if chart:
            say_aside("finding which of the chart's values hold the settings")
        problem = within_chart(whole, chart) if chart else whole
        with ending_on_signals(self):
            with progress_of("tuning") as progress:
                adviser = Adviser(problem, progress, lambda: self.signal)
                advice = adviser.advise()
                limits = [*describe_limits(whole, adviser, advice)] if chart and not self.signal else []
            return self._tell(adviser, advice, today, chart, limits)

    def _read(
        self, path: str, manifests: Sequence[str], values: Sequence[str], workload: str | None
    ) -> tuple[Scenario, ChartValues | None]:
        """Give the scenario, and the chart that its autoscaler is from."""
        charts = find_charts(manifests, values)
        renders = [chart.render() if chart else None for chart in charts]
        scenario = read_scenario(
            path, [render or each for render, each in zip(renders, manifests, strict=True)], workload
        )
        for chart, render in zip(charts, renders, strict=True):
            if chart and render and scenario.written and scenario.written.source in render.templates:
                return scenario, ChartValues(chart, render, workload)
        if self.files.values is not None:
            raise ConfigError("--write-values needs the chart that has the autoscaler: give its folder with -f")
        return scenario, None

    def _decline(self, today: FoldedRun, cause: str, reason: str) -> dict[str, Any]:
        why = f"Nothing is proposed: {reason}."
        tables = [Table("Figures", [("", "today"), *meaning_rows([today.scores])])]
        comparison = Comparison(verdict="Nothing is proposed", conclusion=[why], tables=tables, brief_tables=tables)
        comparison = replace(comparison, warnings=[*self.files.unwritten()])
        return self._finish(_Ending(DeliveryError.exit_status, Result.INCONCLUSIVE, cause), comparison, [today])

    def _tell(
        self, adviser: Adviser, advice: Advice, today: FoldedRun, chart: ChartValues | None, limits: Sequence[str]
    ) -> dict[str, Any]:
        problem = adviser.problem
        final = adviser.final
        ending, obstacle = self._ending(adviser, advice)
        changes = problem.changes(advice.values or TODAY)
        proposed = FoldedRun.predicted("proposed", problem.candidate(changes)[0]) if changes else today
        runs = [today, proposed] if changes else [today]
        # Unlike a run's own, these count the backlog that is left at the end.
        before = final.run(TODAY, Conditions(today.repeats.typical.seed)).scores
        after = final.run(changes, Conditions(proposed.repeats.typical.seed)).scores
        comparison = AdviceReport(adviser, advice, before, after).comparison(obstacle)
        written = self.files.write(problem.scenario, changes, chart) if advice.values else Written()
        if not advice.values:
            written.warnings += self.files.unwritten()
        warnings = [*_warnings(today, proposed), *comparison.warnings, *written.warnings]
        if self.signal and advice.values:
            warnings.append("the search was stopped, so this is only the best so far")
        if written.failures:
            ending = _Ending(ConfigError.exit_status, Result.INVALID)
        comparison = replace(
            comparison, warnings=[*warnings, *written.failures], conclusion=[*comparison.conclusion, *limits]
        )
        result = self._finish(ending, comparison, runs, written.lines)
        if advice.values:
            values = advice.values
            checks = final.checks
            result["best"] = json_fields(proposed.json.result())
            result["settings"] = {
                each.setting.name: each.setting.show(values[each.setting.name]) for each in problem.choices
            }
            result["changed"] = [*changes]
            kept = {"today": times_kept(final, TODAY, checks), "proposed": times_kept(final, changes, checks)}
            result["kept"] = kept | {"runs": len(checks)}
        return result

    def _ending(self, adviser: Adviser, advice: Advice) -> tuple[_Ending, str]:
        """Give how the command ends and, if nothing is proposed, why."""
        if self.signal:
            why = "" if advice.values else "Stopped before any settings had kept the budget."
            return _Ending(128 + self.signal, Result.INTERRUPTED), why
        if advice.values:
            return _Ending(0, Result.PASSED), ""
        cause, why = explain_failure(adviser.final, advice.failures)
        return _Ending(ExpectationError.exit_status, Result.FAILED, cause), f"No settings keep the budget: {why}."

    def _finish(
        self, ending: _Ending, comparison: Comparison, runs: Sequence[FoldedRun], lines: Sequence[str] = ()
    ) -> dict[str, Any]:
        today = runs[0]
        assert today.scenario
        show(f"Tuning: {today.scenario.name}", comparison, runs, self.outputs, lines)
        told = {
            "message": " ".join(comparison.conclusion),
            "warnings": comparison.warnings,
            "assumptions": comparison.notes,
        }
        return ending._asdict() | told | {"before": json_fields(today.json.result()), "best": None}


def _warnings(today: FoldedRun, proposed: FoldedRun) -> Iterator[str]:
    """Give the runs' warnings. Each says whose settings it is about, unless it is about the load."""
    of_today = today.summary.warnings
    of_proposal = proposed.summary.warnings
    of_the_load = tuple(each for step in today.scenario.steps for each in step.warnings) if today.scenario else ()
    for warning in {**of_today, **of_proposal}:
        whose = ["today's settings"] if warning in of_today else []
        if warning in of_proposal and proposed is not today:
            whose.append("the proposal")
        yield warning if warning.endswith(of_the_load) else f"with {' and with '.join(whose)}, {warning}"
