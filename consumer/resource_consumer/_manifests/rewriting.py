"""A user's own object with some fields changed, and its comments and layout kept."""

import io
import json
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from .._autoscaling.spec import AutoscalerSpec
from .._core.load import CPU
from .._errors import ConfigError
from .._workload.template import quantities
from .hpa_versions import OLD_ANNOTATION, OLD_VERSIONS
from .objects import WrittenObject


def rewrite(written: WrittenObject | None, old: AutoscalerSpec, new: Mapping[str, Any], name: str) -> tuple[str, str]:
    """Give an autoscaler's text before and after. With no manifest, one is made for the Deployment `name`."""
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    editor = _Editor(written, "" if written else as_yaml(old.as_object({"name": name}, target)))
    before = editor.dump()
    if editor.item.get("apiVersion") in OLD_VERSIONS and new != old.manifest():
        _convert(editor.item, old)
    return before, editor.with_spec(old.manifest(), new)


def resize(written: WrittenObject, container: str, cpu: Mapping[str, int]) -> str:
    """Give a workload's text with those `requests` and `limits` of CPU in one container."""
    editor = _Editor(written)
    old, new = _plain(editor.item["spec"]), _plain(editor.item["spec"])
    pod = (new.get("template") or {}).get("spec") or {}
    containers = [*pod.get("containers", ()), *(pod.get("initContainers") or ())]
    named = [each for each in containers if each["name"] == container]
    if not named:
        raise ConfigError(f"{written.source} does not have container {container} in its workload: drop -o")
    resources = named[0]["resources"] = named[0].get("resources") or {}
    for part, millicores in cpu.items():
        resources[part] = (resources.get(part) or {}) | quantities({CPU: millicores})
    return editor.with_spec(old, new)


class _Editor:
    """Edits one object, `item`. It is read from `written`, or else from `text`."""

    def __init__(self, written: WrittenObject | None, text: str = "") -> None:
        if written:
            text = _document(written)
        yaml = _yaml()
        self._text = text
        self._source = written and written.source
        self._yaml = yaml
        self._is_json = _is_json(text)
        try:
            if self._is_json:
                root = json.loads(text)
                indent = 2
                offset = 0
            else:
                root, indent, offset = load_yaml_guess_indent(text, yaml=yaml)
        except YAMLError as error:
            raise ConfigError(f"cannot rewrite {self._source}: {' '.join(str(error).split())}") from None
        yaml.indent(mapping=_mapping_indent(text), sequence=max(indent or 2, (offset or 0) + 2), offset=offset or 0)
        self.item = reduce(getitem, written.at if written else (), root)
        # With these, `kubectl apply` refuses what `kubectl get` printed, once the object has changed.
        self.item.pop("status", None)
        for key in ("resourceVersion", "uid"):
            (self.item.get("metadata") or {}).pop(key, None)

    def dump(self) -> str:
        return json.dumps(self.item, indent=2) + "\n" if self._is_json else as_yaml(self.item, self._yaml)

    def with_spec(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
        """Write what differs between `old` and `new` into the object's spec, and give its text."""
        expected = _plain(self.item["spec"])
        aliases = re.findall(r"\*([^\s,\]}]+)", self._text)
        for spec in (expected, self.item["spec"]):
            _merge(spec, old, new, aliases)
        with suppress(YAMLError):
            after = self.dump()
            if _plain(_yaml().load(after)["spec"]) == expected:
                return after
        raise ConfigError(f"cannot rewrite {self._source} faithfully: write it as plain YAML")


def lost_comments(before: str, after: str) -> list[str]:
    return [comment for comment in re.findall(r"(?:^|\s)(#.*)", before) if comment not in after]


def _plain(node: Any) -> Any:
    """Copy `node` into plain dicts and lists, none of which is shared."""
    return json.loads(json.dumps(node, default=str))


def as_yaml(data: Any, yaml: YAML | None = None) -> str:
    text = io.StringIO()
    (yaml or _yaml()).dump(data, text)
    return text.getvalue()


def on_one_line(data: Mapping[str, Any]) -> CommentedMap:
    flowing = CommentedMap(data)
    flowing.fa.set_flow_style()
    return flowing


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 10_000
    yaml.allow_duplicate_keys = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _document(written: WrittenObject) -> str:
    lines = re.split(r"\r\n?|\n", written.content.decode(json.detect_encoding(written.content)))
    marks = [number for number, line in enumerate(lines) if re.match(r"(---|\.\.\.)(\s|$)", line)]
    first = max((mark for mark in marks if mark < written.line), default=None)
    last = min((mark for mark in marks if mark >= written.line), default=len(lines))
    own = lines[:last] if first is None else [lines[first][3:].strip(), *lines[first + 1 : last]]
    return "\n".join(own).strip("\n") + "\n"


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _mapping_indent(text: str) -> int:
    found = re.search(r"(?m)^(?:spec|metadata):.*\n(?: *#.*\n)*( +)[^ -]", text)
    return len(found[1]) if found else 2


def _convert(item: Any, old: AutoscalerSpec) -> None:
    """Convert an HPA of an old version, which has no field for most of the settings, to today's."""
    item["apiVersion"] = old.API_VERSION
    spec = item["spec"]
    annotations = item["metadata"].get("annotations") or {}
    spec.pop("targetCPUUtilizationPercentage", None)
    spec.update({key: value for key, value in old.manifest().items() if key in ("metrics", "behavior")})
    for key in [key for key in annotations if key.startswith(OLD_ANNOTATION)]:
        del annotations[key]


def _merge(node: Any, old: Any, new: Any, aliases: Container[str]) -> None:
    """Write into `node` only what differs between `old` and `new`. What an alias shares is copied first."""
    keys = range(len(new)) if isinstance(new, list) else new
    for key in keys:
        before = old[key] if isinstance(old, list) else old.get(key)
        after = new[key]
        present = node[key] if isinstance(node, list) else node.get(key)
        if after == before:
            continue
        if not (isinstance(after, dict | list) and isinstance(present, dict | list) and present):
            node[key] = _quoted(after)
            continue
        is_inherited = isinstance(node, CommentedMap) and key not in dict(node.non_merged_items())
        if is_inherited or (isinstance(present, CommentedBase) and present.anchor.value in aliases):
            present = node[key] = _plain(present)
        if key == "policies":
            # In place and from the end, since a comment above the next field belongs to the last of them.
            for _ in range(len(present) - len(after)):
                del present[0]
            for policy in reversed(after[: len(after) - len(present)]):
                present.insert(0, {**policy})
            before = [{} for _ in after]
        _merge(present, before or {}, after, aliases)


def _quoted(value: Any) -> Any:
    """Quote the strings that are numbers. KEDA takes its thresholds only as text."""
    if isinstance(value, dict):
        return {key: _quoted(each) for key, each in value.items()}
    is_numeric = isinstance(value, str) and re.fullmatch("[0-9.]+", value)
    return DoubleQuotedScalarString(value) if is_numeric else value
