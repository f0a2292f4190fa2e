"""Numbers as people and dashboards write them: with either decimal mark, in groups, and with a unit."""

import math
import re
from collections.abc import Callable, Iterable

from .._errors import ConfigError

CORES = "cores"
BYTES = "bytes"
MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "\u2013",
        "\u2014",
        "null",
        "none",
        "nil",
        "undefined",
        "n/a",
        "#n/a",
        "na",
        "nan",
        "no data",
        "\\n",
    }
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}
)

_SPACES = " '\u2019\u00a0\u202f\u2009"
_CELL = re.compile(
    rf"'?([-+\u2212]?)((?:[0-9]|[.,][0-9])(?:[0-9.,]|[{_SPACES}](?=[0-9]{{3}}))*)([eE][-+]?[0-9]+)?\s*([^0-9]{{0,20}})"
)
# Only these leave no doubt. 1,234 and 1.234 may each be either.
_WRITTEN_WITH = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{2,3}})*[{other}{_SPACES}][0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
# Grafana's Mil is a million.
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "Tri": 1e12}
UNITS: dict[str, tuple[float, str]] = {
    **dict.fromkeys(["core", "cores", "Cores", "CPU", "vCPU"], (1.0, CORES)),
    **dict.fromkeys(["m", "mCPU", "mcores", "millicores"], (1e-3, CORES)),
    "u": (1e-6, CORES),
    "n": (1e-9, CORES),
    **dict.fromkeys(["B", "bytes", "Bytes"], (1.0, BYTES)),
    "kB": (1e3, BYTES),
    **{f"{prefix}B": (1000.0**power, BYTES) for power, prefix in enumerate("KMGTP", 1)},
    **{f"{prefix}i{b}": (1024.0**power, BYTES) for power, prefix in enumerate("KMGTP", 1) for b in ("", "B")},
}
_SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "mins": 60.0}


def is_number(cell: str) -> bool:
    found = _CELL.fullmatch(cell)
    return bool(found and any(form.fullmatch(found[2]) for form in _WRITTEN_WITH.values()))


def _unit(suffix: str) -> tuple[float, str]:
    """Return the factor from a suffix such as KiB to its base unit, and that unit."""
    multiple, _, rest = suffix.partition(" ")
    if multiple in _MULTIPLES:
        return _MULTIPLES[multiple], rest
    if suffix in _SECONDS:
        return _SECONDS[suffix], "s"
    above, slash, below = suffix.partition("/")
    factor, unit = UNITS.get(above, (1.0, above))
    return factor, unit + slash + below


class Numbers:
    """Reads one file's cells. `cells` gives them all anew, to find one that shows which mark is the decimal one."""

    def __init__(self, mark: str, cells: Callable[[], Iterable[str]], *, comma_separated: bool) -> None:
        self._mark = mark
        self._cells = cells
        self._comma_separated = comma_separated
        self._searched = False

    def read(self, cell: str) -> tuple[float, str]:
        """Return the cell's value and its unit. The value is NaN if the cell has none."""
        if self._mark == "." or cell.isdigit():
            try:
                return float(cell), ""
            except ValueError:
                pass
        cell = cell.strip()
        if cell.lower() in MISSING:
            return math.nan, ""
        found = _CELL.fullmatch(cell)
        if not found:
            raise ConfigError(f"{cell[:40]!r} is not a number: mend it, or leave the cell empty")
        sign, digits, exponent, suffix = found.groups("")
        mark = self._mark or (self._find_mark(cell) if "." in digits or "," in digits else ".")
        if not _WRITTEN_WITH[mark].fullmatch(digits):
            raise ConfigError(f"{cell[:40]!r} is not a number with the file's decimal mark {mark!r}: mend it")
        factor, unit = _unit(suffix.strip())
        value = float(re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".") + exponent) * factor
        return (value if sign in ("", "+") else -value), unit

    def _find_mark(self, doubtful: str) -> str:
        if not self._searched:
            self._mark = self._mark_shown_by_cells()
            self._searched = True
        if not self._mark:
            raise ConfigError(
                f"the mark in {doubtful!r} may set off decimals or thousands, and no other cell tells: "
                "name the decimal mark in a first line of the file, `decimal=.` or `decimal=,`"
            )
        return self._mark

    def _mark_shown_by_cells(self) -> str:
        """Return the decimal mark of the first cell that leaves no doubt, or "" if the file does not tell."""
        has_commas = False
        for cell in self._cells():
            found = _CELL.fullmatch(cell.strip()) if "." in cell or "," in cell else None
            if not found:
                continue
            has_commas = has_commas or "," in cell
            marks = [mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(found[2])]
            if len(marks) == 1:
                return marks[0]
        # Where the comma is the decimal mark, programs separate cells with something else.
        return "." if self._comma_separated and not has_commas else ""
