"""Panels stacked on one time axis, as the plain data that plotly's script draws."""

import copy
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

INK = "#1f2937"
_GRID = "#eceff3"
_HEADING = 46  # pixels above a panel, for its title and legend
_MARGIN = {"l": 64, "r": 12, "t": 28, "b": 30}


@dataclass(slots=True)
class Panel:
    title: str
    height: int
    traces: list[Json]
    axis: Json = field(default_factory=dict)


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
        """`boundaries` are the times at which a line crosses every panel."""
        height = sum(panel.height + _HEADING for panel in panels) - _HEADING
        layout = self._layout(height, last_axis=f"y{len(panels)}" if len(panels) > 1 else "y")
        data: list[Json] = []
        top = height
        for number, panel in enumerate(panels, start=1):
            suffix = str(number) if number > 1 else ""
            domain = [(top - panel.height) / height, top / height]
            above = {"y": domain[1], "yanchor": "bottom", "yref": "paper", "xref": "paper"}
            layout[f"yaxis{suffix}"] = {
                "domain": domain,
                "gridcolor": _GRID,
                "zerolinecolor": "#d5dae1",
                "rangemode": "tozero",
                "fixedrange": True,
                "automargin": True,
                "ticklabelstandoff": 6,
                "nticks": 5,
                **panel.axis,
            }
            layout[f"legend{suffix}"] = {**above, "x": 1, "xanchor": "right", "orientation": "h", "bgcolor": "#fff0"}
            font = {"size": 13, "color": INK}
            layout["annotations"].append(
                {**above, "x": 0, "xanchor": "left", "yshift": 3, "text": panel.title, "showarrow": False, "font": font}
            )
            data += [{**trace, "yaxis": f"y{suffix}", "legend": f"legend{suffix}"} for trace in panel.traces]
            if boundaries:
                path = "".join(f"M{self.x(t):f},{domain[0]:f}V{domain[1]:f}" for t in boundaries)
                line = {"color": "#9aa4b2", "width": 1, "dash": "dot"}
                layout["shapes"].append({"type": "path", "path": path, "xref": "x", "yref": "paper", "line": line})
            top -= panel.height + _HEADING
        return {"data": data, "layout": layout}

    def _layout(self, height: int, last_axis: str) -> Json:
        return {
            "height": height + _MARGIN["t"] + _MARGIN["b"],
            "margin": _MARGIN,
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
                "anchor": last_axis,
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
