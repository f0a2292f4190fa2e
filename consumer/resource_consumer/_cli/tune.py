"""The `tune` command: search, tell what was found, and write the proposal and its proof."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress

from .._core.events import Result
from .._core.units import parse_cpu
from .._errors import ConfigError, DeliveryError, ExpectationError
from .._manifests.rewriting import lost_comments, rewrite
from .._run.folded_run import FoldedRun
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._simulation.compiling import prepare_engine
from .._simulation.repeats import most_runs, syncs_in
from .._simulation.simulator import Interrupted
from .._tuning.account import give_account, single_reverts
from .._tuning.evaluation import Conditions, Evaluation, spec_with, with_values
from .._tuning.obstacles import explain_failure
from .._tuning.problem import Problem
from .._tuning.proof import check_provable, write_proof
from .._tuning.search import Search
from .._views.outputs import check_writable, write_file
from .._views.result import json_fields
from .._workload.template import MAIN_CONTAINER
from .closing import Results, say_aside
from .side_by_side import show
from .signals import ending_on_signals


class _Ending(NamedTuple):
    status: int
    result: Result
    cause: str = ""
    why: str = ""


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
        problem = Problem.of(read_scenario(scenario, manifests, workload), self.pins)
        self._check_outputs(problem.scenario)
        prepare_engine(syncs_in(problem.scenario) * (problem.most_runs + 2 * most_runs(problem.scenario)), say_aside)
        today = FoldedRun.predicted("today", problem.scenario)
        if today.problem:
            raise DeliveryError(f"there is nothing to go by, since today's run is {today.problem}")
        with ending_on_signals(self):
            search = self._search(problem)
            ending = self._ending(problem, search)
            values = problem.values_at(search.best) if search.best else {}
            proposed = with_values(problem.scenario, values)
            runs, lines, fields = [today], list[str](), dict[str, object]()
            typical = None
            if search.best:
                is_new = not problem.is_todays(values)
                runs.append(FoldedRun.predicted("proposed", proposed) if is_new else today.renamed("proposed"))
                typical = _typical(problem, values, runs[1])
            account = give_account(problem, search, _typical(problem, {}, today), typical, ending.why)
            warnings = [*_warnings(runs), *account.warnings]
            if search.best:
                if self.signal:
                    warnings.append("the search was stopped, so this is only the best so far")
                before, after = _texts(problem.scenario, values)
                lines += _diff(problem.scenario, values, self.output or "proposed")
                lines += self._write_proposal(after)
                warnings += [
                    f"a comment went with the policy that it was on: {each}" for each in lost_comments(before, after)
                ]
                try:
                    lines += self._write_proof(problem.scenario, proposed)
                except ConfigError as error:
                    ending, warnings = _Ending(error.exit_status, Result.INVALID), [*warnings, f"no proof: {error}"]
                shown = {each.setting.name: each.setting.show(values[each.setting.name]) for each in problem.choices}
                fields = {"best": json_fields(runs[1].json.result()), "settings": shown}
            show(f"Tuning: {problem.scenario.name}", replace(account, warnings=warnings), runs, self.report, lines)
        verdict = {"result": ending.result, "exit_status": ending.status, "cause": ending.cause}
        told = {"message": account.conclusion[0], "warnings": warnings, "before": json_fields(today.json.result())}
        results.append({**verdict, **told, "best": None} | fields)
        return ending.status

    def _check_outputs(self, scenario: Scenario) -> None:
        """What would otherwise show only after the search."""
        outputs = {"proposal": self.output, "proof": self.proof, "report": self.report}
        if "-" in outputs.values():
            raise ConfigError("`-` is no file, and standard output has the result: give a file's name")
        check_writable(outputs, [*scenario.files, "/dev/stdin"], yaml=("proposal", "proof"))
        _texts(scenario, {})
        parse_cpu(self.proof_cpu)
        if self.proof is not None:
            check_provable(scenario)

    def _ending(self, problem: Problem, search: Search) -> _Ending:
        if self.signal:
            return _Ending(
                128 + self.signal, Result.INTERRUPTED, "", "Stopped before any settings had kept the budget."
            )
        if search.best:
            return _Ending(0, Result.PASSED)
        cause, why = explain_failure(problem, search)
        return _Ending(ExpectationError.exit_status, Result.FAILED, cause, f"No settings keep the budget: {why}.")

    def _search(self, problem: Problem) -> Search:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("tuning", total=problem.most_runs)

            def before_each_run() -> None:
                if self.signal and search.today:
                    raise Interrupted
                progress.advance(task)

            search = Search(problem, before_each_run)
            with suppress(Interrupted):
                search.run_today()
                search.run()
                search.look_at([*single_reverts(problem, search.best).values()] if search.best else [])
        return search

    def _write_proposal(self, after: str) -> Iterator[str]:
        if self.output is not None:
            write_file(self.output, after.encode)
            yield f"wrote {self.output}"

    def _write_proof(self, today: Scenario, proposed: Scenario) -> Iterator[str]:
        if self.proof is not None:
            write_file(self.proof, write_proof(today, proposed, parse_cpu(self.proof_cpu)).encode)
            yield f"wrote {self.proof}: prove it with `resource-consumer run {self.proof} --target k8s --image IMAGE`"


def _typical(problem: Problem, values: Mapping[str, object], run: FoldedRun) -> Evaluation:
    return problem.evaluate(values, Conditions(run.repeats.typical.seed))


def _warnings(runs: Sequence[FoldedRun]) -> Iterator[str]:
    """Give today's warnings, and the budget's odds with the settings that they are of."""
    today = runs[0]
    yield from (each for each in today.summary.warnings if each != today.repeats.assess_budget())
    for run, whose in zip(runs, ("today's", "the proposed"), strict=False):
        if odds := run.repeats.assess_budget():
            yield f"with {whose} settings, {odds}"


def _diff(scenario: Scenario, values: dict[str, object], name: str) -> list[str]:
    """A ScaledObject's is of its spec as we keep it: the lines around a target in the file may hold a password."""
    shown = replace(scenario, written=None) if scenario.autoscalers.keda else scenario
    before, after = _texts(shown, values)
    source = shown.written.source if shown.written else "today"
    diff = [*difflib.unified_diff(before.splitlines(), after.splitlines(), source, name, lineterm="")]
    return [*diff, ""] if diff else []


def _texts(scenario: Scenario, values: dict[str, object]) -> tuple[str, str]:
    return rewrite(scenario.written, scenario.autoscalers.specs[0], spec_with(scenario, values), MAIN_CONTAINER)
