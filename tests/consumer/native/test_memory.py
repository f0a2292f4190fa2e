"""A native copy of a record behaves as the plain one does."""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil
import pytest

from resource_consumer._native.memory import copy_plain, to_native


class Point(NamedTuple):
    time: float
    pods: int


@dataclass(slots=True)
class Row:
    number: int = 0
    is_on: bool = False
    point: Point = Point(0.0, 0)  # noqa: RUF009


@dataclass(slots=True)
class Column:
    numbers: list[float] = field(default_factory=list)


@dataclass(slots=True)
class Table:
    rows: list[Row] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    first: Column = field(default_factory=Column)


def contents(table):
    rows = [(each.number, each.is_on, each.point.time, each.point.pods) for each in table.rows]
    columns = [each.numbers[:] for each in (table.first, *table.columns)]
    return rows, [(each.time, each.pods) for each in table.points[-3:]], columns


def edit(table, rng):
    number, index = rng.randrange(-(2**62), 2**62), rng.randrange(-len(table.rows), len(table.rows) + 1)
    row = Row(number, rng.random() < 0.5, Point(rng.random(), 3))
    match rng.randrange(7):
        case 0:
            table.rows.insert(abs(index), row)
        case 1 if index < len(table.rows):
            del table.rows[index]
        case 2 if index < len(table.rows):
            table.rows[index].point = Point(1.5, number)
        case 3:
            table.points.append(row.point)
        case 4:
            table.columns.append(Column([rng.random()] * rng.randrange(3)))
        case 5:
            rng.choice([table.first, *table.columns]).numbers.extend([1.0, rng.random()])
        case _:
            table.rows.append(row)


@pytest.mark.parametrize("seed", range(10))
def test_edits_and_copies_give_the_same_contents(seed):
    plain, native = Table(), to_native(Table, Table())
    for turn in range(300):
        for table in (plain, native):
            edit(table, random.Random(seed * 1000 + turn))
        assert contents(native) == contents(plain)
        if turn % 50 == 49:
            originals, before = (plain, native), contents(plain)
            plain, native = copy_plain(plain), to_native(Table, native)
            for table in (plain, native):
                table.columns[0].numbers.append(7.0)
                table.rows[0].number = 7
            assert [*map(contents, originals)] == [before, before]


def test_an_index_beyond_the_end_is_refused():
    with pytest.raises(IndexError):
        to_native(Table, Table(rows=[Row()])).rows[1]


def test_the_lists_are_freed_with_the_copy():
    table, process = Table(columns=[Column([1.0] * 250_000)], first=Column([1.0] * 250_000)), psutil.Process()
    native, before = to_native(Table, table), process.memory_info().rss
    for _ in range(200):  # 800 MB in all
        to_native(Table, native)
    assert process.memory_info().rss - before < 100e6
