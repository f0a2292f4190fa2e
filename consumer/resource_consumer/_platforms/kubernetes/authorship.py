"""Who changed a workload's count. The API server records the last writer of every field."""

from ..._kube.api import Object
from ..._kube.reference import Kind


def autoscalers_names(hpa: Object, workload: Object, kind: Kind) -> set[str]:
    """The controller manager writes under its program's name, which is another on k3s and GKE."""
    writers = [*_entries(hpa), *(_entries(workload) if kind.group in ("", "apps") else ())]
    names = {
        "kube-controller-manager",
        *(each.get("manager", "") for each in writers if each.get("subresource") == "status"),
    }
    # KEDA itself takes its workloads to zero and back.
    return names | {"keda" for owner in hpa["metadata"].get("ownerReferences", ()) if owner["kind"] == "ScaledObject"}


def other_writer(workload: Object, kind: Kind, autoscaler: set[str]) -> str:
    """Empty if it was the autoscaler, or if the server keeps no record."""
    entries = _entries(workload)
    writers = {entry.get("manager", "") for entry in entries if _owns(entry, kind.count_path)}
    return "" if not entries or writers & autoscaler else min(filter(None, writers), default="someone")


def _entries(item: Object) -> list[Object]:
    return list(item["metadata"].get("managedFields") or ())


def _owns(entry: Object, path: str) -> bool:
    fields = entry.get("fieldsV1", {})
    for key in path.strip(".").split("."):
        fields = fields.get(f"f:{key}") if fields else None
    return fields is not None
