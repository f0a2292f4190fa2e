"""Changes to what is under test: the autoscalers that aim at the workload, and its pods' template."""

import json
from collections.abc import Iterator
from typing import Any

from ..._core.events import SetupChanged
from ..._kube.api import Object
from ..._runtime.stream import Stream
from .authorship import newest_writer

_Path = tuple[str, ...]
_LONGEST_VALUE = 60


class Setup:
    """Emits `SetupChanged` once `follow` has been called. Each object is known by a subject, such as "HPA web"."""

    def __init__(self, stream: Stream) -> None:
        self.expected: set[str] = set()  # the subjects that the run, or KEDA for it, is yet to create
        self._stream = stream
        self._known: dict[str, tuple[Object, list[Object]]] = {}  # the part that counts, and its writers
        self._following = False

    def follow(self) -> None:
        self._following = True

    def knows(self, subject: str) -> bool:
        return subject in self._known

    def forget(self, subject: str) -> None:
        self._known.pop(subject, None)

    def update(self, subject: str, item: Object, fixed: Object, *, is_exempt: bool = False) -> bool:
        """Take note of `fixed`, the part of `item` that must not change. Return whether it has changed."""
        before = self._known.get(subject)
        self._known[subject] = fixed, item["metadata"].get("managedFields") or []
        if before is None:
            if subject not in self.expected and not is_exempt:
                self._emit(subject, "was aimed at the workload", newest_writer(item, ("spec",), []))
            self.expected.discard(subject)
            return False
        fixed_before, entries_before = before
        changes = list(_differences(fixed_before, fixed, ()))
        if changes and not is_exempt:
            path, old, new = changes[0]
            more = f", with {len(changes) - 1} more" if len(changes) > 1 else ""
            values = f" from {_show(old)} to {_show(new)}" if _is_harmless(path) else ""
            change = f"had {_spell(path)} changed{values}{more}"
            self._emit(subject, change, newest_writer(item, path, entries_before))
        return bool(changes)

    def remove(self, subject: str) -> None:
        """Report that an object is gone. No writer is named: the API server keeps no record of who deletes."""
        if self._known.pop(subject, None):
            self._emit(subject, "was deleted, or aimed elsewhere", "")

    def _emit(self, subject: str, change: str, by: str) -> None:
        if self._following:
            self._stream.emit(SetupChanged(t=self._stream.clock.now(), subject=subject, change=change, by=by))


def _differences(old: Any, new: Any, path: _Path) -> Iterator[tuple[_Path, Any, Any]]:
    if old == new or (_is_unset(old, path) and _is_unset(new, path)):
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, f"[{index}]"))
    else:
        yield path, old, new


def _is_unset(value: Any, path: _Path) -> bool:
    """Say whether a value counts as absent.

    KEDA writes its object back without what is empty or false. In a pod, though, false may overrule a default.
    """
    return value in (None, "", [], {}) or (value is False and "template" not in path)


def _spell(path: _Path) -> str:
    return ".".join(path).replace(".[", "[")


def _is_harmless(path: _Path) -> bool:
    """Say whether the value at `path` may be shown. A pod's environment or a trigger's address may hold a secret."""
    return "resources" in path or not {"template", "triggers", "annotations"} & {*path}


def _show(value: Any) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    text = value if isinstance(value, str) else json.dumps(value)
    return text[:_LONGEST_VALUE]
