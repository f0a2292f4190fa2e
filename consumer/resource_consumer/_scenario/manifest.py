"""A scenario's `hpa` and `workload`, from a manifest as users have them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._autoscaling.hpa.spec import HpaSpec
from .._core.events import Notice
from .._core.load import CPU, MEMORY
from .._core.units import parse_memory
from .._errors import ConfigError
from .._parsing.documents import Document, Location, read_documents
from .._parsing.validation import validate
from .._workload.schema import Workload
from .._workload.template import (
    MAIN_CONTAINER,
    SIDECAR_CONTAINER,
    Container,
    PodTemplate,
    lasting_containers,
    quantities,
)

_HPA = "HorizontalPodAutoscaler"
_V1, _V2 = "autoscaling/v1", ("autoscaling/v2", "autoscaling/v2beta2")
# Where the API server keeps what an autoscaling/v1 object has no field for.
_HIDDEN_IN_V1 = ("autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior")


@dataclass(frozen=True, slots=True)
class _Object:
    document: Document
    at: Location
    data: dict[str, Any]

    def get(self, *keys: str) -> Any:
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def names(self) -> list[str]:
        """What it may be asked for as, the fullest last."""
        name, namespace = str(self.get("metadata", "name")), self.get("metadata", "namespace")
        return [name, f"{namespace}/{name}"] if namespace else [name]

    def __str__(self) -> str:
        return f"{self.names[-1]} (line {self.document.line(self.at)})"

    def refusal(self, location: Location, message: str) -> ConfigError:
        return ConfigError(f"{self.document.source}:{self.document.line((*self.at, *location))}: {message}")


@dataclass(frozen=True, slots=True)
class Manifest:
    """`workload` is empty if the file does not have it."""

    hpa: dict[str, Any]
    workload: dict[str, Any] = field(default_factory=dict)
    remarks: Sequence[Notice] = ()
    path: Path | None = None


def read_manifest(reference: str, folder: Path, *, has_workload: bool) -> Manifest:
    """`reference` is PATH or PATH#NAME."""
    file, name = reference, ""
    if "#" in reference and not (folder / reference).exists():
        file, _, name = reference.rpartition("#")
    path = folder / Path(file).expanduser()
    return replace(_read(path, file, name, has_workload=has_workload), path=path)


def _read(path: Path, file: str, name: str, *, has_workload: bool) -> Manifest:
    documents = read_documents(path, "keep only the HPA and its workload, as `helm template --show-only` does")
    objects = [each for document in documents for each in _objects(document, (), document.data)]
    hpas = [each for each in objects if each.get("kind") == _HPA]
    if not hpas:
        for document in documents:
            document.raise_problems()
        kinds = ", ".join(dict.fromkeys(str(each.get("kind")) for each in objects)) or "no Kubernetes object"
        raise ConfigError(f"{path} has no {_HPA} ({kinds}): name a manifest with one; in a chart, enable autoscaling")
    hpa = _choose(hpas, name, path, file)
    spec = _read_spec(hpa)
    if target := _find_target(hpa, objects):
        return _with_workload(target, spec)
    if has_workload:
        return Manifest(spec)
    kind, wanted = (hpa.get("spec", "scaleTargetRef", key) for key in ("kind", "name"))
    workloads = [each for each in objects if each.get("spec", "template")]
    # More likely a slip than a workload that is kept elsewhere.
    if alike := [each for each in workloads if each.get("kind") == kind]:
        raise hpa.refusal(
            ("spec", "scaleTargetRef"),
            f"the HPA's {kind} {wanted} is none of {', '.join(map(str, alike))}: "
            "mend its name or namespace, or give the scenario a `workload`",
        )
    others = ", ".join(f"{each.get('kind')} {each}" for each in workloads)
    message = (
        f"{file} has no pods for the HPA's {kind} {wanted}, only {others}, so a default workload "
        "stands in: mend scaleTargetRef, or give the scenario a `workload`"
    )
    return Manifest(spec, remarks=[Notice(t=0.0, message=message, warning=True)] if others else [])


def _objects(document: Document, at: Location, data: Any, kind: str = "") -> Iterator[_Object]:
    """`kind` is for the items of a list such as a HorizontalPodAutoscalerList, which need not state theirs."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _objects(document, (*at, index), item, kind)
    elif isinstance(data, dict) and (kind := str(data.get("kind") or kind)):
        if kind.endswith("List") and "items" in data:
            yield from _objects(document, (*at, "items"), data["items"], kind.removesuffix("List"))
        else:
            yield _Object(document, at, {**_without_nulls(data), "kind": kind})


def _without_nulls(node: Any) -> Any:
    """To Kubernetes, a key with no value is one that is not there."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node]
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return node


def _choose(hpas: Sequence[_Object], name: str, path: Path, written: str) -> _Object:
    candidates = [each for each in hpas if not name or name in each.names]
    if len(candidates) == 1:
        return candidates[0]
    problem = f"has {len(candidates)} HPAs" if candidates else f"has no HPA named {name!r}"
    listed = candidates or hpas
    fix = f"choose one, as in `hpa: {written}#{listed[0].names[-1]}`"
    if len(candidates) > 1 and len({each.names[-1] for each in candidates}) == 1:
        fix = "they have the same name, so remove all but one"
    raise ConfigError(f"{path} {problem}: {fix}. The candidates are {', '.join(map(str, listed))}")


