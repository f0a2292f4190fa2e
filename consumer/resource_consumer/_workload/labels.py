"""Kubernetes' label selectors."""

from collections.abc import Mapping
from typing import Any


def selects(selector: Mapping[str, Any] | None, labels: Mapping[str, Any]) -> bool:
    """Tell whether the selector matches the labels. An empty one matches everything, and a missing one nothing."""
    if selector is None or any(labels.get(key) != value for key, value in (selector.get("matchLabels") or {}).items()):
        return False
    for rule in selector.get("matchExpressions") or ():
        if rule["operator"] in ("In", "NotIn"):
            found = labels.get(rule["key"]) in (rule.get("values") or ())
        else:
            found = rule["key"] in labels
        if found != (rule["operator"] in ("In", "Exists")):
            return False
    return True
