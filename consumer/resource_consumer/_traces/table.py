"""Reading CSV: wide, with a column for each series, or long, with columns that name each row's series."""

import re
from array import array
from collections.abc import Iterator
from itertools import islice
from math import isfinite

from .._core.units import counted
from .._errors import ConfigError
from .layout import Row, find_layout, rows_of
from .numbers import CORES, Numbers
from .options import TraceOptions
from .series import MAX_SAMPLES, NAME_LABEL, Export, Floats, Series, check_size, floats, labels_in, name_of
from .text_file import TextFile
from .time_column import TimeColumn

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
# Not a spreadsheet's #REF!, #N/A or ####, which stand in a row of data.
_COMMENT = re.compile(r"#(?!#*$|N/A$|[A-Z/0]+[!?]$)|#$")


class _Column:
    """One series' cells, with the number of the row that each is in."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.rows = array("I")
        self.values = floats()
        self.units: set[str] = set()
        self.problem = ""

    def series(self, name: str, labels: dict[str, str], times: Floats) -> Series:
        # As in Kubernetes' quantities, 1.5 may stand beside 250m. And 950 req/s may beside 1.2K.
        units = self.units - {""} if CORES in self.units or any("/" in unit for unit in self.units) else self.units
        if len(units) > 1:
            mixed = " and ".join(sorted(unit or "bare numbers" for unit in units)[:3])
            self.problem = self.problem or f"{name} mixes {mixed}: export it with no formatting"
        own = times if len(self.rows) == len(times) else floats(map(times.__getitem__, self.rows))
        return Series(name, labels, own, self.values, max(units, default=""), self.problem)


class Table:
    def __init__(self, file: TextFile, options: TraceOptions) -> None:
        self._file = file
        self._options = options
        self._layout = find_layout(file)
        self._groups: dict[tuple[str, ...], list[_Column]] = {}
        self._blocks = 0  # runs of rows of one series
        self._blank_line = 0  # the first between rows that have no times
        self._comments: set[int] = set()
        self._export = Export([], dated=False)

    def read(self) -> Export:
        layout = self._layout
        options = self._options
        export = self._export
        if not layout.time and (not options.step or layout.labels):
            fix = f"add the time between its rows, such as {options.line('step', '30s')}"
            raise ConfigError(f"it has no column of times: {'head that column `time`' if layout.labels else fix}")
        self._check_size()
        if layout.time:
            column = TimeColumn(layout.names[layout.time[0]], self._time_cells, options)
            self._read_rows(column)
            groups = len(self._groups)
            times = column.finish(export, may_repeat=groups > 1, in_blocks=1 < groups == self._blocks)
        else:
            rows = self._read_rows(None)
            times = floats(row * (options.step or 0) for row in range(rows))
        if times:
            export.cover(min(times), max(times))
        if self._blank_line:
            export.warnings.append(
                f"empty lines such as {self._blank_line} take no step: for a missing value, write NaN"
            )
        if self._comments:
            export.remarks.append(
                f"left out {counted(len(self._comments), 'line')} with a # in front, from line {min(self._comments)} on"
            )
        export.series = list(self._series(times))
        return export

    def _check_size(self) -> None:
        """Refuse too large a file early. Counting cells takes a twentieth of the time that reading them does."""
        if self._file.size < 2 * MAX_SAMPLES:
            return
        layout = self._layout
        rows = 0
        numbers = 0
        for chunk in self._file.chunks():
            plain = chunk.translate(_DIGITS_AS_ZERO, b'"- ')
            rows += plain.count(b"\n")
            numbers += plain.count(f"{layout.separator}0".encode())
            if 0 in layout.values:
                numbers += plain.count(b"\n0")
        check_size(min(rows * len(layout.values), numbers) - len(layout.names) * (layout.first_row + 1))

    def _rows(self) -> Iterator[tuple[int, Row]]:
        layout = self._layout
        width = len(layout.names)
        header = layout.header
        heading = header[layout.values[0]] if header else None
        last_line = 0
        blank = 0
        for line, row in islice(rows_of(self._file, layout.separator), layout.first_row, None):
            if line > last_line + 1 and any(map(self._holds_rows, row)):
                raise ConfigError(f"a cell that ends on line {line} has rows inside it: close the quote before them")
            last_line = line
            if row and row[0].startswith("#") and self._is_comment(row):
                self._comments.add(line)
                continue
            # With no times, a row of several empty cells still takes up its step.
            if not any(row) and (layout.time or len(row) < 2):
                blank = blank or line
                continue
            if blank and not layout.time:
                self._blank_line = self._blank_line or blank
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise ConfigError(
                        f"line {line} has {len(row)} cells, and not {width}: quote those that hold {layout.separator!r}"
                    )
                row += [""] * (width - len(row))
            if not (row[layout.values[0]] == heading and [cell.strip() for cell in row] == header):
                yield line, row

    def _holds_rows(self, cell: str) -> bool:
        """Tell whether a cell has whole rows in it, as when an unclosed quote takes in the lines below it."""
        separators = len(self._layout.names) - 1
        return any(
            line.count(self._layout.separator) >= separators and re.search("[0-9]", line)
            for line in cell.splitlines()[1:]
        )

    def _is_comment(self, row: Row) -> bool:
        """Tell a comment from a row of data, whose series' name, such as #general, may start with # too."""
        is_name = 0 in self._layout.labels and len(row) == len(self._layout.names) and row[0][1:2].isalnum()
        return bool(_COMMENT.match(row[0])) and not is_name

    def _time_cell(self, row: Row) -> str:
        time = self._layout.time
        return row[time[0]].strip() if len(time) == 1 else f"{row[time[0]].strip()} {row[time[1]].strip()}"

    def _time_cells(self) -> Iterator[str]:
        return (self._time_cell(row) for _, row in self._rows())

    def _value_cells(self) -> Iterator[str]:
        return (row[column] for _, row in self._rows() for column in self._layout.values)

    def _read_rows(self, times: TimeColumn | None) -> int:
        """Read every row into its series' columns, and return how many rows there were."""
        layout = self._layout
        count = 0
        samples = 0
        footer = ""
        last_key = None
        read = Numbers(layout.decimal_mark, self._value_cells, comma_separated=layout.separator == ",").read
        for line, row in self._rows():
            if times:
                cell = self._time_cell(row)
                try:
                    times.add(cell)
                except ConfigError as error:
                    if re.match(r"[^0-9]*$|[^\W\d]{4}.*: ", cell) and count:  # such as a total
                        footer = footer or f"line {line} has no time"
                        continue
                    raise ConfigError(f"line {line}: {error}") from None
                if footer:
                    raise ConfigError(f"{footer}: give it one, or remove the line")
            key = tuple([row[column].strip() for column in layout.labels]) if layout.labels else ()
            if key != last_key:
                self._blocks += 1
                last_key = key
            for column in self._groups.get(key) or self._new_group(key):
                cell = row[column.index]
                if not cell or column.problem:
                    continue
                try:
                    value, unit = read(cell)
                except ConfigError as error:
                    column.problem = f"line {line}: {error}"
                    continue
                if isfinite(value):
                    column.rows.append(count)
                    column.values.append(value)
                    samples += 1
                    if value:
                        column.units.add(unit)
            count += 1
            if samples > MAX_SAMPLES or count > 2 * MAX_SAMPLES:
                check_size(max(samples, count))
        if footer:
            self._export.remarks.append(f"{footer}, so the file is read up to there")
        return count

    def _new_group(self, key: tuple[str, ...]) -> list[_Column]:
        check_size(0, (len(self._groups) + 1) * len(self._layout.values))
        return self._groups.setdefault(key, [_Column(index) for index in self._layout.values])

    def _series(self, times: Floats) -> Iterator[Series]:
        names = self._layout.names
        groups = self._groups
        keys = [names[column] for column in self._layout.labels]
        if keys == ["Name"] and ("Aggregated",) in groups:  # Locust's sum of its other rows
            keys = []
            groups = {(): groups[("Aggregated",)]}
        varying = [key for key, *cells in zip(keys, *groups, strict=True) if len({*cells}) > 1] or keys[:1]
        for cells, columns in groups.items():
            for column in columns:
                heading = names[column.index] or f"column {column.index + 1}"
                labels = dict(zip(keys, cells, strict=True))
                shown = {key: labels[key] for key in varying if labels[key]}
                if not keys:
                    yield column.series(heading, labels_in(heading), times)
                elif len(columns) == 1 and len(varying) == 1 and shown:
                    name = shown[varying[0]]
                    yield column.series(name, {NAME_LABEL: heading} | labels | labels_in(name), times)
                else:
                    name = name_of({NAME_LABEL: heading} | shown)
                    yield column.series(name, {NAME_LABEL: heading} | labels, times)
