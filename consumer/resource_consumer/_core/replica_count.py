"""The desired and the ready replicas, as the latest `ScaleChanged` had them."""

from dataclasses import dataclass

from .events import ScaleChanged


@dataclass(slots=True)
class ReplicaCount:
    """Both counts are 0 until it `is_known`."""

    desired: int = 0
    ready: int = 0
    is_known: bool = False

    def update(self, event: ScaleChanged) -> bool:
        """Take the event's counts, and say whether the desired count is new."""
        is_new = not self.is_known or event.desired != self.desired
        self.desired = event.desired
        self.ready = event.ready
        self.is_known = True
        return is_new

    def describe(self) -> str:
        return f"replicas: {self.desired} desired, {self.ready} ready" if self.is_known else ""
