"""What a table's first rows show: its separator, its header, and what each column is for."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice, pairwise
from typing import TypeAlias

from .._errors import ConfigError
from .numbers import MISSING, is_number
from .text_file import TextFile
from .times import epoch_seconds, has_date, is_time

Row: TypeAlias = list[str]

_SEPARATORS = "\t;|, "  # the comma and the space are last, since cells between the others may hold them
_NO_SEPARATOR = "\x1f"
_ROWS_SEEN = 60
_CELLS_SEEN = 5000
_TIME_NAME = re.compile(
    r"[#_@ ]*(time ?_?(stamp)?|date ?_?(time)?|ts|t|ds|epoch|unix_?(time)?|elapsed|offset|sec(ond)?s?|minutes?|hours?)"
    r"([ _(\[]+(utc|unix|epoch|ms|s|sec|seconds|millis|min|minutes|h|hours)[)\]]?)?",
    re.IGNORECASE,
)
# These tell series apart even where their cells are numbers, or empty at first.
_LABEL_NAME = re.compile(
    r"(namespace|pod|container|node|host|instance|machine|series|job)(_?(name|id))?|name|code|status|version"
)
_INSTANT_NAME = re.compile(
    r"([\W_]|begin|start|end|stop|from|to|at|time|stamp|date|epoch|unix|utc|interval|period|window|second|milli|m|s)++",
    re.IGNORECASE,
)
_AMERICAN_DATE = re.compile(r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* [0-9]{1,2}[a-z]*,? [0-9]{4}")
_NAME = re.compile(r"(?!.* [0-9]+[.,][0-9]+$).*[^\W\d].*")  # has a letter, and is not a word before a number
_COMMENT_NAME = re.compile(r"(note|comment|remark|description|annotation)s?")


class _Kind(Enum):
    EMPTY = auto()
    TIME = auto()
    NUMBER = auto()
    TEXT = auto()


@dataclass(frozen=True, slots=True)
class Layout:
    """Columns are given by index. `time` has two where the date and the time of day are apart."""

    separator: str
    decimal_mark: str  # if the file names one, or its dates show its locale
    first_row: int
    header: Row
    names: Row
    time: Sequence[int]
    labels: Sequence[int]
    values: Sequence[int]


def rows_of(file: TextFile, separator: str) -> Iterator[tuple[int, Row]]:
    """Yield each row with the number of its last line."""
    with file.open() as text:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            raise ConfigError(f"line {reader.line_num} is not CSV ({error}): look for an unclosed quote") from None


def find_layout(file: TextFile) -> Layout:
    declared = dict(re.findall(r'(?im)^"?(sep|decimal)=([\t;|,. ])', file.head[:100]))
    mark = declared.get("decimal", "")
    # csv.Sniffer is misled by title rows and by decimal commas.
    for separator in [*declared.get("sep", _SEPARATORS), _NO_SEPARATOR]:
        rows = _first_rows(file, separator)
        filled = [row for row in rows if any(row)]
        lower = filled[len(filled) // 2 :]
        if separator != _NO_SEPARATOR and 2 * sum(len(row) > 1 for row in lower) < len(lower):
            continue
        width = max(map(len, lower), default=0)
        kinds = [_usual_kind(lower, column) for column in range(width)]
        first = _first_data_row(rows, kinds)
        if first is None or (width < 2 and separator != _NO_SEPARATOR):
            continue
        header = _header(rows[:first], width)
        layout = _assign_columns(separator, mark, rows, first, header)
        # One column of numbers such as 1,5 or 512 MiB only seems to be two.
        is_one_column = separator == " " or (separator == "," and any(map(any, rows[:first])) and not header)
        if layout.time or not is_one_column:
            return layout
    raise ConfigError("it has no rows of numbers: give CSV with a row for each time, or JSON from Prometheus")


def _first_rows(file: TextFile, separator: str) -> list[Row]:
    rows: list[Row] = []
    with closing(rows_of(file, separator)) as every_row:  # type: ignore[type-var]
        for _, row in islice(every_row, _ROWS_SEEN):
            is_setting = row and re.match("(?i)(sep|decimal)=", row[0])
            rows.append([] if is_setting else [cell.strip() for cell in row])
            if len(rows) > 20 and sum(map(len, rows)) > _CELLS_SEEN:
                break
    return rows


def _kind(row: Row, column: int) -> _Kind:
    if column >= len(row) or row[column].lower() in MISSING:
        return _Kind.EMPTY
    if is_number(row[column]):
        return _Kind.NUMBER
    return _Kind.TIME if is_time(row[column]) else _Kind.TEXT


def _usual_kind(rows: Sequence[Row], column: int) -> _Kind:
    seen = Counter(_kind(row, column) for row in rows)
    if seen.keys() <= {_Kind.EMPTY}:
        return _Kind.EMPTY
    return max([_Kind.TIME, _Kind.NUMBER, _Kind.TEXT], key=lambda kind: seen[kind])


def _first_data_row(rows: Sequence[Row], kinds: Sequence[_Kind]) -> int | None:
    kind = _Kind.TIME if _Kind.TIME in kinds else _Kind.NUMBER
    if kind not in kinds:
        return None
    column = kinds.index(kind)
    fitting = [index for index, row in enumerate(rows) if _kind(row, column) is kind and not row[0].startswith("#")]
    # A title may hold a date or a number too, but then the header is still to come.
    named = next((index for index, row in enumerate(rows) if _names_time(row, kinds)), -1)
    return next((index for index in fitting if index > named), fitting[0] if fitting else None)


def _names_time(row: Row, kinds: Sequence[_Kind]) -> bool:
    cells = zip(row, kinds, strict=False)
    named = any(kind is not _Kind.TEXT and _TIME_NAME.fullmatch(cell) for cell, kind in cells)
    return named and not any(map(is_time, row))


def _header(above: Sequence[Row], width: int) -> Row:
    rows = [row for row in above if any(row) and len(row) >= min(width, 2)]

    def rank(row: Row) -> tuple[bool, ...]:
        names_time = any(map(_TIME_NAME.fullmatch, row)) and not any(map(is_time, row))
        has_names = any(_kind(row, column) is _Kind.TEXT and _NAME.fullmatch(cell) for column, cell in enumerate(row))
        return names_time, row[0][:1] != "#", has_names

    # Of equals the last, since titles come first.
    return max(reversed(rows), key=rank, default=[])


def _assign_columns(separator: str, mark: str, rows: Sequence[Row], first: int, header: Row) -> Layout:
    data = [row for row in rows[first:] if any(row)]
    names = header or [f"column {index + 1}" for index in range(len(data[0]))]
    kinds = [_usual_kind(data, column) for column in range(len(names))]
    time = _time_columns(names, kinds, data)
    instants = _instants(names, data)
    time = time or instants[:1]
    rest = [
        column
        for column, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if column not in time + instants and _is_label_or_value(column, name, kind, has_header=bool(header))
    ]
    labels, values = _labels_and_values(rest, names, kinds)
    if not values:
        raise ConfigError("it has no column of numbers: separate the cells with commas, semicolons or tabs")
    if not mark and separator == "," and time and _AMERICAN_DATE.match(data[0][time[0]]):  # such as Kibana's
        mark = "."
    # A row below the header is data even if its first cell is flawed or empty, unless it is one of units or the like.
    below_header = rows.index(header) + 1 if header else first
    for row in reversed(range(below_header, first)):
        if any(_kind(rows[row], column) is _Kind.NUMBER for column in values) or (any(rows[row]) and not time):
            first = row
    return Layout(separator, mark, first, header, names, time, labels, values)


def _is_label_or_value(column: int, name: str, kind: _Kind, *, has_header: bool) -> bool:
    if kind is _Kind.TIME and not _LABEL_NAME.fullmatch(name.lower()):
        return False
    # A column with no name is a row number, or comes of a separator at the line's end.
    if not name and (column == 0 or kind is not _Kind.NUMBER):
        return False
    if kind is _Kind.EMPTY and not has_header:
        return False
    return not _COMMENT_NAME.fullmatch(name.lower())


def _labels_and_values(columns: Sequence[int], names: Row, kinds: Sequence[_Kind]) -> tuple[list[int], list[int]]:
    """Split the columns into those that name a row's series, and those that hold its numbers."""
    if "_value" in names:  # InfluxDB's
        return [column for column in columns if names[column] != "_value"], [names.index("_value")]
    if {"User Count", "Requests/s", "Name"} <= set(names):  # Locust's, less its many latencies
        return [names.index("Name")], [names.index("User Count"), names.index("Requests/s")]
    labels = [
        column for column in columns if kinds[column] is _Kind.TEXT or _LABEL_NAME.fullmatch(names[column].lower())
    ]
    values = [column for column in columns if column not in labels]
    if not values:
        return labels[:-1], labels[-1:]
    return labels, values


