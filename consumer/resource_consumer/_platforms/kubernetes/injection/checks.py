"""What an ephemeral container cannot do."""

from collections.abc import Iterator, Sequence

from ...._autoscaling.hpa.arithmetic import Hpa
from ...._core.load import CPU, MEMORY, METRIC, label
from ...._kube.api import Api, Object
from ...._scenario.shapes import ForReplicas
from ...._scenario.steps import Step
from ..permissions import TO_INJECT

WARNING = (
    "--inject adds an ephemeral container to each pod. It exits by itself after the run, "
    "but its entry cannot be removed: it stays in the pod's spec until the pod is replaced"
)
_SIDECAR = "add a permanent sidecar instead, as in docs/own-pods.md"


async def check_permissions(api: Api, namespace: str) -> list[str]:
    return [
        f"--inject needs to {permission} in namespace {namespace}, {why}: have a Role with it bound to you"
        for permission, why in TO_INJECT.items()
        if not await permission.is_granted(api, namespace)
    ]


def check_loads(steps: Sequence[Step], hpa: Hpa | None) -> Iterator[str]:
    """Refuse the loads that an injected server cannot make. With no steps, as in the library, any load may follow."""
    driven = {resource for step in steps for resource in step.shapes} if steps else {CPU, MEMORY}
    for resource in sorted(driven):
        metrics = [metric for metric in (hpa.spec.metrics if hpa else ()) if metric.load == resource]
        if named := next((metric.container for metric in metrics if metric.container), None):
            yield (
                f"the HPA has a ContainerResource metric, which reads the {resource} of container {named} alone, "
                "and --inject adds another container: test a stand-in, with -f and --target k8s"
            )
        if resource.startswith(METRIC):
            yield f"nothing scrapes an injected container, so it cannot move the gauge {label(resource)}: {_SIDECAR}"
    for step in steps:
        if step.expect and (step.expect.requests or step.expect.recommendation):
            yield f"step {step.name!r} expects something of a VPA, which ignores injected containers: {_SIDECAR}"
        if any(isinstance(shape.end, ForReplicas) for shape in step.shapes.values()):
            yield f"step {step.name!r} has {{replicas: N}}, which cannot allow for the application: write an amount"
        if CPU in step.from_queue:
            yield "the queue's CPU follows a pod's limit, which --inject shares with the application: test a stand-in"
        if step.container:
            yield f"step {step.name!r} names a container, and --inject loads one of its own: drop `container`"
        if "oom" in step.allow:
            yield f"step {step.name!r} allows an OOM kill, which --inject never risks in your pods: drop `oom`"


def check_pod(spec: Object) -> Iterator[str]:
    if spec.get("hostNetwork"):
        yield "the pods use the host's network, where --inject would open a port on the node: test a stand-in, with -f"
