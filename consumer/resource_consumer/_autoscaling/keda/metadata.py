"""A trigger's `metadata`, read key by key. It keeps only what was asked for: the rest is addresses and passwords."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from ..._core.units import MAX_AMOUNT
from ..._errors import ConfigError

_SWITCH = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_LIKENESS = 0.88  # one slip in a key of nine letters


class Metadata:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {key: value.strip() for key, value in given.items() if value.strip()}
        self._asked: set[str] = set()
        self.kept: dict[str, str] = {}

    def peek(self, key: str) -> str:
        """Give a value that may be a secret, without keeping it."""
        return self._given.get(key, "")

    def has(self, key: str) -> bool:
        return key in self._given or f"{key}FromEnv" in self._given

    def text(self, key: str) -> str:
        if not key:
            return ""
        self._asked.add(key)
        if key in self._given:
            self.kept[key] = self._given[key]
        elif self.has(key):
            raise ConfigError(f"{key}FromEnv hides a value that the count depends on: write it as metadata.{key}")
        return self.peek(key)

    def choice(self, key: str, choices: Sequence[str]) -> str:
        text = self.text(key)
        if text and text not in choices:
            raise ConfigError(f"metadata.{key} is {text[:40]!r}: write one of {', '.join(choices)}")
        return text

    def switch(self, key: str, *, default: bool = False) -> bool:
        text = self.text(key)
        if text and text.lower() not in _SWITCH:
            raise ConfigError(f"metadata.{key} is {text[:40]!r}: write true or false")
        return _SWITCH.get(text.lower(), default)

    def number(self, key: str, kind: type[int] | type[float] = float) -> float | None:
        text = self.text(key)
        return parse_number(f"metadata.{key}", text, kind) if text else None

    def near_misses(self) -> Iterator[tuple[str, str]]:
        """Give each key that KEDA ignores and that looks like one it reads, with that one. Keep it, less its value."""
        asked = {key.lower(): key for key in sorted(self._asked)}
        activations = [key for key in asked if key.startswith("activation")]
        for key in self._given:
            meant = get_close_matches(key.lower(), asked, 1, _LIKENESS)
            if not meant and key.startswith("activation"):
                meant = activations
            if meant and key not in self._asked and not self.has(asked[meant[0]]):
                self.kept[key] = "ignored"
                yield key, asked[meant[0]]


def parse_number(where: str, text: str, kind: type[int] | type[float] = float) -> float:
    pattern = r"\+?[0-9]+" if kind is int else r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
    number = float(text) if re.fullmatch(pattern, text) else math.nan
    if not number <= MAX_AMOUNT:
        what = "a whole number" if kind is int else "a number"
        raise ConfigError(f"{where} is {text[:40]!r}: write {what} of 0 or more, with no unit")
    return round(number, 3)
