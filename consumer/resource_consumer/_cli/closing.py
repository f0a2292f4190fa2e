"""How `run` and `plan` end: with the summary, which waits for the files, since a failed write changes the verdict."""

from collections.abc import Callable

from rich.console import Console

from .._core.events import Result
from .._errors import ConfigError, ResourceConsumerError
from .._simulation.simulator import Interrupted
from .._views.live import print_summary
from .._views.summary import Summary


def run_and_summarise(run: Callable[[], object], summary: Summary, console: Console) -> int:
    """Returns the exit status."""
    try:
        run()
    except (ResourceConsumerError, Interrupted):
        if not summary.ended:
            raise
    assert summary.ended
    if summary.ended.result is Result.INVALID and not summary.ticks:
        raise ConfigError(summary.ended.message)
    print_summary(summary, console)
    return summary.ended.exit_status
