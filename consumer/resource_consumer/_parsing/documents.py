"""Plain data from a file, with the line of every key and the problems found in it."""

import re
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._errors import ConfigError

_PROBLEMS_SHOWN = 30
_REPEATS_SHOWN = 3

Location: TypeAlias = tuple[str | int, ...]


@dataclass(slots=True)
class Document:
    data: Any = None
    source: str = "scenario"
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    flaws: list[tuple[Location, int, str]] = field(default_factory=list)  # of the YAML: problems if that part is used

    def line(self, location: Location) -> int:
        """Return the line of `location`, or of the nearest thing around it that the file has. 0 if there is no file."""
        for end in range(len(location), -1, -1):
            if location[:end] in self.lines:
                return self.lines[location[:end]]
        return 0

    def complain(self, location: Location, message: str) -> None:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
        self.problems.append((self.line(location), f"{path}: {message}" if path else message))

    def complain_of_flaws(self, within: Location = ()) -> None:
        self.problems += [(line, text) for at, line, text in self.flaws if at[: len(within)] == within]

    def raise_problems(self) -> None:
        if not self.problems:
            return
        problems = sorted(dict.fromkeys(self.problems), key=_line_of)
        # Problems are alike if they differ only in their numbers, such as a step's index or the value given.
        kinds: dict[str, list[tuple[int, str]]] = {}
        for line, text in problems:
            kind = re.sub(r"[0-9]+(\.[0-9]+)?|'[^']*'$", "", text)
            kinds.setdefault(kind, []).append((line, text))
        few_of_each = [problem for alike in kinds.values() for problem in alike[:_REPEATS_SHOWN]]
        shown = sorted(few_of_each, key=_line_of)[:_PROBLEMS_SHOWN]
        lines = [f"{self.source}:{line}: {text}" if line else f"{self.source}: {text}" for line, text in shown]
        if rest := len(problems) - len(shown):
            lines.append(f"{self.source}: and {rest} more like these")
        raise ConfigError("\n".join(lines))


def _line_of(problem: tuple[int, str]) -> int:
    return problem[0]
