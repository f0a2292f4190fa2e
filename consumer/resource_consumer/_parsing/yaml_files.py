"""Reading YAML or JSON into documents.

Every scalar stays text and the field that takes it decides what it means, so quoting a value never changes it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from .._errors import ConfigError
from .documents import Document, Location


class Limits(NamedTuple):
    """All but `bytes` count with aliases expanded."""

    bytes: int
    values: int
    text: int
    depth: int


SCENARIO_LIMITS = Limits(2**20, 200_000, 16 * 2**20, 40)
MANIFEST_LIMITS = Limits(20 * 2**20, 5_000_000, 64 * 2**20, 200)
_DEEPEST_LINE = 14  # below this, a value has the line of what is around it
_NULLS = ("", "~", "null", "Null", "NULL")


def read_bytes(source: Path | BinaryIO, most: int) -> bytes:
    """One byte more than `most`, if there is more."""
    try:
        if not isinstance(source, Path):
            return source.read(most + 1)
        with source.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {source}: {error.strerror}") from None


def read_documents(path: Path) -> list[Document]:
    """A YAML 1.2 file's documents, less the empty ones."""
    limits, fix = SCENARIO_LIMITS, "split it, or use `repeat`"
    content = read_bytes(path, limits.bytes)
    if len(content) > limits.bytes:
        raise ConfigError(f"{path} is larger than the limit of {limits.bytes // 2**20}Mi: {fix}")
    # Parsing is slow, so the plainest excess is refused before it. Every value follows one of these.
    if len(re.findall(rb"(?m)[,\[{]|:\s|^[ -]*-\s", content)) > limits.values:
        raise ConfigError(f"{path} has more than the limit of {limits.values} values: {fix}")
    documents = list(_build(str(path), content, YAML(typ="safe", pure=True).parse(content), YAMLError, limits))
    for document in documents:
        document.complain_of_flaws()
    return documents


def parse_manifests(source: str, content: bytes) -> Iterator[Document]:
    """By libyaml, from which kubectl's parser descends. It is about a hundred times as fast as a scenario's."""
    import yaml

    # It refuses JSON's pairs of escapes, which no field that we read can hold.
    content = re.sub(rb"\\u[dD][89a-fA-F]", rb"\\uff", content)
    return _build(source, content, yaml.parse(content, yaml.CSafeLoader), yaml.YAMLError, MANIFEST_LIMITS)


def _build(
    source: str, content: bytes, events: Iterator[Any], failure: type[Exception], limits: Limits
) -> Iterator[Document]:
    try:
        yield from _Builder(source, limits).documents(events)
    except ConfigError:
        raise
    except (failure, AssertionError, ValueError, OverflowError) as error:
        raise _unreadable(source, content, error) from None


def _unreadable(source: str, content: bytes, error: Any) -> ConfigError:
    if not (mark := getattr(error, "problem_mark", None) or getattr(error, "context_mark", None)):
        reason = str(error).partition("\n")[0]
        return ConfigError(f"{source}: not readable as YAML ({reason}): save it as UTF-8 text")
    problem = " ".join(filter(None, [error.context, error.problem]))
    tabbed = re.search(rb"(?m)^ *\t", b"".join(content.splitlines()[mark.line : mark.line + 1])) or "\\t" in problem
    fix = "indent with spaces" if tabbed else "check the indentation, quotes and brackets up to here"
    fix = "replace the no-break spaces with plain ones" if "\N{NO-BREAK SPACE}".encode() in content else fix
    fix = "if this is a chart's template, render it with `helm template`" if b"{{" in content else fix
    return ConfigError(f"{source}:{mark.line + 1}: not valid YAML ({problem}): {fix}")


