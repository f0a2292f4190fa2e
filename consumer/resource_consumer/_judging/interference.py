"""The verdicts for a run that something else has interfered with."""

from .._core.events import ScaleChanged, SetupChanged
from .._core.units import format_duration
from .verdict import Verdict


def scaled_by_other(event: ScaleChanged, when: str) -> Verdict:
    what = f"{event.by} scaled the workload to {event.desired} {when}"
    return Verdict.inconclusive("scaled_by_other", f"{what}, so the count is not the HPA's: leave it to the HPA")


def setup_changed(event: SetupChanged) -> Verdict:
    writer = f", by {event.by}" if event.by else ""
    what = f"{event.subject} {event.change} at {format_duration(round(event.t, 1))}{writer}"
    message = f"what is under test changed: {what}. Leave it as it is, and run again"
    return Verdict.inconclusive("setup_changed", message)


def controller_stopped() -> Verdict:
    why = "kube-controller-manager has stopped renewing its lease, so the HPA's status is stale"
    return Verdict.inconclusive("unseen", f"{why}: see that it runs, and run again")
