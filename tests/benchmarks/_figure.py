"""What a benchmark reports."""

from typing import NamedTuple


class SkipError(Exception):
    """This machine cannot run the rest of the benchmark. The message says why."""


class Limit(NamedTuple):
    """What holds in place of a goal that is known to be out of reach. docs/figures.md lists each."""

    bound: str
    holds: bool
    cause: str


class Figure(NamedTuple):
    what: str
    measured: str
    goal: str = ""
    is_met: bool | None = None  # None for a figure given only for comparison
    limit: Limit | None = None

    @property
    def fails(self) -> bool:
        return self.is_met is False and not (self.limit and self.limit.holds)

    def __str__(self) -> str:
        return f"{self.what:<58} {self.measured:<30} {self._verdict()}".rstrip()

    def _verdict(self) -> str:
        if self.is_met is None:
            return ""
        if self.is_met:
            return f"met: {self.goal}"
        if not self.limit:
            return f"MISSED: {self.goal}"
        if self.limit.holds:
            return f"missed: {self.goal}; within its limit ({self.limit.bound}), since {self.limit.cause}"
        return f"MISSED: {self.goal}, and its limit ({self.limit.bound})"
