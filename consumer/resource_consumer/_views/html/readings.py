"""What the autoscaler read of each metric, as it read it, against its target."""

from collections import defaultdict

from ..._core.events import AutoscalerRead
from .canvas import Canvas, Json, Panel
from .lines import ORANGE, TEAL, UNITS, VIOLET, held, styled_line
from .series import Range, Series
from .wording import resource_name, text

_MOST_METRICS = 8


class _Metric:
    """KEDA's own polls are of the whole value, and the HPA's readings may be means, so each has its line."""

    def __init__(self) -> None:
        self.target_type = ""
        self.series: defaultdict[str, Series[Range]] = defaultdict(Series)
        self._shown: dict[str, float | None] = {}

    def show(self, t: float, **lines: float | None) -> None:
        """Any other line ends here."""
        for name, value in (dict.fromkeys(self._shown) | lines).items():
            if value != self._shown.get(name):
                self._shown[name] = value
                self.series[name].add(t, t, Range.of(value))


class Readings:
    def __init__(self) -> None:
        self.metrics: defaultdict[tuple[str, str], _Metric] = defaultdict(_Metric)

    def add(self, event: AutoscalerRead, ready: int) -> None:
        metric = self.metrics[event.resource, event.container]
        value = event.value
        kind = event.target_type
        if not kind and event.total is not None:  # an older record has only our estimate of the total
            kind = "AverageValue" if "a pod" in event.text else "Value"
            value = event.total / (max(event.pods or ready, 1) if kind == "AverageValue" else 1)
        if event.activation is None:
            metric.target_type = kind or metric.target_type
            metric.show(event.t, read=value, target=event.target)
        else:
            metric.show(event.t, polled=value, activation=event.activation)


def reading_panels(canvas: Canvas, readings: Readings, *, is_sparse: bool) -> list[Panel]:
    """If it `is_sparse`, only the readings that led to a change are known, and no line may join them."""
    shown = [(key, metric) for key, metric in readings.metrics.items() if metric.series.keys() & {"read", "polled"}]
    return [_panel(canvas, *key, metric, is_sparse) for key, metric in shown[:_MOST_METRICS]]


def _panel(canvas: Canvas, resource: str, container: str, metric: _Metric, is_sparse: bool) -> Panel:
    unit, per_unit = ("%", 1) if metric.target_type == "Utilization" else UNITS.get(resource, ("", 1))
    styles = {
        "target": styled_line("target", ORANGE, 1.5, "dash"),
        "activation": styled_line("active above", TEAL, 1.5, "dot"),
        "polled": styled_line("KEDA read, in all", TEAL, 1.75),
        "read": styled_line("autoscaler read", VIOLET, 1.75),
    }
    traces: list[Json] = []
    for name, series in ((name, metric.series[name]) for name in styles if name in metric.series):
        dots = is_sparse and name in ("read", "polled")
        traces.append(
            styles[name] | (_dots(canvas, series, per_unit, styles[name]) if dots else held(canvas, series, per_unit))
        )
    what = {"Utilization": "utilization", "AverageValue": "for each pod"}.get(metric.target_type, "as read")
    whose = f" of {text(container, 40)}" if container else ""
    when = ", at each change" if is_sparse else ""
    title = f"<b>{resource_name(resource)}</b>{whose}, {what}{when}"
    return Panel(title, 120, traces, {"ticksuffix": unit, "exponentformat": "none"})


def _dots(canvas: Canvas, series: Series[Range], per_unit: float, style: Json) -> Json:
    points = [(each.start, y) for each in series if each.value.count for y in sorted({each.value.low, each.value.high})]
    return {
        "x": [canvas.x(t) for t, _ in points],
        "y": [round(y / per_unit, 3) for _, y in points],
        "mode": "markers",
        "marker": {"color": style["line"]["color"], "size": 4},
        "hoverinfo": "y+name",
    }
