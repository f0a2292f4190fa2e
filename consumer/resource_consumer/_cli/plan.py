"""The `plan` command: a prediction, told as a run is."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from .._helm.chart import with_charts_rendered
from .._run.options import RunOptions
from .._run.prediction import Prediction
from .._scenario.manifest_paths import Paths
from .._scenario.reader import read_scenario
from .._views.live import open_console, unless_unwritable
from .._views.narrator import Narrator
from .._views.outputs import Outputs
from .closing import Results, run_and_summarise, say_aside
from .signals import ending_on_signals


def predict(
    scenario: str,
    outputs: Outputs,
    results: Results | None = None,
    manifests: Paths | None = None,
    workload: str | None = None,
    values: Sequence[str] | None = None,
) -> int:
    outputs.withdraw_verdict()
    console = open_console()
    manifests = with_charts_rendered(manifests, values)
    prediction = Prediction(read_scenario(scenario, manifests, workload), RunOptions(outputs=outputs))

    # No clock runs while this waits for a slow terminal, so it needs no thread.
    def say(line: str, style: str) -> None:
        with unless_unwritable(console):
            if console.is_terminal:
                console.print(Text(line, style))
            else:
                print(line)  # ten times as fast

    with prediction.stream.listening(Narrator(say), details=False), ending_on_signals(prediction):
        run = partial(prediction.run, say_aside)
        return run_and_summarise(prediction, run, console, [] if results is None else results)
