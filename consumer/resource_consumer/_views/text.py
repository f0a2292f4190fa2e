"""Wording that several views share."""

import re
from collections.abc import Mapping

from .._core.events import AutoscalerRead
from .._core.units import format_load, format_loads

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


def measured_of_asked(resource: str, measured: float | None, asked: float) -> str:
    if measured is None:
        return f"- of {format_load(resource, asked)}"
    measured_text, asked_text = format_loads(resource, measured, asked)
    if not asked and measured_text == asked_text:
        return asked_text
    return f"{measured_text} of {asked_text}"


def reader_of(event: AutoscalerRead) -> str:
    return "HPA" if event.activation is None else "KEDA"


def describe_milestones(milestones: Mapping[str, float]) -> str:
    """Each as the time since the load was sent, in the order in which they should come."""
    origin = milestones.get("load_sent", min(milestones.values()))
    return ", ".join(
        f"{text} {milestones[key] - origin:+.3f}s" for key, text in MILESTONES.items() if key in milestones
    )
