"""The `report` command: the same folds as in a run, fed from its record."""

from pathlib import Path

from .._views.live import open_console, print_summary
from .._views.outputs import Outputs
from .._views.record import read_record
from .._views.result import JsonResult
from .._views.summary import Summary


def replay(record: str, outputs: Outputs) -> JsonResult:
    summary = Summary()
    result = JsonResult(summary)
    with outputs.open(summary, [record]) as listeners:
        listeners.append(result)
        try:
            for event in read_record(Path(record)):
                for listener in listeners:
                    listener(event)
        except BaseException:
            summary.started = None  # half a record must not replace the outputs of a whole one
            raise
    print_summary(summary, open_console(), always_scores=True)
    return result
