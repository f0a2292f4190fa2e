"""What a platform is told besides its target."""

from dataclasses import dataclass, field

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import HpaSpec
from .._core.units import parse_count
from .._scenario.schema import ClusterTimings, ScenarioFile
from .._scenario.steps import Script
from .._workload.schema import Workload


@dataclass(frozen=True, slots=True)
class Setup:
    script: Script = field(default_factory=lambda: Script([]))
    workload: Workload = field(default_factory=Workload)
    hpa: HpaSpec | None = None
    timings: ClusterTimings = field(default_factory=ClusterTimings)
    replicas_given: bool = False
    kube_context: str | None = None
    image: str | None = None
    install_metrics_api: bool = False

    @classmethod
    def of(
        cls,
        scenario: ScenarioFile | None,
        script: Script,
        *,
        replicas: object = None,
        kube_context: str | None = None,
        image: str | None = None,
        install_metrics_api: bool = False,
    ) -> "Setup":
        workload = (scenario and scenario.workload) or Workload()
        if replicas is not None:
            workload = workload.model_copy(update={"replicas": parse_count(replicas)})
        hpa, timings = (scenario.hpa, scenario.model) if scenario else (None, ClusterTimings())
        return cls(script, workload, hpa, timings, replicas is not None, kube_context, image, install_metrics_api)

    @property
    def autoscaler(self) -> Hpa | None:
        """The scenario's own HPA, on the scenario's own workload."""
        return Hpa(self.hpa, self.workload.requests_seen_by_hpa()) if self.hpa else None

    @property
    def expects_recommendation(self) -> bool:
        return any(step.expect and step.expect.recommendation for step in self.script.steps)