def _instants(names: Row, data: Sequence[Row]) -> list[int]:
    """Return the columns of times since 1970, such as the start and the end of each row's interval."""

    def is_instant(row: Row, column: int) -> bool:
        cell = row[column] if column < len(row) else ""
        return bool(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) and epoch_seconds(float(cell)))

    named = [column for column, name in enumerate(names) if _INSTANT_NAME.fullmatch(name)]
    return [column for column in named if 2 * sum(is_instant(row, column) for row in data) > len(data)]


def _time_columns(names: Row, kinds: Sequence[_Kind], data: Sequence[Row]) -> list[int]:
    named = [column for column, name in enumerate(names) if _TIME_NAME.fullmatch(name)]
    written = [column for column, kind in enumerate(kinds) if kind is _Kind.TIME and column < len(data[0])]
    written = [column for column in written if not _LABEL_NAME.fullmatch(names[column].lower())]
    if written:
        clocks = [column for column in written if not has_date(data[0][column])]
        days = [column for column in written if ":" not in data[0][column]]
        whole = [column for column in written if column not in clocks + days]
        whole.sort(key=lambda column: column not in named)
        return whole[:1] or days[:1] + clocks[:1]
    if named and len(names) > 1:
        return named[:1]
    # Bytes of memory are as large as times since 1970, but do not rise by even steps.
    firsts = [float(row[0]) for row in data if re.fullmatch(r"[0-9]+(\.[0-9]+)?", row[0])]
    steps = Counter(round(after - before) for before, after in pairwise(firsts) if after != before)
    even = bool(steps) and 2 * max(steps.values()) > steps.total()
    return [0] if len(names) > 1 and even and all(map(epoch_seconds, firsts)) else []
