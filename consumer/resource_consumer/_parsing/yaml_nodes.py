"""From libyaml's events to a tree for each document. An alias shares its anchor's node, and is only counted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import yaml

from .._errors import ConfigError
from .masking import unmask

_NULLS = ("", "~", "null", "Null", "NULL")


class Limits(NamedTuple):
    """All but `bytes` count with aliases expanded."""

    bytes: int
    values: int
    text: int
    depth: int


@dataclass(slots=True)
class ScalarNode:
    line: int
    text: str
    is_plain: bool
    is_null: bool


@dataclass(slots=True)
class SequenceNode:
    line: int
    items: list["Node"]


@dataclass(slots=True)
class MappingNode:
    line: int
    pairs: list[tuple["Node", "Node"]]


Node: TypeAlias = ScalarNode | SequenceNode | MappingNode


class _Anchor(NamedTuple):
    """A node, and how much each alias of it adds."""

    node: Node
    values: int
    text: int


def too_deep(source: str, limits: Limits) -> ConfigError:
    return ConfigError(
        f"{source} nests deeper than the limit of {limits.depth}: flatten it, and let no alias contain itself"
    )


class Composer:
    """Builds the trees. PyYAML's own composer has no limits, and refuses an anchor that is defined again."""

    def __init__(self, source: str, text: str, limits: Limits) -> None:
        self._source = source
        self._limits = limits
        self._events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str, _Anchor | None] = {}  # None until its node has ended
        self._values = 0
        self._text = 0

    def roots(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._node(next(self._events), 0)

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if not event.anchor:
            return self._content(event, depth)
        self._anchors[event.anchor] = None
        values_before = self._values
        text_before = self._text
        node = self._content(event, depth)
        self._anchors[event.anchor] = _Anchor(node, self._values - values_before, self._text - text_before)
        return node

    def _alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            where = f"{self._source}:{event.start_mark.line + 1}"
            raise ConfigError(f"{where}: not valid YAML (undefined alias {unmask(event.anchor)}): quote it")
        anchor = self._anchors[event.anchor]
        if anchor is None:
            raise too_deep(self._source, self._limits)
        self._count(anchor.values, anchor.text)
        return anchor.node

    def _content(self, event: Any, depth: int) -> Node:
        if depth > self._limits.depth:
            raise too_deep(self._source, self._limits)
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            text = unmask(event.value, is_double_quoted=event.style == '"')
            self._count(1, len(text))
            may_be_null = event.tag.endswith(":null") if event.tag else not event.style
            return ScalarNode(line, text, not event.style, may_be_null and text in _NULLS)
        self._count(1, 0)
        children = []
        for child in self._events:
            if isinstance(child, yaml.CollectionEndEvent):
                break
            children.append(self._node(child, depth + 1))
        if isinstance(event, yaml.SequenceStartEvent):
            return SequenceNode(line, children)
        return MappingNode(line, list(zip(children[::2], children[1::2], strict=True)))

    def _count(self, values: int, text: int) -> None:
        self._values += values
        self._text += text
        if self._values > self._limits.values:
            raise self._too_large(f"{self._limits.values} values")
        if self._text > self._limits.text:
            raise self._too_large(f"{self._limits.text // 2**20}Mi of text")

    def _too_large(self, limit: str) -> ConfigError:
        return ConfigError(f"{self._source} expands to more than the limit of {limit}: use fewer aliases, or split it")
