"""The cluster that manifests are meant for, as far as its version and its gates bear on them."""

from collections.abc import Collection
from typing import NamedTuple

# From these versions on, each is on by default.
GATES = {
    "HPAContainerMetrics": (1, 27),
    "SidecarContainers": (1, 29),
    "PodLevelResources": (1, 34),
    "HPAConfigurableTolerance": (1, 35),
    "HPAScaleToZero": (1, 37),
    "PodLevelResourcesFixDefaulting": (1, 37),
}


class Cluster(NamedTuple):
    """A cluster with no `version` is the newest. `gates` are the feature gates that it turns on beyond the defaults."""

    version: tuple[int, int] | None = None
    gates: Collection[str] = ()
    keda: tuple[int, int] | None = None  # KEDA's version

    def __str__(self) -> str:
        return "Kubernetes {}.{}".format(*self.version) if self.version else "today's Kubernetes"

    def is_before(self, version: tuple[int, int]) -> bool:
        return self.version is not None and self.version < version

    def has(self, gate: str) -> bool:
        return gate in self.gates or not self.is_before(GATES[gate])

    def how_to_get(self, gate: str) -> str:
        major, minor = GATES[gate]
        return f"it is on from {major}.{minor}, and if your cluster turns it on, add {gate} to model.feature_gates"
