"""How an interval's outcome appears in a chart."""

from textwrap import wrap

from ..._core.units import format_amount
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


def describe_amounts(delivery: Delivery) -> str:
    def amounts(values: Range) -> str:
        extremes = (format_amount(delivery.worst.resource, value) for value in (values.low, values.high))
        return " to ".join(dict.fromkeys(extremes)) if values.count else "nothing"

    return f"asked {amounts(delivery.asked)}, measured {amounts(delivery.measured)}"


def describe_outcome(delivery: Delivery) -> str:
    worst = delivery.worst
    # Plotly does not wrap a label.
    detail = wrap(worst.detail, 70, max_lines=3) if worst.detail else []
    return "<br>".join(["", f"<b>{worst.outcome.replace('_', ' ')}</b>", *map(text, detail)])