class _Builder:
    """From either parser's events, which have the same names and fields."""

    def __init__(self, source: str, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self._values = self._text = 0

    def documents(self, events: Iterator[Any]) -> Iterator[Document]:
        expanded = self._without_aliases(events)
        for event in expanded:
            if type(event).__name__ == "DocumentStartEvent":
                root = next(expanded)
                self._document = Document(source=self._source, lines={(): root.start_mark.line + 1})
                self._document.data = self._value(root, expanded, ())
                if self._document.data is not None:
                    yield self._document

    def _without_aliases(self, events: Iterator[Any]) -> Iterator[Any]:
        """An alias gives way to the events of what it names."""
        kept: list[Any] = []  # the events that lie inside any anchor
        anchors: dict[str, range | None] = {}
        unfinished: list[tuple[str, int, int]] = []
        depth = 0
        for event in events:
            kind, anchor = type(event).__name__, getattr(event, "anchor", None)
            if kind == "AliasEvent":
                if anchor not in anchors:
                    line = event.start_mark.line + 1
                    raise ConfigError(f"{self._source}:{line}: not valid YAML (undefined alias {anchor}): quote it")
                if not (span := anchors[str(anchor)]):
                    raise self._too_deep()
                named = kept[span.start : span.stop]
                yield from named
                kept += named if unfinished else ()
                continue
            if anchor:
                anchors[anchor] = None
                unfinished.append((anchor, len(kept), depth))
            yield event
            if unfinished:
                kept.append(event)
                depth += kind.endswith("StartEvent") - kind.endswith("EndEvent")
                if depth == unfinished[-1][2]:
                    name, start, _ = unfinished.pop()
                    anchors[name] = range(start, len(kept))

    def _too_deep(self) -> ConfigError:
        return ConfigError(
            f"{self._source} nests deeper than the limit of {self._limits.depth}: flatten it, "
            "and let no alias contain itself"
        )

    def _value(self, event: Any, rest: Iterator[Any], at: Location, depth: int = 0) -> Any:
        self._values += 1
        if self._values > (most := self._limits.values):
            raise ConfigError(f"{self._source} expands to more than the limit of {most} values: use fewer aliases")
        if depth > self._limits.depth:
            raise self._too_deep()
        if (kind := type(event).__name__) == "MappingStartEvent":
            return self._mapping(rest, at, depth)
        if kind == "SequenceStartEvent":
            items: list[Any] = []
            while type(item := next(rest)).__name__ != "SequenceEndEvent":
                items.append(self._value(item, rest, self._enter(at, len(items), item), depth + 1))
            return items
        if event.value in _NULLS and (str(event.tag).endswith(":null") or not (event.style or event.tag)):
            return None
        self._text += len(event.value)
        if self._text > (most := self._limits.text):
            raise ConfigError(f"{self._source} expands to more than {most // 2**20}Mi of text: use fewer aliases")
        # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
        text: str = event.value
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _enter(self, at: Location, part: str | int, event: Any) -> Location:
        if len(at) >= _DEEPEST_LINE:
            return at
        self._document.lines[inside := (*at, part)] = event.start_mark.line + 1
        return inside

    def _mapping(self, rest: Iterator[Any], at: Location, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines: dict[str, int] = {}
        flaws = self._document.flaws
        while (kind := type(key := next(rest)).__name__) != "MappingEndEvent":
            line = key.start_mark.line + 1
            if kind != "ScalarEvent":
                flaws.append((at, line, "a key must be plain text: if this is a template, render it"))
                self._value(key, rest, at, depth + 1)
                self._value(next(rest), rest, at, depth + 1)
            elif key.value == "<<" and not key.style:
                value = self._value(next(rest), rest, self._enter(at, "<<", key), depth + 1)
                for source in value if isinstance(value, list) else [value]:
                    if isinstance(source, dict):
                        merged = source | merged
                    else:
                        flaws.append((at, line, "`<<` merges mappings: give an alias of one"))
            else:
                if key.value in lines:
                    flaws.append((at, line, f"duplicate key {key.value!r}, first on line {lines[key.value]}: keep one"))
                self._values += 1
                lines.setdefault(key.value, line)
                own[key.value] = self._value(next(rest), rest, self._enter(at, key.value, key), depth + 1)
        return merged | own
