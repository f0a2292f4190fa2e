"""All that a monitoring system knows of one workload. It is also a line of what `scan --record` writes."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .._core.load import CPU, MEMORY
from .._workload.proxies import PROXY_ANNOTATIONS

Amount: TypeAlias = Annotated[float, Field(ge=-1e18, le=1e18)]
Samples: TypeAlias = list[Amount | None]  # one for each step. None is a gap
Time: TypeAlias = Annotated[float, Field(ge=0, le=1e11)]  # in seconds since 1970


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Target(_Part):
    """In percent, cores, bytes or the metric's own unit. `container` is of a ContainerResource metric."""

    name: str
    type: Literal["utilization", "average", "value"]
    amount: Amount
    container: str = ""

    @property
    def is_resource(self) -> bool:
        return self.name in (CPU, MEMORY)


class Container(_Part):
    """In millicores and bytes."""

    requests: dict[str, int] = {}
    limits: dict[str, int] = {}


class Setup(_Part):
    min_replicas: int
    max_replicas: int
    targets: list[Target]
    containers: dict[str, Container]


class PodTimes(_Part):
    """`cpu` has the times and the values of its counter while it started, in millicore-seconds, for a few pods."""

    created: Time
    scheduled: Time | None = None
    ready: Time | None = None
    cpu: list[tuple[Time, Amount]] = []


class History(_Part):
    """Its series begin with a stretch in which the settings stayed the same.

    Unless those are today's, `past` has them, and `past_samples` the stretch's length.

    A sample of `cpu` is the mean over the `window` before its time.
    """

    format: Literal[1] = 1
    cluster: str = ""
    namespace: str
    kind: str
    name: str
    hpa: str
    today: Setup | None = None
    past: Setup | None = None
    past_samples: Annotated[int, Field(ge=0)] = 0
    behavior: dict[str, Any] | None = None
    behavior_source: str = ""  # none, if it is not known
    tolerances: dict[str, Amount] = {}
    least_to_drain: int = 0
    start: Time = 0
    step: Annotated[int, Field(gt=0)] = 60
    window: Annotated[int, Field(ge=0)] = 0
    desired: Samples = []
    ready: Samples = []
    cpu: dict[str, Samples] = {}  # in millicores, by container
    memory: dict[str, Samples] = {}  # only where the HPA reads it
    totals: dict[str, Samples] = {}  # of its other metrics, as the HPA read them
    readings: list[tuple[Time, Amount]] = []  # of CPU utilization, by the HPA
    pods: list[PodTimes] = []
    idle_memory: Amount | None = None
    throttled_seconds: Amount = 0
    blind_seconds: Amount = 0
    is_blind: bool | None = None  # at the end, if that is known
    has_no_target: bool = False
    is_ambiguous: bool = False  # two series that claim to be its HPA's differ
    missing: list[str] = []  # each with how to turn it on
    trouble: str = ""  # that kept it from being read

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        series = self.ready, *self.cpu.values(), *self.memory.values(), *self.totals.values()
        if any(len(each) != len(self.desired) for each in series):
            raise ValueError("its series differ in length")
        return self

    @property
    def setup(self) -> Setup:
        """Give the settings under which the series begin."""
        setup = self.past or self.today
        assert setup
        return setup

    @property
    def stretch(self) -> "History":
        """Give the part in which the settings stayed the same, as if nothing had come after."""
        if not self.past:
            return self
        end = self.past_samples
        cut: dict[str, Any] = {
            "today": self.past,
            "past": None,
            "desired": self.desired[:end],
            "ready": self.ready[:end],
        }
        for key in ("cpu", "memory", "totals"):
            cut[key] = {name: each[:end] for name, each in getattr(self, key).items()}
        return self.model_copy(update=cut)

    @property
    def seconds(self) -> float:
        return len(self.desired) * self.step

    @property
    def main(self) -> str:
        """Name the container that the HPA names, or else the busiest that is no proxy."""
        named = {each.container for each in self.setup.targets}

        def likelihood(name: str) -> tuple[bool, bool, float]:
            return name in named, name not in PROXY_ANNOTATIONS, sum(filter(None, self.cpu.get(name, ())))

        return max(self.setup.containers, key=likelihood)

    def reads_one_container(self, resource: str) -> bool:
        return any(each.container for each in self.setup.targets if each.name == resource)

    def total(self, resource: str) -> Samples:
        """Give the usage of the containers that the HPA reads, where the main one has any."""
        series = self.cpu if resource == CPU else self.memory
        main = series.get(self.main, [])
        if self.reads_one_container(resource):
            return main
        return [
            None if own is None else sum(filter(None, every))
            for own, every in zip(main, zip(*series.values(), strict=True), strict=False)
        ]

    def request(self, resource: str) -> int:
        """Give a pod's request, of the containers that the HPA reads."""
        names = [self.main] if self.reads_one_container(resource) else self.setup.containers
        return sum(self.setup.containers[name].requests.get(resource, 0) for name in names)

    def aim(self, target: Target) -> float:
        """Give a target for each pod, in millicores, bytes or the metric's own unit."""
        if target.type == "utilization":
            return target.amount / 100 * self.request(target.name)
        return target.amount * (1000 if target.name == CPU else 1)


def filled(samples: Sequence[float | None]) -> Iterator[float]:
    """Fill each gap with the last value before it."""
    last = next((each for each in samples if each is not None), 0.0)
    for each in samples:
        last = last if each is None else each
        yield last
