"""Reading YAML or JSON files into plain data, with the line of every key.

Every scalar stays text and the field that takes it decides what it means, so quoting a value never changes it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from .._errors import ConfigError

MAX_BYTES = 2**20
MAX_VALUES = 200_000  # with aliases expanded
MAX_TEXT = 16 * 2**20  # likewise
MAX_DEPTH = 40
_PROBLEMS_SHOWN, _REPEATS_SHOWN = 30, 3

Location: TypeAlias = tuple[str | int, ...]


@dataclass(slots=True)
class Document:
    data: Any = None
    source: str = "scenario"
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)

    def line(self, location: Location) -> int:
        """Of `location`, or of the nearest thing around it that the file has. 0 if there is no file."""
        return next((self.lines[at] for end in range(len(location), -1, -1) if (at := location[:end]) in self.lines), 0)

    def complain(self, location: Location, message: str) -> None:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
        self.problems.append((self.line(location), f"{path}: {message}" if path else message))

    def raise_problems(self) -> None:
        if self.problems:
            problems = sorted(dict.fromkeys(self.problems), key=lambda problem: problem[0])
            # Problems are alike if they differ only in their numbers, such as a step's index or the value given.
            kinds: dict[str, list[tuple[int, str]]] = {}
            for line, text in problems:
                kinds.setdefault(re.sub(r"[0-9]+(\.[0-9]+)?|'[^']*'$", "", text), []).append((line, text))
            shown = sorted(
                (problem for alike in kinds.values() for problem in alike[:_REPEATS_SHOWN]), key=lambda each: each[0]
            )[:_PROBLEMS_SHOWN]
            lines = [f"{self.source}{f':{line}' if line else ''}: {text}" for line, text in shown]
            if rest := len(problems) - len(shown):
                lines.append(f"{self.source}: and {rest} more like these")
            raise ConfigError("\n".join(lines))


def read_documents(path: Path, to_shorten: str = "split it, or use `repeat`") -> list[Document]:
    """The file's documents, less the empty ones."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES // 2**20}Mi: {to_shorten}")
    # Parsing is slow, so the plainest excess is refused before it. Every value follows one of these.
    if len(re.findall(rb"(?m)[,\[{]|:\s|^[ -]*-\s", content)) > MAX_VALUES:
        raise ConfigError(f"{path} has more than the limit of {MAX_VALUES} values: {to_shorten}")
    try:
        walker = _Walker(path)
        documents = [walker.document(root) for root in YAML(typ="safe", pure=True).compose_all(content)]
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = " ".join(filter(None, [error.context, error.problem]))
        fix = "indent with spaces" if "\\t" in problem else "check the indentation, quotes and brackets up to here"
        fix = "replace the no-break spaces with plain ones" if "\N{NO-BREAK SPACE}".encode() in content else fix
        fix = "if this is a chart's template, render it with `helm template`" if b"{{" in content else fix
        raise ConfigError(f"{path}:{mark.line + 1}: not valid YAML ({problem}): {fix}") from None
    except ConfigError:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"{path}: not readable as YAML ({reason}): save it as UTF-8 text") from None
    except RecursionError:
        raise _too_deep(path) from None
    return [document for document in documents if document.data is not None]


def _too_deep(path: Path) -> ConfigError:
    return ConfigError(
        f"{path} nests deeper than the limit of {MAX_DEPTH}: flatten it, and let no alias contain itself"
    )


class _Walker:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._text = 0

    def document(self, root: Node) -> Document:
        self._document = Document(source=str(self._path), lines={(): root.start_mark.line + 1})
        self._document.data = self._value(root, ())
        return self._document

    def _count(self, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise ConfigError(f"{self._path} expands to more than the limit of {MAX_VALUES} values: use fewer aliases")
        if depth > MAX_DEPTH:
            raise _too_deep(self._path)

    def _value(self, node: Node, location: Location) -> Any:
        self._count(len(location))
        if isinstance(node, MappingNode):
            entries = self._entries(node, len(location))
            self._document.lines |= {(*location, name): key.start_mark.line + 1 for name, (key, _) in entries.items()}
            return {name: self._value(value, (*location, name)) for name, (_, value) in entries.items()}
        if isinstance(node, SequenceNode):
            self._document.lines |= {(*location, i): item.start_mark.line + 1 for i, item in enumerate(node.value)}
            return [self._value(item, (*location, index)) for index, item in enumerate(node.value)]
        if str(node.tag).endswith(":null"):
            return None
        self._text += len(node.value)
        if self._text > MAX_TEXT:
            raise ConfigError(f"{self._path} expands to more than {MAX_TEXT // 2**20}Mi of text: use fewer aliases")
        # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _entries(self, node: MappingNode, depth: int) -> dict[str, tuple[Node, Node]]:
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._count(depth)
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                self._document.problems.append((line, "a key must be plain text: if this is a template, render it"))
            elif str(key.tag).endswith(":merge"):
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(source, MappingNode):
                        merged = self._entries(source, depth + 1) | merged
                    else:
                        self._document.problems.append((line, "`<<` merges mappings: give an alias of one"))
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self._document.problems.append((line, f"duplicate key {key.value!r}, first on line {first}: keep one"))
            else:
                own[key.value] = key, value
        return merged | own
