"""Wording that several views share."""

import re
from collections.abc import Mapping, Sequence

from .._core.events import AutoscalerRead, Event, LoadJudged
from .._core.load import label
from .._core.units import format_amount

MILESTONES = {
    "load_sent": "load sent",
    "load_delivered": "load delivered",
    "hpa_saw": "HPA saw it",
    "hpa_decided": "HPA decided",
    "pods_ready": "pods ready",
}
# Control characters would drive a terminal or break XML; lone surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Users' and servers' text with every unprintable character spelt out. Tabs and line feeds stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def measured_text(resource: str, measured: float | None) -> str:
    return "-" if measured is None else format_amount(resource, measured)


def reader_of(event: AutoscalerRead) -> str:
    return "HPA" if event.activation is None else "KEDA"


def worst_of(totals: Sequence[LoadJudged]) -> LoadJudged:
    return max(totals, key=lambda total: (total.outcome.failed, total.outcome.left_out, total.outcome != "delivered"))


def interval_line(totals: Sequence[LoadJudged]) -> str:
    """One interval, each resource as measured/asked."""
    first, worst = totals[0], worst_of(totals)
    columns = [
        f"{label(total.resource)} "
        f"{measured_text(total.resource, total.measured):>7}/{format_amount(total.resource, total.asked):<6}"
        for total in totals
    ]
    outcome = worst.outcome.replace("_", " ") + (f" ({worst.detail})" if worst.outcome.failed else "")
    return f"tick {first.tick:<3} x{first.replicas:<2} {' '.join(columns)} {outcome}"


def describe_milestones(milestones: Mapping[str, float]) -> str:
    """Each as the time since the load was sent, in the order in which they should come."""
    origin = milestones.get("load_sent", min(milestones.values()))
    return ", ".join(
        f"{text} {milestones[key] - origin:+.3f}s" for key, text in MILESTONES.items() if key in milestones
    )


def stamped(event: Event, text: str) -> str:
    return f"{event.t:7.1f}s  {one_line(text)}"
