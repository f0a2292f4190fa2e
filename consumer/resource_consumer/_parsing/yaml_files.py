"""Reading YAML or JSON into documents, with libyaml, from which kubectl's parser descends.

Every scalar stays text and the field that takes it decides what it means, so quoting a value never changes it.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from .._errors import ConfigError
from .documents import Document, Location
from .masking import SURROGATE_ESCAPES, YAML_1_2, mask
from .yaml_nodes import Composer, Limits, MappingNode, Node, ScalarNode, too_deep

SCENARIO_LIMITS = Limits(bytes=2**20, values=200_000, text=16 * 2**20, depth=40)
MANIFEST_LIMITS = Limits(bytes=20 * 2**20, values=5_000_000, text=64 * 2**20, depth=200)
_DEEPEST_LINE = 14  # below this, a value has the line of what is around it


def read_bytes(source: Path | BinaryIO, most: int) -> bytes:
    """Read up to `most` bytes, and one more if there is more."""
    try:
        if not isinstance(source, Path):
            return source.read(most + 1)
        with source.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {source}: {error.strerror}") from None


def read_documents(path: Path) -> list[Document]:
    """Read a scenario file's documents, less the empty ones."""
    limits = SCENARIO_LIMITS
    content = read_bytes(path, limits.bytes)
    if len(content) > limits.bytes:
        raise ConfigError(f"{path} is larger than the limit of {limits.bytes // 2**20}Mi: split it, or use `repeat`")
    documents = list(_parse(str(path), content, limits, YAML_1_2))
    for document in documents:
        document.complain_of_flaws()
    return documents


def parse_manifests(source: str, content: bytes) -> Iterator[Document]:
    """Give the documents one by one, less the empty ones. Their flaws count only in the parts that are used."""
    # Only aliases can make more values than there are bytes. A small file must not cost what the largest may.
    values = min(max(len(content), SCENARIO_LIMITS.values), MANIFEST_LIMITS.values)
    return _parse(source, content, MANIFEST_LIMITS._replace(values=values), SURROGATE_ESCAPES)


def _parse(source: str, content: bytes, limits: Limits, masked: str) -> Iterator[Document]:
    try:
        text = content.decode(json.detect_encoding(content))
        for root in Composer(source, mask(text, masked), limits).roots():
            document = Document(source=source, lines={(): root.line})
            document.data = _Builder(document, limits).build(root, (), 0)
            if document.data is not None:
                yield document
    except ConfigError:
        raise
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may reach its own limit first
            raise too_deep(source, limits) from None
        raise _invalid(source, text, error) from None
    except (yaml.YAMLError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"{source}: not readable as YAML ({reason}): save it as UTF-8 text") from None


def _invalid(source: str, text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    line = error.problem_mark.line if error.problem_mark else 0
    problem = " ".join(filter(None, [error.context, error.problem]))
    if "{{" in text:
        fix = "if this is a chart's template, render it with `helm template`"
    elif "\N{NO-BREAK SPACE}" in text:
        fix = "replace the no-break spaces with plain ones"
    elif re.match(r" *\t", "".join(text.splitlines()[line : line + 1])):
        fix = "indent with spaces"
    else:
        fix = "check the indentation, quotes and brackets up to here"
    return ConfigError(f"{source}:{line + 1}: not valid YAML ({problem}): {fix}")


class _Builder:
    """Makes plain data, with a copy for each alias, and notes the lines and the flaws in the document."""

    def __init__(self, document: Document, limits: Limits) -> None:
        self._document = document
        self._limits = limits

    def build(self, node: Node, at: Location, depth: int) -> Any:
        if depth > self._limits.depth:
            raise too_deep(self._document.source, self._limits)
        if isinstance(node, ScalarNode):
            return None if node.is_null else node.text
        if isinstance(node, MappingNode):
            return self._mapping(node, at, depth)
        return [self.build(item, self._enter(at, index, item), depth + 1) for index, item in enumerate(node.items)]

    def _enter(self, at: Location, part: str | int, node: Node) -> Location:
        if len(at) >= _DEEPEST_LINE:
            return at
        inside = (*at, part)
        self._document.lines[inside] = node.line
        return inside

    def _mapping(self, node: MappingNode, at: Location, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: list[dict[str, Any]] = []
        first_lines: dict[str, int] = {}
        flaws = self._document.flaws
        for key, child in node.pairs:
            if not isinstance(key, ScalarNode):
                flaws.append((at, key.line, "a key must be plain text: if this is a template, render it"))
                continue
            value = self.build(child, self._enter(at, key.text, key), depth + 1)
            if key.text == "<<" and key.is_plain:
                sources = value if isinstance(value, list) else [value]
                if all(isinstance(source, dict) for source in sources):
                    inherited += sources
                else:
                    flaws.append((at, key.line, "`<<` merges mappings: give an alias of one"))
                continue
            if key.text in own:
                problem = f"duplicate key {key.text!r}, first on line {first_lines[key.text]}: keep one"
                flaws.append((at, key.line, problem))
            first_lines.setdefault(key.text, key.line)
            own[key.text] = value
        # The first mapping to be merged wins over later ones.
        return {name: value for source in (*reversed(inherited), own) for name, value in source.items()}
