"""Putting what manifests hold in place of a scenario's own autoscalers and `workload`."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.vpa.spec import VpaSpec
from .._core.events import Notice
from .._errors import ConfigError
from .._manifests.objects import AUTOSCALERS, KubeObject, WrittenObject, objects_in
from .._manifests.reduction import as_objects, describe, stand_in_for
from .._manifests.selection import Selection, select
from .._manifests.sources import STANDARD_INPUT, Sources
from .._manifests.two_containers import as_two_containers
from .._parsing.documents import Document
from .._workload.schema import Workload
from .schema import ScenarioFile, ScenarioStep

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_KEYS = [spec.KEY for spec in AUTOSCALERS.values()]
_ABOUT_THE_TEST = {"startup", "baseline", "capacity", "replicas"}


class Inclusion:
    """`remarks` say how the manifests were read, and `files` from where."""

    def __init__(self, document: Document, folder: Path, name: str) -> None:
        self.remarks: list[Notice] = []
        self.files: list[Path] = []
        self.written: WrittenObject | None = None
        self._document, self._folder, self._name = document, folder, name
        self._target: KubeObject | None = None

    @property
    def has_pods(self) -> bool:
        return self._target is not None

    def apply(self, data: dict[str, Any], paths: Paths | None) -> dict[str, Any]:
        """`paths` outrank the scenario's own manifests, which are read only for what `paths` lack."""
        if not isinstance(self._name, str):
            raise ConfigError(f"workload={self._name!r} is not a name: give that of a workload in the manifests")
        given = self._read(paths, Path(), AUTOSCALERS, self._name, "--workload {}") if paths else None
        data, found = dict(data), [given] if given else []
        for key in _keys_with_paths(data):
            written = data.pop(key)
            if any(each.workload for each in found) and (key == "manifests" or _role(key) in _roles(found)):
                continue
            with self._complaining_of(key):
                found.append(own := self._read_own(written, key, found[0] if found else None))
                hpa, is_alone = found[0].specs[0], "vpa" not in data.keys() | _roles(found) and "keda" not in data
                if key == "hpa" and own.workload and isinstance(hpa, HpaSpec) and is_alone:
                    return self._with_resources_only(data, own.workload, hpa)
        if self._name and not found:
            raise ConfigError(f"there are no manifests to pick {self._name!r} from: add -f, or drop --workload")
        if not found:
            return data
        self._target = next((each.workload for each in found if each.workload), None)
        self._put_specs(data, found)
        if self._target and isinstance(written := data.get("workload"), dict):
            data["workload"] = self._less_what_is_replaced(written)
        elif not self._target and (given or "workload" not in data):
            self._note_missing_pods(found[0], has_workload="workload" in data)
        return data

    def _put_specs(self, data: dict[str, Any], found: Sequence[Selection]) -> None:
        """Of each role, the first that was found takes the place of the scenario's own."""
        for key in _KEYS:
            if _role(key) in _roles(found):
                data.pop(key, None)
            elif key in data:
                self.remarks.append(Notice(t=0.0, message=f"the scenario's own `{key}` stays beside the manifests'"))
        specs = {_role(spec.KEY): spec for each in reversed(found) for spec in each.specs}
        data |= {spec.KEY: spec.manifest() for spec in specs.values()}

    def workload(self, written: ScenarioFile, autoscalers: Autoscalers, data: dict[str, Any]) -> Workload:
        """Also puts the stand-in into `data`, so that the record needs no other file, and holds no secret."""
        own = written.workload or Workload()
        if autoscalers.keda:
            data["keda"] = autoscalers.keda.spec.manifest()
        if not self._target:
            return own
        stand_in = stand_in_for(self._target, autoscalers.hpa, own, set(_containers(written.steps)))
        self.remarks += [Notice(t=0.0, message=line) for line in describe(self._target, stand_in, autoscalers)]
        data["manifests"] = as_objects(stand_in, autoscalers.specs)
        for key in _KEYS:
            data.pop(key, None)
        return stand_in

    def _read(self, written: object, folder: Path, kinds: Collection[str], name: str, how_to_choose: str) -> Selection:
        entries: list[Any] = list(written) if isinstance(written, list | tuple) else [written]
        if not all(isinstance(each, str | os.PathLike | Mapping) and each for each in entries):
            raise ConfigError("give the path of a file or a folder, or a list of them")
        paths = [
            STANDARD_INPUT if each == "-" else folder / os.path.expanduser(each)
            for each in entries
            if not isinstance(each, Mapping)
        ]
        sources = Sources()
        inline = [Document(dict(each), "manifests") for each in entries if isinstance(each, Mapping)]
        origin = " + ".join("standard input" if path is STANDARD_INPUT else str(path) for path in paths) or "the list"
        selection = select(objects_in(chain(sources.documents(paths), inline)), kinds, name, origin, how_to_choose)
        if [*kinds] != [HpaSpec.KIND]:  # `hpa: PATH` has never gone by the reference's apiVersion
            selection.refuse_a_dead_reference()
        first = selection.autoscalers[0]
        if not self.written and first.kind != VpaSpec.KIND and (content := sources.contents.get(first.document.source)):
            self.written = WrittenObject(
                first.document.source, content, first.document.line((*first.at, "spec")), first.at
            )
        self.files += sources.files
        self.remarks += selection.replacements(sources.given_as)
        return selection

    def _read_own(self, written: object, key: str, given: Selection | None) -> Selection:
        """One path may end in #NAME."""
        name = given.target.partition(" ")[2] if given else self._name
        if isinstance(written, str) and "#" in written and not (self._folder / written).exists():
            written, _, own_name = written.rpartition("#")
            name = name or own_name
        how = f"{key}: {written}#{{}}" if isinstance(written, str) else "--workload {}"
        kinds = [kind for kind, spec in AUTOSCALERS.items() if key in ("manifests", spec.KEY)]
        return self._read(written, self._folder, kinds, name, how)

    def _with_resources_only(self, data: dict[str, Any], target: KubeObject, spec: HpaSpec) -> dict[str, Any]:
        """What the scenario itself says of the workload outranks the manifest."""
        hpa, workload, roles = as_two_containers(target, spec)
        self.remarks += [Notice(t=0.0, message=roles)] * bool(roles)
        return {**data, "hpa": hpa, "workload": _overlay(workload, data.get("workload", {}))}

    def _less_what_is_replaced(self, written: dict[str, Any]) -> dict[str, Any]:
        if replaced := [key for key in written if key in Workload.model_fields and key not in _ABOUT_THE_TEST]:
            message = f"the manifests take the place of the scenario's workload.{', workload.'.join(replaced)}"
            self.remarks.append(Notice(t=0.0, message=message))
        return {key: value for key, value in written.items() if key not in replaced}

    def _note_missing_pods(self, selection: Selection, *, has_workload: bool) -> None:
        # More likely a slip than a workload that is kept elsewhere.
        if alike := [each for each in selection.others if selection.target.startswith(f"{each.kind} ")]:
            raise selection.refusal(
                f"the {selection.noun}'s {selection.target} is none of {', '.join(map(str, alike[:20]))}: "
                "mend its name or namespace" + ", or give the scenario a `workload`" * (not has_workload),
            )
        others = ", ".join(f"{each.kind} {each}" for each in selection.others[:20])
        if others or has_workload:
            which = "the scenario's `workload`" if has_workload else "a default workload"
            only = f", only {others}" * bool(others)
            lack = f"the manifests have no pods for the {selection.noun}'s {selection.target}{only}"
            fix = f": mend {selection.specs[0].TARGET}, or add that workload" * bool(others)
            self.remarks.append(Notice(t=0.0, message=f"{lack}, so {which} stands in{fix}", warning=bool(others)))

    @contextmanager
    def _complaining_of(self, key: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self._document.complain((key,), str(error))
            self._document.raise_problems()


def _keys_with_paths(data: Mapping[str, Any]) -> list[str]:
    keys = [key for key in _KEYS if isinstance(data.get(key), str | os.PathLike)]
    return ["manifests"] * (data.get("manifests") is not None) + keys


def _role(key: str) -> str:
    """A workload has one autoscaler for its count, and one for its size."""
    return "hpa" if key == "keda" else key


def _roles(found: Sequence[Selection]) -> set[str]:
    return {_role(spec.KEY) for each in found for spec in each.specs}


def _containers(steps: Sequence[ScenarioStep]) -> Iterator[str]:
    for step in steps:
        yield from _containers(step.steps) if step.steps else filter(None, [step.container])


def _overlay(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: _overlay(below.get(key), value) for key, value in above.items()}
    return above
