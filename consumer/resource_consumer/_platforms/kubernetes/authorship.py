"""Who changed a workload's count, or another field. The API server records the last writer of every field."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import anyio
from anyio.abc import TaskGroup

from ..._kube.api import Object
from ..._kube.reference import Kind
from .keda.claims import OperatorClaims

_UNNAMED = "someone"
_CLAIM_PATIENCE = 3.0  # an HPA writes its status straight after the count


class CountReader:
    """Calls `on_count` with each count and its writer. The writer is empty if it was the autoscaler.

    The API server stops recording the writer once a workload is scaled to zero. A change then waits for the status
    of the HPA, or of KEDA, to claim it.
    """

    def __init__(self, kind: Kind, tasks: TaskGroup, on_count: Callable[[int, str], None]) -> None:
        self._kind = kind
        self._tasks = tasks
        self._on_count = on_count
        self.keda: OperatorClaims | None = None
        self._hpa: Object = {}
        self._count = 0
        self._operator: set[str] = set()  # the names that KEDA's operator writes under
        self._unclaimed: anyio.CancelScope | None = None

    @property
    def is_current(self) -> bool:
        return self._unclaimed is None

    def on_hpa(self, hpa: Object) -> None:
        self._hpa = hpa
        if _scaled_to(hpa, self._count):
            self._settle("")

    def on_workload(self, workload: Object) -> None:
        count = self._kind.desired(workload)
        hpa = self._hpa
        if count == self._count and self._unclaimed:
            return
        self._settle(_UNNAMED)
        changed = count != self._count
        self._count = count
        names = autoscalers_names(hpa, workload, self._kind) | self._operator
        by = other_writer(workload, self._kind, names) if (hpa or self._operator) and changed else ""
        if by != _UNNAMED:
            self._on_count(count, by)
        elif _scaled_to(hpa, count) or self._is_an_operators_count(count):
            self._on_count(count, "")
        else:
            self._unclaimed = anyio.CancelScope()
            self._tasks.start_soon(self._await_claim, self._unclaimed)

    def on_scaled_object(self, item: Object) -> None:
        self._operator |= {"keda", *_status_writers(item)}
        if self.keda:
            self.keda.update(item, anyio.current_time())
            if self._is_an_operators_count(self._count):
                self._settle("")

    def _is_an_operators_count(self, count: int) -> bool:
        return self.keda.covers(count, anyio.current_time()) if self.keda else is_kedas(self._hpa)

    async def _await_claim(self, scope: anyio.CancelScope) -> None:
        with scope:
            await anyio.sleep(_CLAIM_PATIENCE)
            self._settle(_UNNAMED)

    def _settle(self, by: str) -> None:
        if self._unclaimed:
            self._unclaimed.cancel()
            self._unclaimed = None
            self._on_count(self._count, by)


def _scaled_to(hpa: Object, count: int) -> bool:
    """Say whether the HPA's status shows that it has just scaled to `count`."""
    status = hpa.get("status") or {}
    if not status.get("lastScaleTime"):  # an HPA that has never scaled also desires 0
        return False
    # The status of the sync that scales still has the count from before.
    return bool(status.get("desiredReplicas", 0) == count and status.get("currentReplicas", 0) != count)


def is_kedas(hpa: Object) -> bool:
    """Say whether a ScaledObject owns this HPA. If so, KEDA itself takes the workload to zero and back."""
    return any(owner["kind"] == "ScaledObject" for owner in hpa.get("metadata", {}).get("ownerReferences", ()))


def autoscalers_names(hpa: Object, workload: Object, kind: Kind) -> set[str]:
    """Return the names that the autoscaler may write under. The controller manager has another on k3s and GKE."""
    names = {"kube-controller-manager", *_status_writers(hpa)}
    if kind.group in ("", "apps"):
        names |= _status_writers(workload)
    if is_kedas(hpa):
        names.add("keda")
    return names


def other_writer(workload: Object, kind: Kind, autoscaler: set[str]) -> str:
    """Name who last wrote the count. Return "" if it was the autoscaler, or if the server keeps no record."""
    entries = _entries(workload)
    count_path = kind.count_path.strip(".").split(".")
    writers = {entry.get("manager", "") for entry in entries if _owns(entry, count_path)}
    if not entries or writers & autoscaler:
        return ""
    return min(filter(None, writers), default=_UNNAMED)


def newest_writer(item: Object, path: Sequence[str], entries_before: Sequence[Object]) -> str:
    """Name who has just written the field at `path`. A field that was removed has no owner, but the write shows."""
    of_spec = [entry for entry in _entries(item) if entry.get("subresource") not in ("status", "scale")]
    fresh = [entry for entry in of_spec if entry not in entries_before] or of_spec
    # Entries tell the items of a list by key and not by place, so the path is followed only up to the list.
    up_to_list = [*takewhile(lambda key: not key.startswith("["), path)]
    owners = [entry for entry in fresh if _owns(entry, up_to_list)] or fresh
    newest = max(owners, key=lambda entry: entry.get("time", ""), default={})
    return str(newest.get("manager", ""))


def _status_writers(item: Object) -> set[str]:
    return {each.get("manager", "") for each in _entries(item) if each.get("subresource") == "status"}


def _entries(item: Object) -> list[Object]:
    return list(item.get("metadata", {}).get("managedFields") or ())


def _owns(entry: Object, path: Sequence[str]) -> bool:
    fields = entry.get("fieldsV1", {})
    for key in path:
        fields = fields.get(f"f:{key}") if fields else None
    return fields is not None
