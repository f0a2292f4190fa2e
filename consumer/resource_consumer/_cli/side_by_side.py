"""How `compare` and `tune` show what they have found."""

from collections.abc import Sequence

from rich.text import Text

from .._core.comparison import Comparison
from .._run.folded_run import FoldedRun
from .._views.comparison import comparison_lines
from .._views.html.comparison import ShownRun, render_comparison
from .._views.live import open_console, unless_unwritable
from .._views.outputs import write_file
from .._views.text import one_line, printable


def show(
    title: str, comparison: Comparison, runs: Sequence[FoldedRun], report: str | None, more: Sequence[str] = ()
) -> None:
    """`more` are lines for the terminal alone."""
    with unless_unwritable(console := open_console()):
        console.print(Text("\n".join([*comparison_lines(comparison), *map(printable, more)])))
        console.print(Text("\n".join(map(one_line, comparison.conclusion)), "bold"))
    if report is not None:
        shown = {run.name: ShownRun(run.summary, run.history) for run in runs}
        write_file(report, lambda: render_comparison(title, comparison, shown).encode())
