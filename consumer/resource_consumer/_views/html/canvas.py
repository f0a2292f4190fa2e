"""Panels stacked on one time axis, as the plain data that plotly's script draws."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

INK = "#1f2937"
_GRID = "#eceff3"
_HEADING = 46  # pixels above a panel, for its title and legend
_MARGIN = {"l": 64, "r": 12, "t": 28, "b": 30}
_LEGEND_ROW = 22
_LEGEND: Json = {"orientation": "h", "bgcolor": "#fff0", "font": {"size": 11}, "traceorder": "normal"}
_Y_AXIS = {"gridcolor": _GRID, "zerolinecolor": "#d5dae1", "rangemode": "tozero", "fixedrange": True}
_Y_AXIS |= {"automargin": True, "ticklabelstandoff": 6, "nticks": 5}


@dataclass(slots=True)
class Panel:
    title: str
    height: int
    traces: list[Json]
    axis: Json = field(default_factory=dict)

    @property
    def legend_entries(self) -> int:
        return sum(trace.get("showlegend", trace["type"] != "heatmap") for trace in self.traces)


class Canvas:
    def __init__(self, end: float) -> None:
        self.end = max(end, 0.001)
        self._unit, self._seconds = ("h", 3600) if end > 3 * 3600 else ("min", 60) if end > 600 else ("s", 1)

    def x(self, seconds: float) -> float:
        return round(seconds / self._seconds, 6)

    def until(self, end: float) -> "Canvas":
        """The same axis, for a run that is over sooner."""
        shorter = copy.copy(self)
        shorter.end = end
        return shorter

    def stack(self, panels: list[Panel], boundaries: list[float]) -> Json:
        """`boundaries` are the times at which a line crosses every panel. `narrow` is the layout for a phone."""
        data = [
            {**trace, "yaxis": f"y{_suffix(index)}", "legend": f"legend{_suffix(index)}"}
            for index, panel in enumerate(panels)
            for trace in panel.traces
        ]
        layout, narrow = (self._arrange(panels, boundaries, is_narrow=each) for each in (False, True))
        return {"data": data, "layout": layout, "narrow": narrow}

    def _arrange(self, panels: list[Panel], boundaries: list[float], *, is_narrow: bool) -> Json:
        """On a phone, a legend goes below its title, with two entries to a row."""
        legends = [_LEGEND_ROW * math.ceil(panel.legend_entries / 2) * is_narrow for panel in panels]
        height = sum(panel.height + _HEADING for panel in panels) + sum(legends[1:]) - _HEADING
        toolbar = _LEGEND_ROW * bool(panels[0].legend_entries and not is_narrow)  # or it would cover the first legend
        margin = _MARGIN | {"t": _MARGIN["t"] + legends[0] + toolbar}
        layout = self._layout(height, margin | ({"l": 40} if is_narrow else {}))
        layout["xaxis"] |= {"anchor": f"y{_suffix(len(panels) - 1)}"}
        layout |= {"dragmode": False} if is_narrow else {}  # or a finger could not scroll the page
        top = height + legends[0]
        for index, (panel, legend) in enumerate(zip(panels, legends, strict=True)):
            top -= legend
            domain = [(top - panel.height) / height, top / height]
            above = {"y": domain[1], "yanchor": "bottom", "yref": "paper", "xref": "paper"}
            left, right = {"x": 0, "xanchor": "left"}, {"x": 1, "xanchor": "right"}
            layout[f"yaxis{_suffix(index)}"] = {"domain": domain, **_Y_AXIS, **panel.axis}
            layout[f"legend{_suffix(index)}"] = above | (left if is_narrow else right) | _LEGEND
            title = {"yshift": 3 + legend, "text": panel.title, "showarrow": False, "font": {"size": 13, "color": INK}}
            layout["annotations"].append(above | left | title)
            if boundaries:
                path = "".join(f"M{self.x(t):f},{domain[0]:f}V{domain[1]:f}" for t in boundaries)
                line = {"color": "#9aa4b2", "width": 1, "dash": "dot"}
                layout["shapes"].append({"type": "path", "path": path, "xref": "x", "yref": "paper", "line": line})
            top -= panel.height + _HEADING
        return layout

    def _layout(self, height: int, margin: dict[str, int]) -> Json:
        return {
            "height": height + margin["t"] + margin["b"],
            "margin": margin,
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#566070"},
            "hovermode": "x",
            "hoverlabel": {
                "bgcolor": "#fff",
                "bordercolor": "#c5ccd6",
                "font": {"color": INK},
                "align": "left",
                "namelength": -1,
            },
            "barmode": "overlay",
            "showlegend": True,
            "annotations": [],
            "shapes": [],
            "xaxis": {
                "range": [0, self.x(self.end * 1.005)],
                "ticksuffix": f" {self._unit}",
                "hoverformat": ".2f",
                "ticks": "outside",
                "tickcolor": "#c5ccd6",
                "gridcolor": _GRID,
                "zeroline": False,
                "showspikes": True,
                "spikemode": "across",
                "spikethickness": 1,
                "spikedash": "solid",
                "spikecolor": "#9aa4b2",
            },
        }


def _suffix(index: int) -> str:
    """Of a panel's axis and legend."""
    return str(index + 1) if index else ""
