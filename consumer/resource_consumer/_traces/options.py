"""What the user says about a trace, and how to ask for more."""

import json
import re
import shlex
from dataclasses import dataclass
from datetime import tzinfo

from .._core.units import MAX_DURATION, parse_duration, parse_quantity
from .._errors import ConfigError

DAY = 86400
COUNTER = "counter"
GAUGE = "gauge"


@dataclass(frozen=True, slots=True)
class TraceOptions:
    """`start` and `end` are the keys `from` and `to`."""

    series: str | None = None
    unit: str | None = None
    scale: float | None = None
    peak: str | None = None
    start: str | None = None
    end: str | None = None
    timezone: tzinfo | None = None
    step: float | None = None
    speed: float | None = None
    type: str | None = None
    as_flags: bool = False

    def line(self, key: str, value: str) -> str:
        """Write an option as the user would, as a flag or as a key, for a message."""
        if self.as_flags:
            return f"`--{key} {shlex.quote(value)}`"
        plain = re.fullmatch(r"\w[\w./:+-]*", value)
        return f"`{key}: {value if plain else json.dumps(value, ensure_ascii=False)}`"


def parse_span(value: object) -> float:
    """Parse a duration that may also have days and weeks, as in Prometheus and k6."""
    found = re.fullmatch(r"(?:([0-9]{1,3})w)?(?:([0-9]{1,4}(?:\.[0-9]+)?)d)?(.*)", str(value).strip(), re.DOTALL)
    if not found or not (found[1] or found[2]):
        return parse_duration(value)
    seconds = (7 * int(found[1] or 0) + float(found[2] or 0)) * DAY + parse_duration(found[3] or 0)
    if seconds > MAX_DURATION:
        raise ConfigError(f"duration {value} is out of range: give up to {MAX_DURATION // DAY}d")
    return seconds


def parse_step(value: object) -> float:
    seconds = parse_span(value)
    if seconds < 0.001:
        raise ConfigError(f"a step of {value} leaves no time between samples: give one such as 30s")
    return seconds


def parse_factor(value: object) -> float:
    if not re.fullmatch(r"[0-9.]+([eE][-+]?[0-9]+)?", str(value).strip()) or parse_quantity(value) <= 0:
        raise ConfigError(f"{value!r} is not a factor: write a number above 0, such as 0.1 or 60")
    return float(parse_quantity(value))


def parse_type(value: object) -> str:
    if value not in (COUNTER, GAUGE):
        raise ConfigError(f"{value!r} is not a type: write {COUNTER} for a running total, or {GAUGE} for a level")
    return str(value)


def parse_timezone(value: object) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(str(value))
    except (KeyError, ValueError, OSError):
        raise ConfigError(f"{value!r} is not a time zone: write one such as Europe/Berlin or UTC") from None
