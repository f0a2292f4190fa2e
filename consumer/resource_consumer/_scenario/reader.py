"""From a scenario file, or the same as a mapping, to something that can run."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from .._errors import ConfigError
from .._parsing.documents import Document
from .._parsing.validation import validate
from .._parsing.yaml_files import read_documents
from .compiler import compile_steps
from .inclusion import Inclusion, Paths
from .replays import Replays
from .scenario import Scenario
from .schema import ScenarioFile

ScenarioSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def read_scenario(source: ScenarioSource, manifests: Paths | None = None, workload: str | None = None) -> Scenario:
    """Raises `ConfigError` with every problem, one to a line. `workload` picks one of those in the manifests."""
    if isinstance(source, Mapping):
        document, name, folder = Document(dict(source)), "", Path()
    else:
        document, name, folder = _only_document(Path(source)), Path(source).stem, Path(source).parent
    data, inclusion = document.data, Inclusion(document, folder, workload or "")
    if isinstance(data, dict):
        # `x-` keys hold anchors, as in Compose files.
        data = {key: value for key, value in data.items() if not (str(key).startswith("x-") or key == "$schema")}
        data = inclusion.apply(data, manifests)
    written = validate(ScenarioFile, document, data)
    autoscalers = written.autoscalers()
    pods = inclusion.workload(written, autoscalers, data)
    replays = Replays(folder)
    steps = compile_steps(
        written, document, pods.replicas if "workload" in data or inclusion.has_pods else None, replays
    )
    recorded = json.loads(json.dumps(data, default=str))
    replays.put_into(recorded)
    return Scenario(
        steps,
        written.name or name,
        recorded,
        inclusion.remarks,
        written.period,
        pods,
        autoscalers,
        written.model,
        [*([] if isinstance(source, Mapping) else [Path(source)]), *inclusion.files, *dict.fromkeys(replays.files)],
        written.budget,
        written.started_at,
        inclusion.written,
    )


def read_setup(workload: object, hpa: object, manifests: Paths | None = None) -> Scenario:
    """These parts of a scenario, given by themselves. Beside manifests, `workload` may be the name of one of theirs."""
    name, workload = (workload, None) if manifests and isinstance(workload, str) else (None, workload)
    given = {key: value for key, value in (("workload", workload), ("hpa", hpa)) if value is not None}
    if not (given or manifests):
        return Scenario()
    return replace(read_scenario({**given, "steps": [{"for": 1}]}, manifests, name), steps=(), source=None)


def _only_document(path: Path) -> Document:
    documents = read_documents(path)
    if not documents:
        raise ConfigError(f"{path} is empty: a scenario needs at least `steps: [{{cpu: 250m, for: 30s}}]`")
    if isinstance(first := documents[0].data, dict) and {"apiVersion", "kind"} <= first.keys():
        raise ConfigError(
            f"{path} is a Kubernetes manifest, not a scenario: write one with `steps`, and add `-f {path.name}`"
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
