"""From a scenario file, or the same as a mapping, to something that can run."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from .._core.events import Notice
from .._errors import ConfigError
from .._parsing.documents import Document, read_documents
from .._parsing.validation import validate
from .._workload.schema import Workload
from .compiler import compile_steps
from .manifest import Manifest, read_manifest
from .scenario import Scenario
from .schema import ScenarioFile

ScenarioSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def read_scenario(source: ScenarioSource) -> Scenario:
    """Raises `ConfigError` with every problem, one to a line."""
    if isinstance(source, Mapping):
        document, name, folder = Document(dict(source)), "", Path()
    else:
        document, name, folder = _only_document(Path(source)), Path(source).stem, Path(source).parent
    data, files = document.data, [] if isinstance(source, Mapping) else [Path(source)]
    remarks: Sequence[Notice] = ()
    if isinstance(data, dict):
        # `x-` keys hold anchors, as in Compose files.
        data = {key: value for key, value in data.items() if not (str(key).startswith("x-") or key == "$schema")}
        if isinstance(data.get("hpa"), str | os.PathLike):
            manifest = _read_manifest_of(data, document, folder)
            data, remarks = _with_manifest(data, manifest), manifest.remarks
            files += filter(None, [manifest.path])
    written = validate(ScenarioFile, document, data)
    as_json = json.loads(json.dumps(data, default=str))
    steps, workload = compile_steps(written, document), written.workload or Workload()
    return Scenario(
        steps, written.name or name, as_json, remarks, written.period, workload, written.hpa, written.model, files
    )


def read_setup(workload: object, hpa: object) -> Scenario:
    """These two parts of a scenario, given by themselves."""
    given = {key: value for key, value in (("workload", workload), ("hpa", hpa)) if value is not None}
    return replace(read_scenario({**given, "steps": [{"for": 1}]}), steps=(), source=None) if given else Scenario()


def _read_manifest_of(data: dict[str, Any], document: Document, folder: Path) -> Manifest:
    try:
        manifest = read_manifest(os.fspath(data["hpa"]), folder, has_workload="workload" in data)
    except ConfigError as error:
        document.complain(("hpa",), str(error))
        document.raise_problems()
    return manifest


def _with_manifest(data: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """What the scenario itself says of the workload outranks the manifest."""
    workload = {"workload": _overlay(manifest.workload, data.get("workload", {}))} if manifest.workload else {}
    return {**data, "hpa": manifest.hpa, **workload}


def _overlay(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: _overlay(below.get(key), value) for key, value in above.items()}
    return above


def _only_document(path: Path) -> Document:
    documents = read_documents(path)
    if not documents:
        raise ConfigError(f"{path} is empty: a scenario needs at least `steps: [{{cpu: 250m, for: 30s}}]`")
    if isinstance(first := documents[0].data, dict) and {"apiVersion", "kind"} <= first.keys():
        raise ConfigError(
            f"{path} is a Kubernetes manifest, not a scenario: write one with `hpa: {path.name}` and `steps`"
        )
    if len(documents) > 1:
        raise ConfigError(f"{path}:{documents[1].line(())}: a second document starts here: keep one scenario to a file")
    return documents[0]


def scenario_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **ScenarioFile.model_json_schema()}
    return json.dumps(_without_nulls(schema), indent=2) + "\n"


def _without_nulls(node: Any) -> Any:
    """An optional key may be left out, but not left empty."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node if item != {"type": "null"}]
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None and key != "title"}
    return node
