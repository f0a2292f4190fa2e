"""The autoscalers of one workload. Scenarios, the model and the platforms all take them in this form."""

from dataclasses import dataclass, replace
from typing import Self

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
        """The specs of the objects that a user applies."""
        return [each for each in (self.keda.spec if self.keda else self.hpa, self.vpa) if each]

    def horizontal(self, pod: PodTemplate | None, version: tuple[int, int] | None = None) -> Hpa | None:
        """Return the HPA that decides the count of such pods, with KEDA above it if there is one."""
        if not self.hpa:
            return None
        hpa = KedaHpa(self.hpa, keda=self.keda) if self.keda else Hpa(self.hpa)
        return hpa.for_pod(pod, version)

    def without_tolerances(self) -> Self:
        if not (self.hpa and self.hpa.tolerances):
            return self
        spec = self.hpa.manifest()
        for rules in spec["behavior"].values():
            rules.pop("tolerance", None)
        return replace(self, hpa=HpaSpec.model_validate(spec))
