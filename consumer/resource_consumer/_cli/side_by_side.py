"""How `compare` and `tune` show what they have found."""

from collections.abc import Sequence

from rich.text import Text

from .._core.comparison import Comparison
from .._run.folded_run import FoldedRun
from .._views.comparison import comparison_lines
from .._views.html.comparison import ShownRun, render_comparison
from .._views.live import open_console, unless_unwritable
from .._views.markdown import comparison_markdown
from .._views.outputs import Outputs, write_file
from .._views.text import one_line, printable


def show(
    title: str,
    comparison: Comparison,
    runs: Sequence[FoldedRun],
    outputs: Outputs,
    more: Sequence[str] = (),
) -> None:
    """Print the comparison and write its files. `more` are lines for the terminal alone."""
    console = open_console()
    with unless_unwritable(console):
        console.print(Text("\n".join([*comparison_lines(comparison), *map(printable, more)])))
        last = [*comparison.conclusion, comparison.verdict] if comparison.gate else comparison.conclusion
        console.print(Text("\n".join(map(one_line, last)), "bold"))
    if outputs.report is not None:
        shown = {run.name: ShownRun(run.summary, run.history) for run in runs}
        write_file(outputs.report, lambda: render_comparison(title, comparison, shown).encode())
    if outputs.markdown is not None:
        is_predicted = all(run.summary.predicted for run in runs)
        write_file(outputs.markdown, comparison_markdown(title, comparison, is_predicted=is_predicted).encode)
