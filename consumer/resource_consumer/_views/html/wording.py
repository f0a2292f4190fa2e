"""How text and verdicts appear, on the page and in its charts alike."""

import html

from ..._core.events import Outcome, Result
from ..._core.load import EXTERNAL, label
from ..text import printable

# Tones, mildest first. The page's style sheet has a class for each.
TONES = ("good", "neutral", "warning", "bad")


def text(raw: str, limit: int = 2000) -> str:
    """Escape text for the page's elements and for plotly, which reads the same entities. Not for attributes."""
    if len(raw) > limit:  # pods' names differ at their ends
        raw = f"{raw[: limit // 2]}…{raw[-(limit // 2) :]}"
    return html.escape(printable(raw), quote=False)


def resource_name(resource: str) -> str:
    return text(label(resource), 60) + (" (external)" if resource.startswith(EXTERNAL) else "")


def outcome_tone(outcome: Outcome) -> str:
    if outcome in (Outcome.SATURATED, Outcome.BELOW_IDLE, Outcome.UNVERIFIED):
        return "warning"
    if outcome.failed:
        return "bad"
    return "neutral" if outcome.left_out else "good"


def result_tone(result: str) -> str:
    if result in (Result.INCONCLUSIVE, Result.UNVERIFIED, Result.INTERRUPTED, "unfinished", "incomplete"):
        return "warning"
    if result in ("completed", "as expected"):
        return "neutral"
    return "good" if result == Result.PASSED else "bad"
