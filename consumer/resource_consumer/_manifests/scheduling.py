"""A pod's scheduling constraints, for pods that have other labels."""

from collections.abc import Mapping
from typing import Any

from .._workload.labels import selects
from .workload_schema import Template

_AS_THEY_ARE = ("node_selector", "tolerations", "scheduler_name", "runtime_class_name")


def constraints(template: Template, labels: Mapping[str, str]) -> tuple[dict[str, Any], bool]:
    """Return the constraints as fields of a pod's spec, and whether any was dropped.

    A rule about the pods themselves is given the new `labels`. One about other pods is dropped: they may not be there,
    and anti-affinity would push them around too.
    """
    own = template.metadata.labels
    dropped = False

    def relabelled(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
        nonlocal dropped
        kept = []
        for rule in rules:
            term = rule.get("podAffinityTerm", rule)
            if selects(term.get("labelSelector"), own):
                term["labelSelector"] = {"matchLabels": dict(labels)}
                kept.append(rule)
        dropped |= len(kept) < len(rules)
        return kept

    spec = template.spec.manifest(*_AS_THEY_ARE, "affinity", "topology_spread_constraints")
    affinity = spec.get("affinity", {})
    for kind in affinity.keys() - {"nodeAffinity"}:
        affinity[kind] = _without_empty({when: relabelled(rules) for when, rules in affinity[kind].items()})
    spread = relabelled(spec.get("topologySpreadConstraints", []))
    return _without_empty(spec | {"affinity": _without_empty(affinity), "topologySpreadConstraints": spread}), dropped


def _without_empty(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value}
