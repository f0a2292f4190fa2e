"""Kubernetes' label selectors."""

from collections.abc import Mapping
from typing import Any


def selects(selector: Mapping[str, Any] | None, labels: Mapping[str, Any]) -> bool:
    """An empty selector takes everything, and a missing one nothing."""
    if selector is None or any(labels.get(key) != value for key, value in (selector.get("matchLabels") or {}).items()):
        return False
    for rule in selector.get("matchExpressions") or ():
        listed = rule["operator"] in ("In", "NotIn")
        found = labels.get(rule["key"]) in (rule.get("values") or ()) if listed else rule["key"] in labels
        if found != (rule["operator"] in ("In", "Exists")):
            return False
    return True
