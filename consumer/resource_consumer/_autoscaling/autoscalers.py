"""The autoscalers of one workload. Scenarios, the model and the platforms all take them in this form."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._core.events import Notice
from .._workload.template import PodTemplate
from .hpa.arithmetic import Hpa
from .hpa.spec import HpaSpec
from .keda.scaled_object import KedaHpa, ScaledObject
from .spec import AutoscalerSpec
from .vpa.spec import VpaSpec


@dataclass(frozen=True, slots=True)
class Autoscalers:
    """With `keda`, `hpa` is the one that KEDA makes."""

    hpa: HpaSpec | None = None
    keda: ScaledObject | None = None
    vpa: VpaSpec | None = None

    def __bool__(self) -> bool:
        return bool(self.hpa or self.vpa)

    @property
    def specs(self) -> list[AutoscalerSpec]:
        """Of the objects that a user applies."""
        return [each for each in (self.keda.spec if self.keda else self.hpa, self.vpa) if each]

    def horizontal(self, pod: PodTemplate | None, version: tuple[int, int] | None = None) -> Hpa | None:
        """What decides the count of such pods."""
        if not self.hpa:
            return None
        return (KedaHpa(self.hpa, keda=self.keda) if self.keda else Hpa(self.hpa)).for_pod(pod, version)

    def remarks(self, pod: PodTemplate, replicas: int) -> Iterator[Notice]:
        """How they were read, and what about them may surprise."""
        yield from self.keda.remarks() if self.keda else ()
        for warning in self.warnings(pod, replicas):
            yield Notice(t=0.0, message=warning, warning=True)

    def warnings(self, pod: PodTemplate, replicas: int) -> Iterator[str]:
        if not (vpa := self.vpa):
            return
        names = [each.name for each in pod.containers]
        for policy in (each for each in vpa.policies if each.container_name not in ("*", *names)):
            yield f"the VPA's policy for {policy.container_name} has no effect: the containers are {pod.names}"
        if vpa.updates_pods and (least := self.hpa.min_replicas if self.hpa else replicas) < vpa.least_pods:
            yield (
                f"the VPA's updater leaves fewer than {vpa.least_pods} pods alone, and this workload "
                f"{'may have' if self.hpa else 'has'} {least}: add a replica, or set updatePolicy.minReplicas"
            )
        resized = {resource for name in names for resource in vpa.policy(name).resources if vpa.mode != "Off"}
        for metric in self.hpa.metrics if self.hpa else ():
            if metric.load in resized and metric.source.target.type == "Utilization":
                yield (
                    f"the HPA goes by {metric.load} as a share of the request, and the VPA changes that request, so "
                    f"they fight: leave {metric.load} out of controlledResources, or scale by another metric"
                )
