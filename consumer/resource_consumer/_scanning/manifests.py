"""Every autoscaler in a set of manifests, each checked by itself."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._core.finding import Finding
from .._core.scan import ScannedWorkload
from .._errors import ConfigError
from .._manifests.objects import AUTOSCALERS, KubeObject
from .._manifests.selection import autoscalers_in, role_of
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .behavior import describe_behavior
from .history import History

_HELM_RELEASE = "release-name"  # what `helm template` calls it


class Declared(NamedTuple):
    """`scenario` is None if its manifests cannot be read."""

    workload: ScannedWorkload
    scenario: Scenario | None

    def likeness(self, namespace: str, name: str) -> int:
        """Give 2 if it has that name, 1 if it would under another release's, and otherwise 0."""
        own = self.workload
        if own.namespace not in ("", "default", namespace):
            return 0
        suffix = own.name.removeprefix(_HELM_RELEASE)
        if own.name == name:
            return 2
        is_of_a_release = suffix not in ("", own.name) and f"-{name}".endswith(suffix)
        return 1 if is_of_a_release else 0

    def completing(self, history: History) -> History:
        """Give the history with what only manifests have."""
        if not (self.scenario and self.scenario.hpa):
            return history
        known: dict[str, Any] = {"least_to_drain": max(history.least_to_drain, self.scenario.workload.least_to_drain)}
        if not history.behavior_source:
            known |= {"behavior": self.scenario.hpa.manifest().get("behavior"), "behavior_source": "the manifests"}
        return history.model_copy(update=known)


def scan_manifests(objects: Sequence[KubeObject], namespace: str | None) -> Iterator[Declared]:
    seen: list[KubeObject] = []
    for each in sorted(autoscalers_in(objects), key=lambda each: role_of(each.kind)):
        is_new = not any(each.target == other.target and each.may_meet(other) for other in seen)
        if is_new and (not namespace or each.namespace in ("", namespace)):
            seen.append(each)
            yield _declared(each, objects, each.namespace or namespace or "")


def _declared(autoscaler: KubeObject, objects: Sequence[KubeObject], namespace: str) -> Declared:
    kind, name = autoscaler.target
    own = [
        each
        for each in objects
        if each.may_meet(autoscaler)
        and (each.kind not in AUTOSCALERS or each.name != autoscaler.name or each.target == autoscaler.target)
    ]
    findings = []
    behavior = []
    scenario = None
    has_target = any((each.kind, each.name) == (kind, name) for each in own)
    is_target_absent = not has_target and any(each.has_pods for each in own)
    try:
        scenario = read_scenario({"steps": [{"for": 1}]}, own, autoscaler.name)
    except ConfigError as error:
        findings = [Finding("no_target" if is_target_absent else "refused", str(error))]
    if scenario:
        findings = list(scenario.findings)
    if scenario and not scenario.has_given_pods:
        findings = [each for each in findings if each.code not in ("no_requests", "out_of_reach")]
        lack = f"the manifests have no pods for {kind} {name}"
        if is_target_absent and not any(each.code == "no_target" for each in findings):
            findings.append(Finding("no_target", f"{autoscaler.place()}: {lack}: mend the target"))
        elif not is_target_absent:
            findings.append(Finding("missing", f"{lack}, so those were not checked: add them with -f"))
    elif scenario and not any(each.stops for each in findings):
        try:
            behavior = [*describe_behavior(scenario)]
        except ConfigError as error:
            behavior = [f"how it moves cannot be told: {error}"]
    workload = ScannedWorkload(namespace=namespace, name=name, kind=kind, findings=findings, behavior=behavior)
    return Declared(workload, scenario)
