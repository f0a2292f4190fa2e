"""Something that is wrong with an autoscaler, or that may surprise."""

from typing import Literal, NamedTuple, TypeAlias

Code: TypeAlias = Literal[
    "no_target",
    "no_requests",
    "shared_selector",
    "refused",
    # From the manifests.
    "replicas_set",
    "out_of_reach",
    "hpa_and_vpa",
    "vpa_idle",
    "gate_off",
    "quota",
    "other_pods",
    # From a history.
    "idle_above_target",
    "at_minimum",
    "at_maximum",
    "flapping",
    "throttled",
    "blind",
    "node_waits",
    "backlog",
    "overloaded",
    "misfit",
    # About what a scan was given.
    "missing",
    "unreadable",
]
_STOPPING = ("no_target", "no_requests", "shared_selector", "refused")


class Finding(NamedTuple):
    """`harm` is the share of a history for which users may have felt it."""

    code: Code
    message: str
    harm: float = 0.0

    @property
    def stops(self) -> bool:
        """Say whether the autoscaler cannot work. Any other finding is a warning."""
        return self.code in _STOPPING
