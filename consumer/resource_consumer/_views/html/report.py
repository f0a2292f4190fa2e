"""Puts the page together."""

from ..._core.events import Event
from ..summary import Summary
from . import sections
from .charts import draw_figure
from .history import History
from .page import render_page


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
        parts = [sections.header(summary, history), sections.charts(summary, history) if figure else ""]
        parts += [sections.steps(summary), sections.replicas(history.replicas), sections.timeline(history.timeline)]
        body = "\n".join([*parts, sections.scenario(summary)])
        return render_page(sections.title(summary), body, {"chart": figure} if figure else {})
