"""What `tune` writes of a proposal: manifests, Helm values, and a scenario that proves it."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core.units import parse_cpu
from .._errors import ConfigError
from .._helm.values import ChartValues
from .._manifests.rewriting import lost_comments, resize, rewrite
from .._scenario.scenario import Scenario
from .._tuning.applying import cpu_with, spec_with, with_values
from .._tuning.problem import Problem, Values
from .._tuning.proof import check_provable, write_proof
from .._tuning.settings import REQUEST
from .._views.outputs import Outputs, check_writable, write_file
from .._workload.template import MAIN_CONTAINER


@dataclass
class Written:
    """`failures` say why a file is not there."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ProposalFiles:
    manifests: str | None = None
    values: str | None = None
    proof: str | None = None
    proof_cpu: str = "1000m"

    def check(self, problem: Problem, others: Outputs) -> None:
        """Refuse what would otherwise show only after the search."""
        scenario = problem.scenario
        own = {"proposal": self.manifests, "values file": self.values, "proof": self.proof}
        outputs = own | {"report": others.report, "summary": others.markdown}
        if "-" in outputs.values():
            raise ConfigError("`-` is no file, and standard output has the result: give a file's name")
        check_writable(outputs, [*scenario.files, "/dev/stdin"], yaml=own)
        if self.manifests is not None and scenario.is_from_manifests and not scenario.written:
            why = "the scenario's own copy of the autoscaler is for the model, and may lack parts of the real one"
            raise ConfigError(f"-o has no manifest to change, since {why}: give the real manifests with -f")
        _texts(scenario, {})
        parse_cpu(self.proof_cpu)
        if self.proof is not None:
            check_provable(scenario)
        if (self.manifests or self.values) and any(each.setting.name == REQUEST for each in problem.choices):
            is_overridden = any(f"container {scenario.pod.default.name} " in each for each in scenario.overrides)
            if not scenario.written_workload or is_overridden:
                fix = "give the workload with -f, and drop its resources from the scenario"
                raise ConfigError(f"a new request could not be written, since the scenario sets the pods' size: {fix}")
            resize(scenario.written_workload, scenario.pod.default.name, {})

    def unwritten(self) -> Iterator[str]:
        """Warn of the files that are left from before, where nothing is proposed."""
        for name in (self.manifests, self.values, self.proof):
            if name is not None and Path(name).exists():
                yield f"{name} was not written, and still holds what it held before"

    def write(self, scenario: Scenario, changes: Values, chart: ChartValues | None) -> Written:
        written = Written()
        before, after = _texts(scenario, changes)
        written.warnings += [
            f"a comment went with the policy that it was on: {each}" for each in lost_comments(before, after)
        ]
        written.lines += _diff(scenario, changes, self.manifests or "proposed")
        if self.manifests is not None:
            cpu = cpu_with(scenario, changes)
            if cpu and scenario.written_workload:
                written.warnings.append(f"{self.manifests} has the whole workload too, with any secret that is in it")
                after = f"{resize(scenario.written_workload, scenario.pod.default.name, cpu)}---\n{after}"
            write_file(self.manifests, after.encode)
            written.lines.append(f"wrote {self.manifests}")
        if self.values is not None and chart:
            try:
                write_file(self.values, chart.text_for(changes).encode)
                written.lines.append(f"wrote {self.values}: give it to Helm after your own values")
                written.warnings += _warn_of_lists(self.values, chart, changes)
            except ConfigError as error:
                written.failures.append(f"no values file: {error}")
        if self.proof is not None:
            try:
                proof = write_proof(scenario, with_values(scenario, changes), parse_cpu(self.proof_cpu))
                write_file(self.proof, proof.encode)
                command = f"resource-consumer run {self.proof} --target k8s --image IMAGE"
                written.lines.append(f"wrote {self.proof}: prove it with `{command}`")
            except ConfigError as error:
                written.failures.append(f"no proof: {error}")
        return written


def _warn_of_lists(name: str, chart: ChartValues, changes: Values) -> Iterator[str]:
    for each in chart.repeated_lists(changes):
        yield f"{name} repeats all of {each}, since Helm replaces a list whole: see that it holds no secret"


def _diff(scenario: Scenario, changes: Values, name: str) -> list[str]:
    """Give the proposal as a diff. For a ScaledObject it is of the spec that we keep: the file may hold a password."""
    shown = replace(scenario, written=None) if scenario.autoscalers.keda else scenario
    before, after = _texts(shown, changes)
    source = shown.written.source if shown.written else "today"
    diff = [*difflib.unified_diff(before.splitlines(), after.splitlines(), source, name, lineterm="")]
    return [*diff, ""] if diff else []


def _texts(scenario: Scenario, changes: Values) -> tuple[str, str]:
    name = scenario.workload.name or MAIN_CONTAINER
    return rewrite(scenario.written, scenario.autoscalers.specs[0], spec_with(scenario, changes), name)
