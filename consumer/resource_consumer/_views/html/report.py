"""Puts the page together."""

from ..._core.events import Event, Result
from ..summary import Summary
from . import sections
from .charts import draw_figure
from .driver_charts import draw_driver_figure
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
        drawn = {"chart": draw_figure(summary, history), "driver-chart": draw_driver_figure(summary, history)}
        figures = {key: figure for key, figure in drawn.items() if figure}
        chart = sections.charts(summary, history) if "chart" in figures else ""
        autoscaler = [sections.figures(summary, history), chart, sections.steps(summary), sections.decisions(history)]
        driver = sections.driver(summary, history, has_chart="driver-chart" in figures)
        is_the_cause = summary.ended and summary.ended.result is Result.UNDELIVERED
        parts = [driver, *autoscaler] if is_the_cause else [*autoscaler, driver]
        body = [sections.header(summary), *parts, sections.timeline(history.timeline), sections.scenario(summary)]
        return render_page(sections.title(summary), "\n".join(body), figures)
