"""What `compare` and `tune` have found, as plain data for the terminal, the report and the summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .events import Result


class Table(NamedTuple):
    """The first row has the headings."""

    title: str
    rows: Sequence[Sequence[str]]


class TradeOff(NamedTuple):
    """One set of settings. Few have a `mark`, such as "today"."""

    cost: float
    service_seconds: float
    settings: str
    mark: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """`verdict` is a few words. `brief_tables` stand for `tables` in a summary."""

    verdict: str
    conclusion: Sequence[str]
    gate: Result | None = None  # its result, if this is a gate
    tables: Sequence[Table] = ()
    brief_tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    trade_offs: Sequence[TradeOff] = ()
    cost: str = "core-hours"  # what their `cost` is in
    service: str = "overloaded"  # what their `service_seconds` are
    service_bound: float | None = None

    @property
    def has_trade_off(self) -> bool:
        """Say whether the settings differ in service, so that there is something to plot."""
        return len({round(each.service_seconds, 1) for each in self.trade_offs}) > 1
