"""The `tune` command: search, tell what was found, and write the proposal and its proof."""

import difflib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from rich.console import Console
from rich.progress import Progress

from .._core.events import Result
from .._core.units import parse_cpu
from .._errors import ConfigError, DeliveryError, ExpectationError
from .._manifests.rewriting import rewrite
from .._run.folded_run import FoldedRun
from .._run.workers import workers
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._simulation.simulator import Interrupted
from .._tuning.account import give_account, single_reverts
from .._tuning.evaluation import spec_with, with_values
from .._tuning.obstacles import explain_failure
from .._tuning.problem import Problem
from .._tuning.proof import write_proof
from .._tuning.search import Search
from .._views.outputs import check_writable, write_file
from .._views.result import json_fields
from .._workload.template import MAIN_CONTAINER
from .closing import Results
from .side_by_side import show
from .signals import ending_on_signals


@dataclass
class Tuning:
    pins: Sequence[str]
    output: str | None
    proof: str | None
    proof_cpu: str
    report: str | None
    signal: int = 0

    def run(self, scenario: str, manifests: Sequence[str] | None, workload: str | None, results: Results) -> int:
        """Returns the exit status."""
        problem, allowance = (
            Problem.of(read_scenario(scenario, manifests, workload), self.pins),
            parse_cpu(self.proof_cpu),
        )
        outputs = {"proposal": self.output, "proof": self.proof, "report": self.report}
        if "-" in outputs.values():
            raise ConfigError("`-` is no file, and standard output has the result: give a file's name")
        check_writable(outputs, [*problem.scenario.files, "/dev/stdin"], yaml=("proposal", "proof"))
        _texts(problem.scenario, {})  # or a manifest that cannot be rewritten would show only after the search
        runs = [FoldedRun.predicted("today", problem.scenario, 0)]
        if runs[0].problem:
            raise DeliveryError(f"there is nothing to go by, since today's run is {runs[0].problem}")
        with ending_on_signals(self):
            search = self._search(problem)
            status, result, cause, why = 0, Result.PASSED, "", ""
            if self.signal:
                status, result, why = (
                    128 + self.signal,
                    Result.INTERRUPTED,
                    "Stopped before any settings had kept the budget.",
                )
            elif not search.best:
                cause, why = explain_failure(problem, search)
                status, result, why = (
                    ExpectationError.exit_status,
                    Result.FAILED,
                    f"No settings keep the budget: {why}.",
                )
            account, lines, fields = give_account(problem, search, why), list[str](), dict[str, object]()
            warnings = [*runs[0].summary.warnings, *account.warnings]
            warnings += ["the search was stopped, so this is only the best so far"] * bool(self.signal and search.best)
            if search.best:
                values = problem.values_at(search.best)
                runs.append(FoldedRun.predicted("proposed", proposed := with_values(problem.scenario, values), 0))
                lines += self._write_proposal(*_texts(problem.scenario, values), problem.scenario)
                try:
                    lines += self._write_proof(problem.scenario, proposed, allowance)
                except ConfigError as error:
                    status, result, warnings = error.exit_status, Result.INVALID, [*warnings, f"no proof: {error}"]
                shown = {each.setting.name: each.setting.show(values[each.setting.name]) for each in problem.choices}
                fields = {"best": json_fields(runs[1].json.result()), "settings": shown}
            account = replace(account, warnings=warnings)
            show(f"Tuning: {problem.scenario.name}", account, runs, self.report, lines)
        ending = {"result": result, "exit_status": status, "cause": cause, "message": account.conclusion[0]}
        results.append(
            {**ending, "warnings": warnings, "before": json_fields(runs[0].json.result()), "best": None} | fields
        )
        return status

    def _search(self, problem: Problem) -> Search:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("tuning", total=None)

            def is_stopped() -> bool:
                return bool(self.signal and search.today)

            with workers(problem, lambda: progress.advance(task), is_stopped) as evaluate_all, suppress(Interrupted):
                search = Search(problem, evaluate_all)
                progress.update(task, total=search.most_runs)
                search.run_today()
                search.run()
                search.look_at([*single_reverts(problem, search.best).values()] if search.best else [])
        return search

    def _write_proposal(self, before: str, after: str, scenario: Scenario) -> Iterator[str]:
        source = scenario.written.source if scenario.written else "today"
        diff = [
            *difflib.unified_diff(
                before.splitlines(), after.splitlines(), source, self.output or "proposed", lineterm=""
            )
        ]
        yield from [*diff, ""] if diff else ()
        if self.output is not None:
            write_file(self.output, after.encode)
            yield f"wrote {self.output}"

    def _write_proof(self, today: Scenario, proposed: Scenario, allowance: int) -> Iterator[str]:
        if self.proof is not None:
            write_file(self.proof, write_proof(today, proposed, allowance).encode)
            yield f"wrote {self.proof}: prove it with `resource-consumer run {self.proof} --target k8s --image IMAGE`"


def _texts(scenario: Scenario, values: dict[str, object]) -> tuple[str, str]:
    return rewrite(scenario.written, scenario.autoscalers.specs[0], spec_with(scenario, values), MAIN_CONTAINER)
