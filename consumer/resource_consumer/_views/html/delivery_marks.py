"""How an interval's outcome appears in a chart."""

from textwrap import wrap

from ..._core.units import format_load_range
from .canvas import Json
from .lines import GREEN, GREY, ORANGE, RED
from .series import Delivery, Range
from .wording import text

STRONG = {"good": GREEN, "neutral": GREY, "warning": ORANGE, "bad": RED}
PALE = {"good": "#c6ecd3", "neutral": "#e5e7eb", "warning": "#fbc96b", "bad": "#f47c7c"}
LEGEND = {"good": "delivered", "neutral": "not judged", "warning": "warning", "bad": "not delivered"}


def mark_style(name: str, tone: str) -> Json:
    """Marks of the mild tones are invisible: they are there to be hovered over."""
    shown = tone in ("warning", "bad")
    marker = {"color": STRONG[tone], "size": 7, "opacity": int(shown)}
    trace = {"type": "scatter", "mode": "markers", "name": name, "marker": marker, "hoverinfo": "text"}
    return {**trace, "showlegend": shown}


def describe_amounts(delivery: Delivery, *, is_predicted: bool = False) -> str:
    def amounts(values: Range) -> str:
        return format_load_range(delivery.worst.resource, values.low, values.high) if values.count else "nothing"

    asked, measured = load_names(is_predicted=is_predicted)
    return f"{asked} {amounts(delivery.asked)}, {measured} {amounts(delivery.measured)}"


def load_names(*, is_predicted: bool) -> tuple[str, str]:
    """Name the load that was asked for, and the part of it that the pods took."""
    return ("demand", "used") if is_predicted else ("asked", "measured")


def describe_outcome(delivery: Delivery) -> str:
    worst = delivery.worst
    # Plotly does not wrap a label.
    detail = wrap(worst.detail, 70, max_lines=3) if worst.detail else []
    return "<br>".join(["", f"<b>{worst.outcome.replace('_', ' ')}</b>", *map(text, detail)])
