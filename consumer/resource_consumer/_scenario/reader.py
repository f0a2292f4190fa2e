"""From a scenario file, or the same as a mapping, to something that can run."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from .._autoscaling.autoscalers import Autoscalers
from .._core.events import Notice
from .._errors import ConfigError
from .._manifests.check import as_kept_by, check
from .._manifests.cluster import Cluster
from .._manifests.description import describe
from .._manifests.reduction import Reduction, as_objects, reduce
from .._manifests.selection import Selection
from .._manifests.stand_in import StandIn
from .._parsing.documents import Document
from .._parsing.validation import validate
from .._parsing.yaml_files import read_documents
from .._workload.schema import Workload
from .compiler import compile_steps
from .first_count import with_first_count
from .manifest_paths import KINDS, ManifestReader, Paths
from .queues import mark_loads
from .replays import Replays
from .scenario import Scenario
from .schema import ScenarioFile, ScenarioStep

ScenarioSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_IN_THE_MANIFEST = ("kind", "requests", "limits", "sidecar", "pod")  # once they have overridden it


def read_scenario(source: ScenarioSource, manifests: Paths | None = None, workload: str | None = None) -> Scenario:
    """Read a scenario, or raise `ConfigError` with every problem. `workload` picks one of those in the manifests."""
    if isinstance(source, Mapping):
        document = Document(dict(source))
        name = ""
        folder = Path()
        own_files = []
    else:
        path = Path(source)
        document = _only_document(path)
        name = path.stem
        folder = path.parent
        own_files = [path]
    data = document.data
    reader = ManifestReader(document, folder, workload or "")
    if isinstance(data, dict):
        # `x-` keys hold anchors, as in Compose files.
        data = {key: value for key, value in data.items() if not (str(key).startswith("x-") or key == "$schema")}
        data = reader.read_into(data, manifests)
    written = validate(ScenarioFile, document, data)
    selection = reader.selection
    autoscalers = written.autoscalers()
    cluster = Cluster(written.model.kubernetes, written.model.feature_gates, written.model.keda)
    containers = set(_containers(written.steps))
    reduction = reduce(selection, written.workload or Workload(), autoscalers.hpa, cluster, containers)
    stand_in = reduction.stand_in
    replays = Replays(folder)
    steps = compile_steps(written, document, stand_in.replicas if written.workload or stand_in.name else None, replays)
    if stand_in.queue:
        steps = mark_loads(steps, stand_in.queue, autoscalers.horizontal(stand_in.pod, written.model.kubernetes))
    recorded = _for_the_record(data, stand_in, autoscalers)
    replays.put_into(recorded)
    scenario = Scenario(
        steps=steps,
        name=written.name or name,
        source=recorded,
        remarks=[*reader.remarks, *_remarks(selection, reduction, autoscalers, is_given=reader.has_given_pods)],
        period=written.period,
        workload=stand_in,
        autoscalers=as_kept_by(cluster, autoscalers),
        timings=written.model,
        files=[*own_files, *reader.files, *dict.fromkeys(replays.files)],
        budget=written.budget,
        started_at=written.started_at,
        written=reader.written,
        findings=list(check(selection, reduction, autoscalers, cluster)),
        has_given_pods=reader.has_given_pods,
        price=written.price,
        written_workload=reader.written_workload,
        overrides=reduction.overrides,
        doubt=written.doubt,
        has_given_count=bool(written.workload and "replicas" in written.workload.model_fields_set),
    )
    return with_first_count(scenario)


def _containers(steps: Sequence[ScenarioStep]) -> Iterator[str]:
    for step in steps:
        if step.steps:
            yield from _containers(step.steps)
        elif step.container:
            yield step.container


def _remarks(
    selection: Selection | None, reduction: Reduction, autoscalers: Autoscalers, *, is_given: bool
) -> Iterator[Notice]:
    """Say what became of the manifests. `is_given`: they are from the command line."""
    # Such manifests are under test, so whatever hides their own figures is a risk.
    for override in reduction.overrides:
        yield Notice(t=0.0, message=f"the scenario's `workload` {override}", warning=is_given)
    for change in reduction.changes:
        yield Notice(t=0.0, message=change)
    if selection and selection.workload:
        for line in describe(selection.workload, reduction.stand_in, autoscalers):
            yield Notice(t=0.0, message=line)


def _for_the_record(data: dict[str, Any], stand_in: StandIn, autoscalers: Autoscalers) -> dict[str, Any]:
    """Give the scenario in a form that needs no other file, and holds no secret."""
    if autoscalers.keda:
        data = data | {"keda": autoscalers.keda.spec.manifest()}
    if stand_in.name:
        data = {key: value for key, value in data.items() if key not in KINDS}
        data["manifests"] = as_objects(stand_in, autoscalers.specs)
        if "workload" in data:
            data["workload"] = {key: value for key, value in data["workload"].items() if key not in _IN_THE_MANIFEST}
    recorded: dict[str, Any] = json.loads(json.dumps(data, default=str))
    return recorded


def read_setup(workload: object, hpa: object, manifests: Paths | None = None) -> Scenario:
    """Read a scenario that has no steps. Beside manifests, `workload` may be the name of one of theirs."""
    name = None
    if manifests and isinstance(workload, str):
        name = workload
        workload = None
    given = {key: value for key, value in (("workload", workload), ("hpa", hpa)) if value is not None}
    if not (given or manifests):
        return Scenario()
    return replace(read_scenario({**given, "steps": [{"for": 1}]}, manifests, name), steps=(), source=None)


def _only_document(path: Path) -> Document:
    documents = read_documents(path)
    if not documents:
        raise ConfigError(f"{path} is empty: a scenario needs at least `steps: [{{cpu: 250m, for: 30s}}]`")
    first = documents[0].data
    if isinstance(first, dict) and {"apiVersion", "kind"} <= first.keys():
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
    """Take null out of a schema: an optional key may be left out, but not left empty."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node if item != {"type": "null"}]
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None and key != "title"}
    return node
