"""An HPA counts every pod that its workload's selector takes in, whoever owns it."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from .._autoscaling.hpa.spec import HpaSpec, LabelSelector
from .._core.finding import Finding
from .._workload.labels import selects
from .objects import KubeObject
from .selection import Selection, autoscalers_in, role_of

_ON_DEMAND_HOOKS = ("test", "delete", "rollback")


def selector_of(workload: KubeObject) -> dict[str, Any] | None:
    """Return the selector of a workload or a disruption budget, or None if it has none that can be read."""
    written = workload.get("spec", "selector")
    if workload.kind in ("ReplicationController", "DeploymentConfig"):
        written = {"matchLabels": written or labels_of(workload)}
    try:
        return LabelSelector.model_validate(written).manifest()
    except ValidationError:
        return None


def labels_of(workload: KubeObject) -> dict[str, Any]:
    """Return the labels of a workload's pods."""
    labels = workload.pod_template
    for key in ("metadata", "labels"):
        labels = labels.get(key) if isinstance(labels, dict) else None
    return labels if isinstance(labels, dict) else {}


def neighbours(workload: KubeObject, selection: Selection) -> Iterator[KubeObject]:
    """Yield all else that makes pods in the workload's namespace. What has an owner is left to that owner."""
    borrowed = workload.get("spec", "workloadRef", "kind"), workload.get("spec", "workloadRef", "name")
    for each in selection.objects:
        is_itself = (each.kind, each.name) in ((workload.kind, workload.name), borrowed)
        if each.pod_template and each.may_meet(workload) and not is_itself and not each.owners:
            yield each


def scalers_beside(workload: KubeObject, selection: Selection) -> dict[tuple[str, str], KubeObject]:
    """Give the HPAs and ScaledObjects of the workload's namespace, by the kind and the name of what each scales."""
    scalers = [each for each in autoscalers_in(selection.objects) if role_of(each.kind) == "count"]
    return {each.target: each for each in scalers if each.may_meet(workload)}


def check_selector(workload: KubeObject, selection: Selection, hpa: HpaSpec) -> Iterator[Finding]:
    scaler_of = scalers_beside(workload, selection)
    # Only a total that is divided by a target per pod does not depend on which pods there are.
    counts_pods = any(not each.is_single_value or each.source.target.type == "Value" for each in hpa.metrics)
    selector = selector_of(workload)
    labels = labels_of(workload)
    fix = "give each a label that the other's selector excludes"
    for other in neighbours(workload, selection):
        is_taken_in = selects(selector, labels_of(other))
        rival = scaler_of.get((other.kind, other.name))
        if rival and (is_taken_in or selects(selector_of(other), labels)):
            shared = f"the selectors of {workload.kind} {workload} and {other.kind} {other} share pods"
            yield Finding("shared_selector", f"{shared}, so the controller stops both HPAs (AmbiguousSelector): {fix}")
        elif is_taken_in and other.get("spec", "replicas") not in (0, "0"):
            taken = f"the selector of {workload.kind} {workload.name} takes in the pods of {other.kind} {other}"
            mend = f"give {other.name}'s pods other labels"
            if not counts_pods:
                yield Finding("other_pods", f"{taken}, which would spoil any metric of the pods: {mend}")
            elif _is_short_lived(other):
                effect = "while one exists the HPA counts it, and is blind if it has no requests"
                yield Finding("other_pods", f"{taken}: {effect}, so {mend}")
            else:
                effect = "so the HPA counts them too, and is blind if they have no requests"
                yield Finding("shared_selector", f"{taken}, {effect}: {mend}")


def _is_short_lived(item: KubeObject) -> bool:
    """Say whether an object's pods come only on demand, or are removed once they are done."""

    def annotation(key: str) -> str:
        return str(item.get("metadata", "annotations", key) or "").lower()

    hooks = annotation("helm.sh/hook").split(",")
    if all(any(word in hook for word in _ON_DEMAND_HOOKS) for hook in hooks):
        return True
    if any("succeeded" in annotation(f"{tool}/hook-delete-policy") for tool in ("helm.sh", "argocd.argoproj.io")):
        return True
    job = ("spec", "jobTemplate", "spec") if item.kind == "CronJob" else ("spec",)
    keeps_none = item.get("spec", "successfulJobsHistoryLimit") in (0, "0")
    return keeps_none or item.get(*job, "ttlSecondsAfterFinished") is not None
