"""The `scan` command: every autoscaler in some manifests, in a history, or in both."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.text import Text

from .._core.events import Result
from .._core.finding import Finding
from .._core.scan import ScannedWorkload, ranked
from .._errors import ConfigError, ExpectationError, RunError
from .._helm.chart import with_charts_rendered
from .._history.saved import as_line
from .._scanning.assessment import Assessment
from .._scanning.history import History
from .._scanning.manifests import Declared, scan_manifests
from .._scanning.scenario_files import SCENARIO, is_as_written
from .._scenario.manifest_paths import read_objects
from .._views.live import open_console, unless_unwritable
from .._views.markdown import scan_markdown
from .._views.outputs import Outputs, check_writable, write_file
from .._views.scan import headline, scan_json, scan_lines
from .assessing import assess_all
from .progress import progress_of

if TYPE_CHECKING:
    from .scan_sources import Histories


@dataclass(frozen=True, kw_only=True)
class Scanning:
    source: str | None = None
    manifests: Sequence[str] = ()
    values: Sequence[str] = ()
    context: str | None = None
    namespace: str | None = None
    since: str | None = None
    headers: Sequence[str] = ()
    folder: str | None = None
    outputs: Outputs = field(default_factory=Outputs)

    def run(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        given = with_charts_rendered([*self.manifests], self.values)
        objects, files = read_objects(given) if given else ([], [])
        outputs = {"record": self.outputs.record, "report": self.outputs.report, "summary": self.outputs.markdown}
        check_writable(outputs, [*files, *filter(None, [self.source])])
        declared = [*scan_manifests(objects, self.namespace)]
        if self.manifests and not declared:
            fix = "in a chart, enable autoscaling with --values"
            if self.namespace:
                fix += ", or check -n"
            raise ConfigError(f"{', '.join(self.manifests)} has no autoscaler: {fix}")
        warnings: Sequence[str] = ()
        if self.source or self.context or not self.manifests:
            from .scan_sources import open_histories  # which manifests alone need not wait for

            with open_histories(self.source, self.context, self.namespace, self.since, self.headers) as histories:
                origin = histories.origin
                workloads = self._scan(histories, declared)
                warnings = histories.warnings
        elif self.folder or self.since or self.headers or self.outputs.record:
            raise ConfigError("-o, --record, --since and --header need a history: add the URL of a Prometheus server")
        else:
            origin = ", ".join(self.manifests)
            workloads = [each.workload for each in declared]
        return self._show(f"Autoscalers in {origin}", ranked(workloads), warnings)

    def _scan(self, histories: "Histories", declared: Sequence[Declared]) -> list[ScannedWorkload]:
        names = histories.names
        matches = [_match(declared, names, *each[1:]) for each in names]
        paths = [*_paths(Path(self.folder), names)] if self.folder else []
        if self.folder:
            check_writable({"scenarios": Path(self.folder, "scenario")}, ())
        rivals = {name for name, count in Counter(histories.targets).items() if count > 1}
        workloads = []
        with ExitStack() as stack:
            progress = stack.enter_context(progress_of("scanning"))
            progress(0)
            record = stack.enter_context(open(self.outputs.record, "wb")) if self.outputs.record else None

            def jobs() -> Iterator[tuple[History, str]]:
                for number, (history, match) in enumerate(zip(histories.each, matches, strict=True)):
                    history = match.completing(history) if match else history
                    if record:
                        _append(record, as_line(history))
                    yield history, paths[number].name if paths else ""

            for number, assessment in enumerate(assess_all(jobs(), len(names))):
                workload = _write_scenario(paths[number], assessment) if paths else assessment.workload
                workloads.append(_joined(workload, matches[number], has_rival=histories.targets[number] in rivals))
                progress(min((number + 1) / len(names), 0.99))
        unmatched = [each.workload for each in declared if not any(each is match for match in matches)]
        return workloads + [
            replace(each, advice="no HPA in the history scales a workload of that name") for each in unmatched
        ]

    def _show(self, title: str, workloads: Sequence[ScannedWorkload], warnings: Sequence[str]) -> dict[str, Any]:
        console = open_console()
        with unless_unwritable(console):
            lines = [*scan_lines(workloads), *(f"warning: {each}" for each in warnings)]
            console.print(Text("\n".join(lines).lstrip("\n")))
            console.print(Text("\n".join(headline(workloads)), "bold"))
        if self.outputs.report is not None:
            from .._views.html.scan import render_scan

            write_file(self.outputs.report, render_scan(title, workloads).encode)
        if self.outputs.markdown is not None:
            write_file(self.outputs.markdown, scan_markdown(title, workloads).encode)
        is_broken = any(each.cannot_work for each in workloads)
        result, status = (Result.FAILED, ExpectationError.exit_status) if is_broken else (Result.PASSED, 0)
        return {"result": result, "exit_status": status, "warnings": warnings} | scan_json(workloads)


def _append(file: BinaryIO, line: str) -> None:
    try:
        file.write(line.encode())
        file.flush()
    except OSError as error:
        raise RunError(f"cannot write {file.name} ({error.strerror}): free some space") from None


def _match(
    declared: Sequence[Declared], names: Sequence[tuple[str, str, str]], namespace: str, name: str
) -> Declared | None:
    """Find a history's manifests. Those under another release's name count only if no other workload could be meant."""
    best = max(
        declared, key=lambda each: (each.likeness(namespace, name), each.workload.namespace == namespace), default=None
    )
    likeness = best.likeness(namespace, name) if best else 0
    if not (best and likeness):
        return None
    return best if likeness == 2 or len({each[2] for each in names if best.likeness(*each[1:])}) == 1 else None


def _joined(workload: ScannedWorkload, declared: Declared | None, *, has_rival: bool) -> ScannedWorkload:
    findings = [*workload.findings]
    if has_rival:
        why = f"several HPAs scale {workload.kind} {workload.name}, so none will: keep one"
        findings.insert(0, Finding("shared_selector", why))
    if declared:
        codes = {each.code for each in findings}
        findings += [each for each in declared.workload.findings if each.code not in codes]
    joined = replace(workload, findings=findings, behavior=declared.workload.behavior if declared else ())
    return replace(joined, proposal=None, advice="it cannot work") if joined.cannot_work else joined


def _paths(folder: Path, names: Sequence[tuple[str, str, str]]) -> Iterator[Path]:
    """Give each workload a path of its own, with no suffix. A name from a label may hold anything."""
    has_clusters = len({cluster for cluster, _, _ in names}) > 1
    uses: Counter[Path] = Counter()
    for parts in names:
        named = parts if has_clusters else parts[1:]
        path = folder.joinpath(*(re.sub(r"^\.|^$|[^A-Za-z0-9.-]", "_", each)[:200] for each in named))
        uses[path] += 1
        yield path if uses[path] == 1 else path.with_name(f"{path.name}_{uses[path]}")


def _write_scenario(stem: Path, assessment: Assessment) -> ScannedWorkload:
    workload, files = assessment
    scenario = Path(f"{stem}{SCENARIO}")
    if not files:
        note = f"{scenario} is from an earlier scan" if scenario.exists() else "it has no scenario"
    elif scenario.exists() and not is_as_written(scenario.read_bytes()):
        note = f"{scenario} has been edited, so it and its traces were left as they are"
    else:
        check_writable({"scenario": scenario}, (), yaml=("scenario",))
        for ending, text in files.items():
            write_file(f"{stem}{ending}", text.encode)
        note = f"its scenario is {scenario}"
    return replace(workload, notes=[*workload.notes, note])
