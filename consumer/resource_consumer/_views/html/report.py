"""Puts the page together."""

from ..._core.events import Event, Result
from ..summary import Summary
from . import sections
from .charts import draw_figure
from .driver_charts import draw_driver_figure
from .header import header, title
from .history import History
from .page import notes_section, render_page
from .wording import text


class HtmlReport:
    """A listener. `summary` is fed separately, with the same events."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._history = History()

    def __call__(self, event: Event) -> None:
        self._history(event)

    def render(self) -> str:
        summary = self._summary
        history = self._history
        drawn = {"chart": draw_figure(summary, history), "driver-chart": draw_driver_figure(summary, history)}
        figures = {key: figure for key, figure in drawn.items() if figure}
        autoscaler = [
            sections.figures(summary, history),
            sections.charts(summary, history) if "chart" in figures else "",
            sections.steps(summary),
            sections.decisions(history, summary.calendar),
        ]
        driver = "" if summary.predicted else sections.driver(summary, history, has_chart="driver-chart" in figures)
        is_the_cause = summary.ended and summary.ended.result is Result.UNDELIVERED
        body = [
            header(summary),
            *([driver, *autoscaler] if is_the_cause else [*autoscaler, driver]),
            sections.timeline(history.timeline, summary.calendar),
            notes_section("How this was worked out", [text(each, 1000) for each in history.timeline.notes]),
            sections.scenario(summary),
        ]
        return render_page(title(summary), "\n".join(body), figures)
