"""Puts the page together."""

import json
from importlib.resources import files
from string import Template

from ..._core.events import Event
from ..summary import Summary
from . import sections
from .charts import draw_figure
from .history import History


def _plotly_script() -> str:
    # Read as a file, because the image keeps none of plotly's Python.
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


class HtmlReport:
    """A listener. `summary` is fed separately, with the same events."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._history = History()

    def __call__(self, event: Event) -> None:
        self._history(event)

    def render(self) -> str:
        summary, history = self._summary, self._history
        figure = draw_figure(summary, history)
        return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
            title=sections.title(summary),
            header=sections.header(summary, history),
            charts=sections.charts(summary, history) if figure else "",
            steps=sections.steps(summary),
            replicas=sections.replicas(history.replicas),
            timeline=sections.timeline(history.timeline),
            scenario=sections.scenario(summary),
            # No "<" is left, so no text can end the script element that holds this.
            figure=json.dumps(figure, separators=(",", ":")).replace("<", "\\u003c"),
            plotly=_plotly_script() if figure else "",
        )
