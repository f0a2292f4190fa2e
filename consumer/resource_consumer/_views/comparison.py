"""A comparison, or the result of tuning, for the terminal."""

import math
from collections.abc import Iterator

from .._core.comparison import Comparison, Table
from .._core.units import format_duration
from .text import one_line

_WIDTH, _HEIGHT = 60, 10


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """Give all lines but the conclusion."""
    yield from map(one_line, comparison.notes)
    for number, table in enumerate(comparison.tables):
        yield from table_lines(table)
        if number == 0 and len(comparison.trade_offs) > 2 and comparison.has_trade_off:
            yield from _plot(comparison)
    yield ""
    yield from (f"warning: {one_line(each)}" for each in comparison.warnings)


def table_lines(table: Table) -> Iterator[str]:
    rows = [[*map(one_line, row)] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("", table.title)
    yield from (("  " + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _plot(comparison: Comparison) -> Iterator[str]:
    """Overload spans many powers of ten, so its axis is logarithmic."""
    offers = comparison.trade_offs
    costs = [each.cost for each in offers]
    overloads = [each.service_seconds for each in offers]
    low, high = math.log1p(min(overloads)), math.log1p(max(overloads))
    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    for each in sorted(offers, key=lambda each: bool(each.mark)):
        column = round((math.log1p(each.service_seconds) - low) / ((high - low) or 1) * (_WIDTH - 1))
        row = grid[round((max(costs) - each.cost) / ((max(costs) - min(costs)) or 1) * (_HEIGHT - 1))]
        row[column] = "*" if row[column].isalpha() else each.mark[:1].upper() or "."
    labels = [f"{max(costs):.4g}", *[""] * (_HEIGHT - 2), f"{min(costs):.4g}"]
    least, most = (format_duration(round(each)) for each in (min(overloads), max(overloads)))
    yield from ("", f"  {comparison.cost} (T today, P proposed, * both)")
    yield from (f"  {label:>9} |{''.join(row)}".rstrip() for label, row in zip(labels, grid, strict=True))
    yield f"{'+':>13}{'-' * _WIDTH}"
    title = f"{comparison.service}, on a log scale"
    yield f"{'':13}{least}{title:^{_WIDTH - len(least) - len(most)}}{most}"
