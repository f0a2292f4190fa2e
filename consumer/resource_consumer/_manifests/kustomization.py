"""The little of a kustomization that is applied here: its namespace, labels and annotations."""

from typing import Any

from pydantic import Field

from .workload_schema import Part

# With these, every count, request and target stays as the files have it.
KNOWN_KEYS = {
    *("apiVersion", "kind", "metadata", "resources", "bases", "namespace", "namePrefix", "nameSuffix", "images"),
    *("labels", "commonLabels", "commonAnnotations", "configMapGenerator", "secretGenerator", "generatorOptions"),
    *("sortOptions", "buildMetadata"),
}
_WITH_SELECTORS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
# Kustomize knows where the pods are in built-in kinds only.
_TEMPLATES = dict.fromkeys((*_WITH_SELECTORS, "Job"), ("spec", "template")) | {
    "CronJob": ("spec", "jobTemplate", "spec", "template")
}


class Labels(Part):
    pairs: dict[str, str] = Field(default_factory=dict)
    include_selectors: bool = False
    include_templates: bool = False


class Kustomization(Part):
    resources: list[str] = Field(default_factory=list)
    bases: list[str] = Field(default_factory=list)
    namespace: str = ""
    labels: list[Labels] = Field(default_factory=list)
    common_labels: dict[str, str] = Field(default_factory=dict)
    common_annotations: dict[str, str] = Field(default_factory=dict)

    def apply_to(self, item: Any) -> None:
        if not isinstance(item, dict):
            return
        if isinstance(item.get("items"), list):
            for each in item["items"]:
                self.apply_to(each)
            return
        kind = str(item.get("kind"))
        template = _TEMPLATES.get(kind)
        if self.namespace:
            _merge(item, ("metadata",), {"name" if kind == "Namespace" else "namespace": self.namespace})
        _merge(item, ("metadata", "annotations"), self.common_annotations)
        if template:
            _merge(item, (*template, "metadata", "annotations"), self.common_annotations)
        for labels in (*self.labels, Labels(pairs=self.common_labels, include_selectors=True)):
            _merge(item, ("metadata", "labels"), labels.pairs)
            if template and (labels.include_selectors or labels.include_templates):
                _merge(item, (*template, "metadata", "labels"), labels.pairs)
            if labels.include_selectors and kind in _WITH_SELECTORS:
                _merge(item, ("spec", "selector", "matchLabels"), labels.pairs)


def _merge(node: dict[str, Any], path: tuple[str, ...], pairs: dict[str, str]) -> None:
    if not pairs:
        return
    for key in path:
        if not isinstance(node.get(key), dict):
            node[key] = {}
        node = node[key]
    node.update(pairs)
