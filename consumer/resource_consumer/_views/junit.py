"""JUnit XML: a case for each step. Only an unmet expectation is a failure; whatever prevented a verdict is an error."""

from collections import Counter
from io import BytesIO

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from .._core.events import Result
from .step_summary import StepSummary
from .summary import Summary
from .summary_lines import driver_lines
from .text import describe_milestones, one_line, printable

_PREDICTED = "Nothing ran: every figure is a model's prediction."


def render_junit(summary: Summary) -> bytes:
    started = summary.started
    predicted = bool(started and started.predicted)
    title = one_line(started.name) if started and started.name else "resource-consumer"
    if predicted:
        title += " (a model's prediction)"

    reached = {step.started.step: step for step in summary.steps}
    names = dict(enumerate(started.steps if started else []))
    names |= {index: step.started.name for index, step in reached.items() if index not in names}
    uses = Counter(names.values())
    # CI systems merge cases of one name, and would let a pass hide a failure.
    cases = [
        _step_case(summary, name if uses[name] == 1 else f"{name} (step {index + 1})", reached.get(index))
        for index, name in names.items()
    ]
    if not cases or not _steps_tell_the_verdict(summary):
        cases.append(_run_case(summary))
    if warnings := [f"warning: {text}" for text in summary.warnings]:
        last = next((case for case in reversed(cases) if not case.is_skipped), cases[-1])
        last.system_err = printable("\n".join(warnings))
    for case in cases:
        case.classname = title
        if predicted:
            case.system_out = f"{_PREDICTED}\n{case.system_out or ''}".strip()

    suite = TestSuite(title)
    if started:
        suite.timestamp = one_line(started.started_at)
        suite.add_property("target", one_line(started.target))
        suite.add_property("version", one_line(started.version))
        suite.add_property("warnings", str(len(summary.warnings)))
        suite.add_property("predicted", str(predicted).lower())
    suite.add_testcases(cases)
    document, output = JUnitXml(title), BytesIO()
    document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    del document._elem.attrib["skipped"]  # Jenkins' xUnit schema has it on a suite only
    document.write(output)
    return output.getvalue() + b"\n"


def _steps_tell_the_verdict(summary: Summary) -> bool:
    if not summary.ended:
        return False
    results = {Result.PASSED, *(step.ended.result for step in summary.steps if step.ended)}
    return summary.ended.result in results


def _step_case(summary: Summary, name: str, step: StepSummary | None) -> TestCase:
    case = TestCase(one_line(name), time=0.0)
    if step is None:
        case.result = [Skipped("the run ended before this step")]
        return case
    lines = [summary.describe_load(step) or "nothing measured"]
    if ended := step.ended:
        case.time = round(ended.end - ended.start, 3)
        _set_result(case, ended.result, ended.cause, ended.message)
        milestones = {**ended.milestones}
        if summary.predicted:
            milestones.pop("load_delivered", None)
        if milestones:
            lines.append(describe_milestones(milestones))
        if ended.result is Result.PASSED and ended.message:
            lines.append(ended.message)
        lines += [*(f"warning: {text}" for text in ended.warnings), *step.assessments]
    else:
        _set_result(case, "unfinished", "", "the record stops before this step's verdict")
    case.system_out = printable("\n".join(lines))
    return case


def _run_case(summary: Summary) -> TestCase:
    case = TestCase("the run as a whole", time=0.0)
    if ended := summary.ended:
        _set_result(case, ended.result, ended.cause, ended.message)
    else:
        _set_result(case, "incomplete", "", "the record stops before the run's end")
    case.system_out = "\n".join(driver_lines(summary))
    return case


def _set_result(case: TestCase, result: str, cause: str, message: str) -> None:
    if result == Result.PASSED:
        return
    text = printable(message or result)
    kind = Failure if result == Result.FAILED else Error
    problem = kind(text.partition("\n")[0], one_line(f"{result}: {cause}" if cause not in ("", result) else result))
    problem.text = text
    case.result = [problem]
