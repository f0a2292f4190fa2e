"""The words for what a stand-in keeps and drops of a workload."""

from collections.abc import Iterator

from .._autoscaling.autoscalers import Autoscalers
from .._core.load import describe_levels
from .._workload.template import MAIN_CONTAINER
from .objects import KubeObject
from .scheduling import constraints
from .stand_in import StandIn

_DROPPED = ("volumes", "serviceAccountName", "imagePullSecrets", "securityContext", "priorityClassName", "hostNetwork")


def describe(workload: KubeObject, stand_in: StandIn, autoscalers: Autoscalers) -> Iterator[str]:
    kind = f" (as a {stand_in.kind})" if stand_in.kind != workload.kind else ""
    pods = f"pods like those of {workload.kind} {workload.name}{kind}"
    yield f"{pods}, whose container {stand_in.container} takes the load"
    if stand_in.is_count_a_guess:
        yield "a DaemonSet has a pod on each node, and this has 1: for more, set workload.replicas"
    containers = "; ".join(
        f"{each.name} requests {describe_levels(each.requests) if each.requests else 'nothing'}"
        for each in stand_in.pod.containers
    )
    yield f"kept: {containers}; {', '.join(_kept(stand_in, autoscalers))}"
    yield f"dropped: {'; '.join(_dropped(workload, stand_in, autoscalers))}"


def _kept(stand_in: StandIn, autoscalers: Autoscalers) -> Iterator[str]:
    template = stand_in.spec.template
    if any(each.limits for each in stand_in.pod.containers):
        yield "limits"
    if any(each.readiness_probe or each.startup_probe or each.liveness_probe for each in template.spec.containers):
        yield "probes' timing"
    yield from stand_in.controller_spec()
    kept_rules, _ = constraints(template, {MAIN_CONTAINER: ""})
    yield from kept_rules
    yield from (f"the {each.NOUN}'s spec" for each in autoscalers.specs)


def _dropped(workload: KubeObject, stand_in: StandIn, autoscalers: Autoscalers) -> Iterator[str]:
    template = stand_in.spec.template
    written = workload.get("spec", "template", "spec")
    yield "images, commands, environment, ports and labels"
    yield from (key for key in _DROPPED if written.get(key))
    if workload.get("spec", "volumeClaimTemplates"):
        yield "volumeClaimTemplates"
    yield from (f"init container {each.name}" for each in template.spec.init_containers if not each.is_sidecar)
    if autoscalers.vpa and any("resizePolicy" in each for each in written["containers"]):
        yield "resizePolicy"
    _, are_rules_dropped = constraints(template, {MAIN_CONTAINER: ""})
    if are_rules_dropped:
        yield "scheduling rules about other pods"
    if stand_in.rolls_out_in_stages:
        yield "the rollout's stages"
