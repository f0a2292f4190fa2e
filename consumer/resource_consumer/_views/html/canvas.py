"""Panels stacked on one time axis, as the plain data that plotly's script draws."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..._core.calendar import Calendar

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
    """The time axis has the dates of `calendar`, if that has any."""

    def __init__(self, end: float, calendar: Calendar) -> None:
        self.end = max(end, 0.001)
        self.calendar = calendar
        self._unit, self._seconds = _time_unit(end)

    def x(self, t: float) -> float | str:
        if self.calendar.has_dates:  # as text, because plotly moves a number into the browser's zone
            return self.calendar.wall_clock(t).isoformat(" ", "milliseconds").removesuffix(".000")
        return round(t / self._seconds, 6)

    def width(self, seconds: float) -> float:
        """Give the length of a bar. On an axis of dates, plotly takes milliseconds."""
        return round(seconds * 1000) if self.calendar.has_dates else round(seconds / self._seconds, 6)

    def _x_in_path(self, t: float) -> str:
        x = self.x(t)
        return x.replace(" ", "_") if isinstance(x, str) else f"{x:f}"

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
        legends = [_LEGEND_ROW * math.ceil(panel.legend_entries / 2) if is_narrow else 0 for panel in panels]
        height = sum(panel.height + _HEADING for panel in panels) + sum(legends[1:]) - _HEADING
        # Or the toolbar would cover the first legend.
        toolbar = _LEGEND_ROW if panels[0].legend_entries and not is_narrow else 0
        margin = _MARGIN | {"t": _MARGIN["t"] + legends[0] + toolbar}
        layout = self._layout(height, margin | ({"l": 40} if is_narrow else {}))
        layout["xaxis"] |= {"anchor": f"y{_suffix(len(panels) - 1)}"}
        if is_narrow:
            layout["dragmode"] = False  # or a finger could not scroll the page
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
                path = "".join(f"M{self._x_in_path(t)},{domain[0]:f}V{domain[1]:f}" for t in boundaries)
                line = {"color": "#9aa4b2", "width": 1, "dash": "dot"}
                layout["shapes"].append({"type": "path", "path": path, "xref": "x", "yref": "paper", "line": line})
            top -= panel.height + _HEADING
        return layout

    def _time_labels(self) -> Json:
        if not self.calendar.has_dates:
            return {"ticksuffix": f" {self._unit}", "hoverformat": ".2f"}
        title = {"text": self.calendar.zone_name, "standoff": 4}
        return {"type": "date", "hoverformat": "%Y-%m-%d %H:%M:%S", "title": title, "automargin": True}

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
                **self._time_labels(),
                "range": [self.x(0), self.x(self.end * 1.005)],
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


def _time_unit(end: float) -> tuple[str, int]:
    """Give the unit's name and its seconds."""
    if end > 3 * 3600:
        return "h", 3600
    return ("min", 60) if end > 600 else ("s", 1)


def _suffix(index: int) -> str:
    """Give what plotly appends to the names of a panel's axis and legend."""
    return str(index + 1) if index else ""
