"""The places in a chart's values that might hold a setting. Only a render can tell which one does."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from .._errors import ConfigError
from .._tuning.settings import Path, Setting

Tree: TypeAlias = dict[str, Any]

_BEHAVIOR = "behavior"
_SWITCH = "enabled"


class Holder(NamedTuple):
    """The values under `at` stand for the autoscaler's spec, less the first `depth` keys of a field's path."""

    at: Path
    depth: int

    def edits(self, setting: Setting[Any], value: Any, computed: Tree) -> dict[Path, Any]:
        """Give what to write where, for the setting to have that value."""
        edits = {}
        for field, written in setting.fields(value).items():
            path = (*self.at, *field[self.depth :])
            edits[path] = _typed_like(value_at(computed, path), written)
        if value_at(computed, (*self.at, _SWITCH)) is False:
            edits[*self.at, _SWITCH] = True
        return edits


def likely_holders(setting: Setting[Any], computed: Tree, found: Sequence[Holder]) -> list[Holder]:
    """List the holders, likeliest first. Those `found` for other settings show where this workload's values are."""
    field = next(iter(setting.fields(setting.value)))
    holders = []
    for path, node in _nodes(computed, ()):
        if _has_todays_value(setting, node):
            holders.append(Holder(path, len(field)))
        elif _BEHAVIOR in field and re.search("behaviou?r", str(path[-1]), re.IGNORECASE):
            holders.append(Holder(path, field.index(_BEHAVIOR) + 1))
    # A key that is left out of the values is most often named as in the spec.
    parents = dict.fromkeys(each.at[:-1] for each in found)
    depths = [depth for depth in range(len(field)) if all(isinstance(key, str) for key in field[depth:])]
    holders += [Holder(parent, depth) for parent in parents for depth in depths]

    def likeness(holder: Holder) -> tuple[int, int]:
        nearness = max((_shared_keys(holder.at, each.at) for each in found), default=0)
        return nearness, len(_words((*field, "autoscaling", "hpa", "keda")) & _words(holder.at))

    return sorted(dict.fromkeys(holders), key=likeness, reverse=True)


def overlay(edits: Mapping[Path, Any], computed: Tree) -> Tree:
    """Give a values file's content. Helm replaces a list whole, so one that is edited is repeated."""
    tree: Tree = {}
    for path, value in edits.items():
        node: Any = tree
        with suppress(TypeError, LookupError):  # where two guesses clash, the render shows it
            for length, key in enumerate(path[:-1], 1):
                if isinstance(node, dict) and node.get(key) is None:
                    own = value_at(computed, path[:length])
                    node[key] = copy.deepcopy(own) if isinstance(own, list) else {}
                node = node[key]
            node[path[-1]] = copy.deepcopy(value)
    return tree


def value_at(node: Any, path: Path) -> Any:
    with suppress(TypeError, LookupError):
        for key in path:
            node = node[key]
        return node
    return None


def _nodes(node: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if not isinstance(node, dict | list):
        return
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield (*path, key), child
        yield from _nodes(child, (*path, key))


def _has_todays_value(setting: Setting[Any], node: Any) -> bool:
    with suppress(ConfigError):
        return type(node) in (str, int, float) and bool(setting.parse(str(node)) == setting.value)
    return False


def _typed_like(own: Any, written: Any) -> Any:
    """Give `written` the type of the chart's `own` value, since a schema may insist on text or on a number."""
    if isinstance(own, str) and isinstance(written, int):
        return str(written)
    if type(own) in (int, float) and isinstance(written, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", written):
        return float(written) if "." in written else int(written)
    return written


def _shared_keys(one: Path, other: Path) -> int:
    """Count the keys that both paths start with."""
    count = 0
    for key, other_key in zip(one, other, strict=False):
        if key != other_key:
            break
        count += 1
    return count


def _words(path: Path) -> set[str]:
    return {word.lower()[:7] for key in path for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(key))}