def _read_spec(hpa: _Object) -> dict[str, Any]:
    version, spec = hpa.get("apiVersion") or _V2[0], hpa.get("spec")
    hpa.document.raise_problems()
    if version != _V1 and version not in _V2:
        raise hpa.refusal(("apiVersion",), f"cannot read an HPA of {version}: convert it to {_V2[0]}")
    if isinstance(spec, dict):
        spec = {key: value for key, value in spec.items() if key != "scaleTargetRef" and value != []}
        if version == _V1:
            spec = _from_v1(hpa, spec)
    return validate(HpaSpec, hpa.document, spec, (*hpa.at, "spec")).manifest()


def _from_v1(hpa: _Object, spec: dict[str, Any]) -> dict[str, Any]:
    for annotation in _HIDDEN_IN_V1:
        if hpa.get("metadata", "annotations", annotation):
            raise hpa.refusal(
                ("metadata", "annotations", annotation),
                f"part of this HPA is in an annotation, since {_V1} cannot express it: "
                "export it with `kubectl get horizontalpodautoscalers.v2.autoscaling -o yaml`",
            )
    for key in ("metrics", "behavior"):
        if key in spec:
            raise hpa.refusal(("spec", key), f"{_V1} has no `{key}`: make the apiVersion {_V2[0]}")
    if (percent := spec.pop("targetCPUUtilizationPercentage", None)) is not None:
        target = {"type": "Utilization", "averageUtilization": percent}
        spec["metrics"] = [{"type": "Resource", "resource": {"name": CPU, "target": target}}]
    return spec


def _find_target(hpa: _Object, objects: Sequence[_Object]) -> _Object | None:
    kind, name = hpa.get("spec", "scaleTargetRef", "kind"), hpa.get("spec", "scaleTargetRef", "name")
    namespace = hpa.get("metadata", "namespace")
    named = [each for each in objects if (each.get("kind"), each.get("metadata", "name")) == (kind, name)]
    found = [each for each in named if each.get("metadata", "namespace") == namespace]
    # An object with no namespace goes wherever the file is applied.
    found = found or [each for each in named if not (namespace and each.get("metadata", "namespace"))]
    if len(found) > 1:
        raise hpa.refusal(
            ("spec", "scaleTargetRef"),
            f"{len(found)} objects could be its {kind}: keep one. The candidates are {', '.join(map(str, found))}",
        )
    return found[0] if found and found[0].get("spec", "template", "spec") else None


def _with_workload(target: _Object, spec: dict[str, Any]) -> Manifest:
    target.document.raise_problems()
    where = ("spec", "template", "spec")
    written = target.get(*where)
    sources = [metric["containerResource"] for metric in spec["metrics"] if "containerResource" in metric]
    named = {source["container"] for source in sources}
    try:
        for each in (*lasting_containers(written), written):
            for amounts in (each.get("resources", {}).get(key, {}) for key in ("requests", "limits")):
                parse_memory(amounts.get(MEMORY, 0))  # as written, so that a slip such as 128m is named
        pod = PodTemplate.of(written)
        main = next((each for each in (pod.default, *pod.containers) if each.name in named), pod.default)
    except ConfigError as error:
        raise target.refusal(where, f"in the resources of {target.names[0]}, {error}") from None
    except (KeyError, TypeError, AttributeError, ValueError):
        raise target.refusal(where, "this is no pod spec: it needs `containers`, each with a `name`") from None
    others = [each for each in pod.containers if each is not main]
    if unknown := named - {each.name for each in pod.containers}:
        raise target.refusal(where, f"the HPA names container {min(unknown)!r}: use one of {pod.names}")
    if len(named) > 1 and len(others) > 1:
        raise target.refusal(where, "the HPA names several of three or more containers, and a scenario has two at most")
    names = [main.name, "-".join(each.name for each in others)[:63].strip("-")]
    # In a scenario, these two words always mean the roles.
    if names[0] in (names[1], SIDECAR_CONTAINER) or names[1] == MAIN_CONTAINER:
        names = [MAIN_CONTAINER, SIDECAR_CONTAINER]
    for source in sources:
        source["container"] = names[source["container"] != main.name]
    workload = _as_one(names[0], [main]) | ({"sidecar": _as_one(names[1], others)} if others else {})
    workload |= {"pod": _resources({**pod.limits, **pod.requests}, pod.limits)} if pod.requests or pod.limits else {}
    if target.get("kind") in ("ReplicaSet", "StatefulSet"):
        workload["kind"] = target.get("kind")
    if (replicas := target.get("spec", "replicas")) is not None:
        workload["replicas"] = replicas
    validate(Workload, target.document, workload, (*target.at, "spec"))
    rest = ", ".join(each.name for each in others)
    roles = f"in {target.names[0]}, `consumer` stands for container {main.name} and `sidecar` for {rest}"
    return Manifest(spec, workload, [Notice(t=0.0, message=roles)] if others else [])


def _as_one(name: str, containers: Sequence[Container]) -> dict[str, Any]:
    """Several containers as one. It has a request or a limit only if each of them has."""
    requests, limits = (
        {key: sum(each[key] for each in amounts) for key in (CPU, MEMORY) if all(key in each for each in amounts)}
        for amounts in ([each.requests for each in containers], [each.limits for each in containers])
    )
    return {"container": name} | _resources(requests, limits)


def _resources(requests: Mapping[str, int], limits: Mapping[str, int]) -> dict[str, Any]:
    return {key: quantities(given) for key, given in (("requests", requests), ("limits", limits)) if given}
