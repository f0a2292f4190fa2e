"""How `run`, `plan` and `report` end: with the summary, and with `--json` the result on standard output."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress

from rich.console import Console

from .._core.events import Result
from .._errors import ConfigError, ResourceConsumerError, as_own_error
from .._judging.verdict import Verdict
from .._run.recorded_run import RecordedRun
from .._simulation.simulator import Interrupted
from .._views.live import print_summary
from .._views.result import JsonResult, RunResult

Results = list[JsonResult | Mapping[str, object]]


@contextmanager
def json_on_stdout(wanted: bool) -> Iterator[Results]:
    """The block adds its result to the list. Whatever is for people goes to standard error meanwhile."""
    results: Results = []
    if not wanted:
        yield results
        return
    line = "{}"
    try:
        with redirect_stdout(sys.stderr):
            yield results
        line = results[0].result().to_json() if isinstance(results[0], JsonResult) else json.dumps(results[0])
    except Exception as error:
        verdict = Verdict.of(error)
        status = as_own_error(error).exit_status
        line = RunResult(result=verdict.result, exit_status=status, message=verdict.message).to_json()
        raise
    finally:
        with suppress(OSError):  # a closed pipe does not change the exit status
            print(line, flush=True)


def say_aside(message: str) -> None:
    """Tell of progress, which is no part of a command's output."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def run_and_summarise(run: RecordedRun, go: Callable[[], object], console: Console, results: Results) -> int:
    """Give the exit status. The summary waits for the files, since a failed write changes the verdict."""
    summary = run.summary
    result = JsonResult(summary)
    results.append(result)
    try:
        with run.stream.listening(result, details=False):
            go()
    except (ResourceConsumerError, Interrupted):
        if not summary.ended:
            raise
    assert summary.ended
    if summary.ended.result is Result.INVALID and not summary.ticks:
        raise ConfigError(summary.ended.message)
    print_summary(summary, console)
    return summary.ended.exit_status
