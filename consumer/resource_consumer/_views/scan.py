"""What `scan` has found, in words: for the terminal, and for the summary and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from .._core.comparison import Table
from .._core.scan import Fit, Proposal, ScannedWorkload
from .._core.scores import format_total
from .._core.units import counted, format_elapsed
from .comparison import table_lines
from .text import one_line


def headline(workloads: Sequence[ScannedWorkload]) -> list[str]:
    broken = sum(each.cannot_work for each in workloads)
    found = sum(bool(each.findings) for each in workloads)
    sentences = [f"{counted(len(workloads), 'autoscaler')}, {found or 'none'} with findings."]
    if broken:
        sentences.append(f"{broken} cannot work.")
    if fits := [each.fit for each in workloads if each.fit]:
        sentences.append(
            f"The model is trusted for {sum(each.is_trusted for each in fits)} of the {len(fits)} that it could replay."
        )
    if proposals := [each for each in workloads if each.proposal]:
        saving = sum(each.monthly_saving for each in proposals)
        total = sum(each.monthly_core_hours for each in workloads)
        share = f", which is {saving / total:.0%} of what all replayed pods request" if total else ""
        sentences.append(
            f"{counted(len(proposals), 'proposal')} would save {format_total(saving)} core-hours a month{share}."
        )
    return sentences


def overview(workloads: Sequence[ScannedWorkload]) -> Table:
    rows = [("workload", "findings", "model's error", "saving a month", "proposal")]
    for each in workloads:
        codes = ", ".join(dict.fromkeys(finding.code for finding in each.findings))
        changes = describe_changes(each.proposal) if each.proposal else ""
        rows.append((each.full_name, codes or "-", short_fit(each.fit), describe_saving(each) or "-", changes or "-"))
    has_history = any(each.start is not None for each in workloads)
    return Table("Workloads, the most pressing first", rows if has_history else [row[:2] for row in rows])


def short_fit(fit: Fit | None) -> str:
    if not fit:
        return "-"
    return f"{fit.replica_hours_error:+.1%}" if fit.is_trusted else "not trusted"


def describe_changes(proposal: Proposal) -> str:
    return ", ".join(f"{name} {before} -> {after}" for name, (before, after) in proposal.changes.items())


def describe_saving(workload: ScannedWorkload) -> str:
    if not workload.monthly_saving:
        return ""
    saving = workload.monthly_saving
    return f"{format_total(saving)} core-hours, {saving / workload.monthly_core_hours:.0%}"


def details(workload: ScannedWorkload) -> Iterator[str]:
    """Give a line for each thing that is known of the workload, but for its notes."""
    yield from (f"{each.code}: {each.message}" for each in workload.findings)
    yield from workload.behavior
    if fit := workload.fit:
        counts = f"is the recorded one for {fit.equal:.0%} of the time, and within one for {fit.within_one:.0%}"
        yield f"the model's count {counts}. Its replica-hours are off by {fit.replica_hours_error:+.1%}"
    if workload.proposal and workload.today:
        proposal = workload.proposal
        before, after = (format_elapsed(each.overloaded_seconds or 0) for each in (workload.today, proposal.scores))
        overload = f"is overloaded for {after}" if proposal.scores.overloaded_seconds else "is never overloaded"
        overload += ", as today" if after == before else f", where today is overloaded for {before}"
        kept = f"serves as well as today in {proposal.kept} runs"
        yield f"proposed: {describe_changes(proposal)}. It {overload}, and {kept}"
        yield "that assumes that CPU is what limits a pod, and that fewer pods need no more memory each"
    elif workload.advice:
        yield f"no proposal: {workload.advice}"


def scan_lines(workloads: Sequence[ScannedWorkload]) -> Iterator[str]:
    """The table comes last, where it stays in sight."""
    for each in workloads:
        if lines := [*details(each), *(["; ".join(each.notes)] if each.notes else [])]:
            yield from ("", one_line(each.full_name), *(f"  {one_line(line)}" for line in lines))
    yield from table_lines(overview(workloads))
    yield ""


def scan_json(workloads: Sequence[ScannedWorkload]) -> dict[str, Any]:
    def fields(each: ScannedWorkload) -> dict[str, Any]:
        proposal: dict[str, Any] | None = None
        if each.proposal:
            proposal = {"settings": each.proposal.settings, "changed": [*each.proposal.changes]}
            proposal["scores"] = asdict(each.proposal.scores)
        plain = "cluster", "namespace", "name", "kind", "behavior", "notes", "start", "end", "measured", "advice"
        return {key: getattr(each, key) for key in plain} | {
            "findings": [{"code": one.code, "message": one.message} for one in each.findings],
            "fit": each.fit and asdict(each.fit),
            "today": each.today and asdict(each.today),
            "proposal": proposal,
            "monthly_saving": round(each.monthly_saving, 3),
        }

    return {"message": " ".join(headline(workloads)), "workloads": [*map(fields, workloads)]}
