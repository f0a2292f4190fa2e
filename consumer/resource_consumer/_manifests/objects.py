"""The Kubernetes objects in a set of documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.spec import ScaledObjectSpec
from .._autoscaling.spec import AutoscalerSpec
from .._autoscaling.vpa.spec import VpaSpec
from .._errors import ConfigError
from .._parsing.documents import Document, Location

AUTOSCALERS: dict[str, type[AutoscalerSpec]] = {kind.KIND: kind for kind in (HpaSpec, ScaledObjectSpec, VpaSpec)}
DISRUPTION_BUDGET = "PodDisruptionBudget"
_OTHERS_THAT_COUNT = ("Namespace", "LimitRange", "ResourceQuota", DISRUPTION_BUDGET)


@dataclass(frozen=True, slots=True)
class KubeObject:
    """One object of a document. `replaces` is an earlier one of the same kind and name."""

    document: Document
    at: Location
    data: dict[str, Any]
    replaces: "KubeObject | None" = None

    def get(self, *keys: str) -> Any:
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def kind(self) -> str:
        return str(self.data["kind"])

    @property
    def name(self) -> str:
        return str(self.get("metadata", "name"))

    @property
    def namespace(self) -> str:
        return str(self.get("metadata", "namespace") or "")

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")

    @property
    def has_pods(self) -> bool:
        return bool(self.get("spec", "template", "spec") or self.get("spec", "workloadRef"))

    @property
    def pod_template(self) -> Any:
        """The pod template of whatever makes pods, a Pod and a CronJob included."""
        if self.kind == "Pod":
            return self.data
        return self.get("spec", "template") or self.get("spec", "jobTemplate", "spec", "template")

    @property
    def owners(self) -> set[tuple[str, str]]:
        """The kind and the name of each of the object's owners."""
        written = self.get("metadata", "ownerReferences")
        listed = written if isinstance(written, list) else []
        return {(str(each.get("kind")), str(each.get("name"))) for each in listed if isinstance(each, dict)}

    @property
    def is_from_a_file(self) -> bool:
        return bool(self.document.lines)

    def may_meet(self, other: "KubeObject") -> bool:
        """Say whether both may be in one namespace. An object with none goes wherever the set is applied."""
        return self.namespace == other.namespace or not (self.namespace and other.namespace)

    @property
    def target(self) -> tuple[str, str]:
        """The kind and the name of an autoscaler's workload."""
        reference = AUTOSCALERS[self.kind].target_of(self.data)
        return str(reference.get("kind")), str(reference.get("name"))

    def place(self, *location: str) -> str:
        line = self.document.line((*self.at, *location))
        return f"{self.document.source}:{line}" if line else self.document.source

    def __str__(self) -> str:
        return f"{self.full_name} ({self.place()})"

    def refusal(self, location: tuple[str, ...], message: str) -> ConfigError:
        return ConfigError(f"{self.place(*location)}: {message}")

    def refuse_flaws(self) -> None:
        """Raise the flaws of the object's YAML, such as a repeated key."""
        document = self.document
        # Charts often repeat a label or an annotation. As for Helm, the last one counts.
        document.flaws = [flaw for flaw in document.flaws if not {"labels", "matchLabels", "annotations"} & {*flaw[0]}]
        document.complain_of_flaws((*self.at, "spec"))
        # With no `---` between them, two objects read as one with repeated keys.
        document.problems += [
            (line, f"{text}, or put `---` between objects") for at, line, text in document.flaws if at == self.at
        ]
        document.raise_problems()


class WrittenObject(NamedTuple):
    """Where an object is in its file: in the document that has this `line`, and there `at` that place."""

    source: str
    content: bytes
    line: int
    at: Location


def objects_in(documents: Iterable[Document]) -> list[KubeObject]:
    """List the objects in `documents`. Of an object that has no bearing on autoscaling, only the name is kept."""
    found: dict[tuple[str, str], dict[str, KubeObject]] = {}
    for document in documents:
        for each in _objects(document, (), document.data, {}):
            if not (each.kind in (*AUTOSCALERS, *_OTHERS_THAT_COUNT) or each.has_pods or each.pod_template):
                stub = Document(source=document.source, flaws=document.flaws)
                each = KubeObject(stub, each.at, {"kind": each.kind, "metadata": {"name": each.name}})
            namesakes = found.setdefault((each.kind, each.name), {})
            # An object with no namespace goes wherever the set is applied, so it can replace a sole namesake.
            namespace = each.namespace
            if len(namesakes) == 1:
                (sole_namespace,) = namesakes
                if "" in (sole_namespace, each.namespace):
                    namespace = sole_namespace
            earlier = namesakes.pop(namespace, None)
            if earlier:
                earlier = replace(earlier, replaces=None)
            namesakes[each.namespace or namespace] = replace(each, replaces=earlier)
    return [each for namesakes in found.values() for each in namesakes.values()]


def _objects(document: Document, at: Location, data: Any, implied: dict[str, Any]) -> Iterator[KubeObject]:
    """Yield the objects in `data`. `implied` are the fields that a list, such as a PodList, gives its items."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _objects(document, (*at, index), item, implied)
    elif isinstance(data, dict):
        kind = str(data.get("kind") or implied.get("kind", ""))
        if kind.endswith("List") and "items" in data:
            of_items = {"kind": kind.removesuffix("List"), "apiVersion": data.get("apiVersion")}
            yield from _objects(document, (*at, "items"), data["items"], of_items if kind != "List" else {})
        elif kind:
            yield KubeObject(document, at, {**implied, **without_nulls(data), "kind": kind})


def without_nulls(node: Any) -> Any:
    """Drop the keys that have no value. To Kubernetes, they are not there."""
    if isinstance(node, list):
        return [without_nulls(item) for item in node]
    if isinstance(node, dict):
        return {key: without_nulls(value) for key, value in node.items() if value is not None}
    return node
