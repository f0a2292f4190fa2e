"""Histories as a file, with a line of JSON for each workload."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from .._errors import ConfigError
from .._scanning.history import History

_LONGEST_LINE = 2**25


def as_line(history: History) -> str:
    written = history.model_dump_json(exclude_defaults=True)
    return f'{{"format":{history.format},{written[1:]}\n'


def read_histories(path: Path) -> Iterator[History]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), start=1):
                if line.strip():
                    yield _parse(line, f"{path}:{number}")
    except OSError as error:
        fix = "give a file that `scan --record` wrote, or a URL such as http://localhost:9090. For manifests, use -f"
        raise ConfigError(f"cannot read {path} ({error.strerror}): {fix}") from None


def _parse(line: str, place: str) -> History:
    try:
        return History.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise ConfigError(f"{place} is in a later format: upgrade resource-consumer") from None
        why = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        raise ConfigError(f"{place} is not what `scan --record` writes ({why}). For manifests, use -f") from None
