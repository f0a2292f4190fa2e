"""What a benchmark reports."""

from typing import NamedTuple


class SkipError(Exception):
    """This machine cannot run the rest of the benchmark. The message says why."""


class Figure(NamedTuple):
    what: str
    measured: str
    goal: str = ""
    is_met: bool | None = None  # None for a figure given only for comparison

    def __str__(self) -> str:
        verdict = "" if self.is_met is None else f"{'met' if self.is_met else 'MISSED'}: {self.goal}"
        return f"{self.what:<58} {self.measured:<30} {verdict}".rstrip()
