"""The requests and limits of some modelled pods, with what follows from them."""

from functools import cached_property

from .._autoscaling.hpa.pods import SampleKey
from .._workload.template import PodTemplate
from .server import ceilings


class Size:
    def __init__(self, pod: PodTemplate) -> None:
        self.pod = pod

    @cached_property
    def requests(self) -> dict[SampleKey, int]:
        return self.pod.requests_seen_by_hpa()

    @cached_property
    def limits(self) -> dict[str, dict[str, int]]:
        """By container and resource."""
        return {each.name: self.pod.limits_of(each) for each in self.pod.containers}

    @cached_property
    def most(self) -> dict[SampleKey, int]:
        """That each container's server uses."""
        return {(name, key): most for name, limits in self.limits.items() for key, most in ceilings(limits).items()}
