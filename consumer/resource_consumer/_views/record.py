"""The record: one event to a line of JSON. The first line also carries the format's version."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from .._core import events as _events
from .._core.events import (
    Event,
    LoadForeseen,
    PodDescribed,
    QueueRead,
    ReplicaJudged,
    RequestEnded,
    RunStarted,
    TraceStated,
)
from .._errors import ConfigError, RunError

FORMAT_VERSION = 1
MAX_LINE_BYTES = 32 * 2**20

# Far beyond any run's figures, and small enough that no view's arithmetic overflows.
_MAX_SECONDS = 1e10
_MAX_NUMBER = 1e100
_TIMES = {"t", "due", "sent", "start", "end", "period", "milestones", "since", "times", "least_seconds"}
_TIMES |= {"wait", "longest_wait"}

_CLASSES = [value for value in vars(_events).values() if isinstance(value, type)]
_KINDS = {kind.kind: kind for kind in _CLASSES if issubclass(kind, Event) and kind is not Event}
_FIELDS = {kind: [field.name for field in fields(kind)] for kind in _KINDS.values()}
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class RecordWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("w", encoding="ascii", newline="\n")

    def __call__(self, event: Event) -> None:
        line: dict[str, Any] = {"kind": event.kind}
        if isinstance(event, RunStarted):
            line["format"] = FORMAT_VERSION
        for name in _FIELDS[type(event)]:
            value = getattr(event, name)
            line[name] = round(value, 6) if type(value) is float else value
        try:
            self._file.write(_encode(line) + "\n")
            # The many lines about single replicas are flushed with the total that follows them.
            if not isinstance(event, RequestEnded | ReplicaJudged):
                self._file.flush()
        except OSError as error:
            raise RunError(f"cannot write the record {self._path} ({error.strerror}): free some space") from None

    def close(self) -> None:
        with suppress(OSError):  # only after a failed write, which has been reported
            self._file.close()


def is_record(path: Path) -> bool:
    if not path.is_file():  # reading a pipe would empty it
        return False
    with suppress(OSError), path.open("rb") as file:
        return f'"{RunStarted.kind}"'.encode() in file.readline(200)
    return False


def read_record(path: Path) -> Iterator[Event]:
    """Give every event up to the last whole line. Kinds and fields that a later release added are passed over."""
    try:
        with path.open("rb") as file:
            lines = enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), start=1)
            started = False
            for number, line in lines:
                if not line.strip():
                    continue
                try:
                    event = _decode(line, first=not started)
                except (ValueError, RecursionError) as error:
                    if started and not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                        return  # the run was killed in the middle of this line
                    raise ConfigError(f"{path}:{number}: {_explain(error, line)}") from None
                started = True
                if event:
                    yield event
    except OSError as error:
        raise ConfigError(f"cannot read the record {path}: {error.strerror}") from None
    if not started:
        raise ConfigError(f"{path} is empty: give a file that `run --record` wrote")


def _decode(line: bytes, *, first: bool) -> Event | None:
    values = json.loads(line)
    kind = values.get("kind") if isinstance(values, dict) else None
    if not isinstance(kind, str) or (first and kind != RunStarted.kind):
        raise ConfigError("this is not a run's record: give a file that `run --record` wrote")
    if kind == RunStarted.kind and not first:
        raise ConfigError("a second run starts here: keep one run to a file")
    if first and values.get("format") != FORMAT_VERSION:
        raise ConfigError(
            f"the record has format {values.get('format')!r} and this release reads {FORMAT_VERSION}: "
            "upgrade resource-consumer"
        )
    if kind not in _KINDS:
        return None
    event = _adapter(kind).validate_python([values])[0]
    _check_ranges(event)
    return event


def _check_ranges(event: Event) -> None:
    for name in _FIELDS[type(event)]:
        is_time = name in _TIMES and (event.kind, name) != ("step_ended", "due")
        limit = _MAX_SECONDS if is_time else _MAX_NUMBER
        if name != "scenario" and any(abs(number) > limit for number in _numbers(getattr(event, name))):
            raise ConfigError(_unreadable(f"{name}: the number is out of range"))
    if isinstance(event, LoadForeseen) and not (
        event.times and all(len(each) == len(event.times) for each in (*event.levels.values(), *event.queue.values()))
    ):
        raise ConfigError(_unreadable("levels: there is not one for each time"))
    if isinstance(event, TraceStated) and not 0 < len(event.times) == len(event.values):
        raise ConfigError(_unreadable("values: there is not one for each time"))
    if isinstance(event, QueueRead) and abs(event.total_wait) > _MAX_SECONDS * max(event.arrived, 1):
        raise ConfigError(_unreadable("total_wait: the number is out of range"))
    if isinstance(event, PodDescribed) and any(amount < 1e-6 for amount in event.capacity.values()):
        raise ConfigError(_unreadable("capacity: the number is out of range"))


def _numbers(value: object) -> Iterator[float]:
    if isinstance(value, int | float):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _numbers(each)


@cache
def _adapter(kind: str) -> TypeAdapter[list[Event]]:
    # In a list, because pydantic takes no configuration for a bare dataclass.
    return TypeAdapter(list[_KINDS[kind]], config=ConfigDict(allow_inf_nan=False))  # type: ignore[valid-type]


def _explain(error: Exception, line: bytes) -> str:
    if isinstance(error, ConfigError):
        return str(error)
    if len(line) >= MAX_LINE_BYTES:
        return f"the line is longer than {MAX_LINE_BYTES // 2**20}Mi, so this is not a run's record"
    problem = "it is not a line of JSON"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}"
    return _unreadable(problem)


def _unreadable(problem: str) -> str:
    return f"cannot read this event ({problem}): give the file as `run --record` wrote it"
