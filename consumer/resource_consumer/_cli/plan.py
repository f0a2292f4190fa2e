"""The `plan` command: a run on the modelled cluster, in virtual time."""

import anyio
from rich.text import Text

from .._core.settings import DEFAULT_PERIOD, Settings
from .._platforms.setup import Setup
from .._platforms.virtual import Virtual
from .._runtime.stream import Stream
from .._runtime.virtual_time import VirtualTimeLoop
from .._scenario.reader import read_scenario
from .._simulation.margins import MarginSearch
from .._views.live import open_console, unless_unwritable
from .._views.narrator import Narrator
from .._views.outputs import Outputs
from .._views.summary import Summary
from .run import summarised
from .signals import Signals


def predict(scenario: str, outputs: Outputs) -> int:
    """Run to the end and return the exit status."""
    outputs.withdraw_verdict()
    model, script = read_scenario(scenario)
    setup, settings = Setup.of(model, script), Settings(model.period or DEFAULT_PERIOD)
    platform, console, summary = Virtual(setup), open_console(), Summary()

    # No clock runs while this waits for a slow terminal, so it needs no thread.
    def say(line: str, style: str) -> None:
        with unless_unwritable(console):
            if console.is_terminal:
                console.print(Text(line, style))
            else:
                print(line)  # ten times as fast

    with summarised(summary, console), outputs.open(summary, [scenario]) as listeners:
        stream, signals = Stream(*listeners), Signals()
        narrator, assessor = Narrator(say), MarginSearch(setup, settings, stream, lambda: bool(signals.exit_status))
        with stream.listening(narrator, details=False), stream.listening(assessor, details=False):
            options = {"loop_factory": VirtualTimeLoop}
            anyio.run(signals.run, script, platform, settings, stream, backend_options=options)
    assert summary.ended
    return summary.ended.exit_status
