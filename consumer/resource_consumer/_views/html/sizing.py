"""Under a VPA: what a pod uses, requests and is limited to, against the recommendation and its bounds."""

from collections import defaultdict
from collections.abc import Mapping

from ..._core.events import PodDescribed, RecommendationChanged
from .canvas import Canvas, Json, Panel
from .lines import BLUE, GREY, ORANGE, UNITS, VIOLET, held, outline, styled_line
from .series import Range, Series
from .wording import resource_name

_BAND = "rgba(147,51,234,0.10)"


class Sizing:
    """Of the container that takes the load, as means over the pods. `series` are by name and resource."""

    def __init__(self) -> None:
        self.series: defaultdict[tuple[str, str], Series[Range]] = defaultdict(Series)
        self._pod: PodDescribed | None = None

    def add(self, event: PodDescribed | RecommendationChanged) -> None:
        parts: Mapping[str, Mapping[str, float]] = {}
        if isinstance(event, PodDescribed):
            self._pod = event
            parts = event.resized or {}
        elif not event.container:
            parts = {"target": event.target, "lower": event.lower, "upper": event.upper}
        for name, amounts in parts.items():
            for resource, amount in amounts.items():
                self.series[name, resource].add(event.t, event.t, Range.of(amount))

    def add_usage(self, resource: str, start: float, end: float, total: float | None, ready: int) -> None:
        if self._pod and self._pod.resized and ready and total is not None:
            each = total / ready + self._pod.baseline.get(resource, 0)
            self.series["usage", resource].add(start, end, Range.of(each))


def sizing_panels(canvas: Canvas, sizing: Sizing) -> list[Panel]:
    return [_panel(canvas, sizing, resource) for resource in UNITS if ("target", resource) in sizing.series]


def _panel(canvas: Canvas, sizing: Sizing, resource: str) -> Panel:
    unit, per_unit = UNITS[resource]
    series = {name: each for (name, of), each in sizing.series.items() if of == resource}
    traces: list[Json] = []
    if usage := series.get("usage"):
        spans = [(bucket.start, bucket.end, bucket.value) for bucket in usage]
        traces.append(styled_line("usage", BLUE, 1.25) | outline(canvas, spans, per_unit))
    styles = {
        "limits": styled_line("limit", GREY, 1.5, "dot"),
        "requests": styled_line("request", ORANGE, 2.5),
        "target": styled_line("recommended", VIOLET, 1.75, "dash"),
    }
    traces += [style | held(canvas, series[name], per_unit) for name, style in styles.items() if name in series]
    # A young VPA's upper bound is many times its target, and would flatten the rest.
    top = 1.15 * max(y for trace in traces for y in trace["y"] if y is not None)
    if "lower" in series and "upper" in series:
        lower, upper = (held(canvas, series[name], per_unit) for name in ("lower", "upper"))
        band = {"x": lower["x"] + upper["x"][::-1], "y": lower["y"] + [min(y, top) for y in upper["y"][::-1]]}
        traces.insert(0, styled_line("its bounds", _BAND, 0) | band | {"fill": "toself", "fillcolor": _BAND})
    axis = {"ticksuffix": unit, "exponentformat": "none", "range": [0, top]}
    return Panel(f"<b>{resource_name(resource)}</b>, each pod", 150, traces, axis)
