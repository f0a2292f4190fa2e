"""How `run`, `plan` and `report` end: with the summary, and with `--json` the result on standard output."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from rich.console import Console

from .._core.events import Result, RunEnded
from .._errors import ConfigError, ResourceConsumerError, as_own_error
from .._judging.verdict import Verdict
from .._run.recorded_run import RecordedRun
from .._simulation.simulator import Interrupted
from .._views.live import print_summary
from .._views.result import JsonResult
from .._views.summary import Summary

Results = list[JsonResult]


@contextmanager
def json_on_stdout(wanted: bool) -> Iterator[Results]:
    """The block adds its result to the list. Whatever is for people goes to standard error meanwhile."""
    results: Results = []
    if not wanted:
        yield results
        return
    rendered: dict[str, Any] = {}
    try:
        with redirect_stdout(sys.stderr):
            yield results
        rendered = results[0].render()
    except Exception as error:
        verdict, summary = Verdict.of(error), Summary()
        summary(
            RunEnded(t=0, result=verdict.result, exit_status=as_own_error(error).exit_status, message=verdict.message)
        )
        rendered = JsonResult(summary).render()
        raise
    finally:
        with suppress(OSError):  # a closed pipe does not change the exit status
            print(json.dumps(rendered), flush=True)


def run_and_summarise(run: RecordedRun, go: Callable[[], object], console: Console, results: Results) -> int:
    """Returns the exit status. The summary waits for the files, since a failed write changes the verdict."""
    summary = run.summary
    results.append(JsonResult(summary))
    try:
        with run.stream.listening(results[0], details=False):
            go()
    except (ResourceConsumerError, Interrupted):
        if not summary.ended:
            raise
    assert summary.ended
    if summary.ended.result is Result.INVALID and not summary.ticks:
        raise ConfigError(summary.ended.message)
    print_summary(summary, console)
    return summary.ended.exit_status
