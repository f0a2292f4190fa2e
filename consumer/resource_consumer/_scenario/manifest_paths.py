"""Reading the manifests that a scenario or a command names. `hpa`, `keda` and `vpa` as a path mean `manifests`."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from .._autoscaling.vpa.spec import VpaSpec
from .._core.events import Notice
from .._errors import ConfigError
from .._manifests.objects import AUTOSCALERS, KubeObject, WrittenObject, objects_in
from .._manifests.selection import Selection, role_of, select
from .._manifests.sources import STANDARD_INPUT, Rendered, Sources
from .._parsing.documents import Document

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Rendered | KubeObject]

KINDS = {spec.KEY: kind for kind, spec in AUTOSCALERS.items()}


class ManifestReader:
    """`remarks` say how the manifests were read, and `files` from where. `name` picks a workload."""

    def __init__(self, document: Document, folder: Path, name: str) -> None:
        if not isinstance(name, str):
            raise ConfigError(f"workload={name!r} is not a name: give that of a workload in the manifests")
        self.remarks: list[Notice] = []
        self.files: list[Path] = []
        self.written: WrittenObject | None = None
        self.written_workload: WrittenObject | None = None
        self.selection: Selection | None = None
        self.has_given_pods = False  # by the command, and not by the scenario
        self._document = document
        self._folder = folder
        self._name = name

    def read_into(self, data: dict[str, Any], paths: Paths | None) -> dict[str, Any]:
        """Give `data` with the manifests' autoscalers in place of its paths.

        `paths` outrank the scenario's own, which are read only for what `paths` lack.
        """
        own = {key: value for key, value in data.items() if key in KINDS and isinstance(value, str | os.PathLike)}
        if data.get("manifests") is not None:
            own = {"manifests": data["manifests"], **own}
        data = {key: value for key, value in data.items() if key not in own}
        given = self._read(_listed(paths), Path(), self._name, "--workload {}") if paths else None
        self.has_given_pods = bool(given and given.workload)
        if given and given.workload:
            if "manifests" in own:
                self._remark("-f takes the place of the scenario's `manifests`, and of any namespace or quota in them")
            own = {key: path for key, path in own.items() if key in KINDS and role_of(KINDS[key]) not in given.roles}
        self.selection = given
        if own:
            found = self._read_own(own, given.autoscalers[0].target[1] if given else "")
            self.selection = given.completed_by(found) if given else found
        if not self.selection:
            if self._name:
                raise ConfigError(f"there are no manifests to pick {self._name!r} from: add -f, or drop --workload")
            return data
        if not self.selection.workload and (given or "workload" not in data):
            self._note_missing_pods(self.selection, has_workload="workload" in data)
        return self._with_specs(data, self.selection)

    def _read_own(self, own: Mapping[str, Any], name: str) -> Selection:
        """Read them as one set. A key's only path may end in #NAME."""
        first_key = next(iter(own))
        name = name or self._name
        how_to_choose = "--workload {}"
        entries = []
        for key, written in own.items():
            if isinstance(written, str):
                if "#" in written and not (self._folder / written).exists():
                    written, _, own_name = written.rpartition("#")
                    name = name or own_name
                how_to_choose = f"{key}: {written}#{{}}"
            entries += _listed(written)
        try:
            selection = self._read(entries, self._folder, name, how_to_choose)
            for key in own.keys() & KINDS:
                if not any(each.kind == KINDS[key] for each in selection.autoscalers):
                    raise ConfigError(
                        f"`{key}` leads to no {KINDS[key]} for {selection.target}: add one, or drop the key"
                    )
        except ConfigError as error:
            self._document.complain((first_key,), str(error))
            self._document.raise_problems()
        return selection

    def _read(self, entries: Sequence[Any], folder: Path, name: str, how_to_choose: str) -> Selection:
        if entries and all(isinstance(each, KubeObject) for each in entries):  # they were read for several workloads
            return select(entries, name, "the set", how_to_choose)
        if not all(isinstance(each, str | os.PathLike | Mapping | Rendered) and each for each in entries):
            raise ConfigError("give the path of a file or a folder, or a list of them")
        paths = [_located(each, folder) for each in entries if not isinstance(each, Mapping)]
        sources = Sources()
        inline = [Document(dict(each), "manifests") for each in entries if isinstance(each, Mapping)]
        origin = " + ".join("standard input" if path is STANDARD_INPUT else str(path) for path in paths) or "the list"
        selection = select(objects_in(chain(sources.manifests(paths), inline)), name, origin, how_to_choose)
        if selection.autoscalers[0].kind != VpaSpec.KIND:
            self.written = self.written or _as_written(selection.autoscalers[0], sources)
        if selection.workload:
            self.written_workload = self.written_workload or _as_written(selection.workload, sources)
        self.files += sources.files
        self.remarks += selection.replacements(sources.given_as)
        return selection

    def _with_specs(self, data: dict[str, Any], selection: Selection) -> dict[str, Any]:
        for key in data.keys() & KINDS:
            if role_of(KINDS[key]) in selection.roles:
                self._remark(f"the manifests take the place of the scenario's own `{key}`")
                del data[key]
            else:
                self._remark(f"the scenario's own `{key}` stays beside the manifests'")
        return data | {spec.KEY: spec.manifest() for spec in selection.specs}

    def _note_missing_pods(self, selection: Selection, *, has_workload: bool) -> None:
        kind, name = selection.autoscalers[0].target
        others = [each for each in selection.objects if each.has_pods][:20]
        # More likely a slip than a workload that is kept elsewhere.
        if alike := [each for each in others if each.kind == kind]:
            fix = "mend its name or namespace" + ("" if has_workload else ", or give the scenario a `workload`")
            lack = f"the {selection.noun}'s {kind} {name} is none of {', '.join(map(str, alike))}"
            raise selection.refusal(f"{lack}: {fix}")
        lack = f"the manifests have no pods for the {selection.noun}'s {kind} {name}"
        stands_in = "so the scenario's `workload` stands in" if has_workload else "so a default workload stands in"
        if others:
            only = ", ".join(f"{each.kind} {each}" for each in others)
            fix = f"mend {selection.specs[0].TARGET}, or add that workload"
            self._remark(f"{lack}, only {only}, {stands_in}: {fix}", warning=True)
        elif has_workload:
            self._remark(f"{lack}, {stands_in}")

    def _remark(self, message: str, *, warning: bool = False) -> None:
        self.remarks.append(Notice(t=0.0, message=message, warning=warning))


def read_objects(paths: Paths) -> tuple[list[KubeObject], list[Path]]:
    """Return every object that the paths hold, and the files that they are from."""
    sources = Sources()
    return objects_in(sources.manifests([_located(each, Path()) for each in _listed(paths)])), sources.files


def _located(entry: str | os.PathLike[str] | Rendered, folder: Path) -> Path | Rendered:
    if isinstance(entry, Rendered):
        return entry
    return STANDARD_INPUT if entry == "-" else folder / os.path.expanduser(entry)


def _as_written(item: KubeObject, sources: Sources) -> WrittenObject | None:
    content = sources.contents.get(item.document.source)
    line = item.document.line((*item.at, "spec"))
    return WrittenObject(item.document.source, content, line, item.at) if content else None


def _listed(written: object) -> list[Any]:
    return list(written) if isinstance(written, list | tuple) else [written]
