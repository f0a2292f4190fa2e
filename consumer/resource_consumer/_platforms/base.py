"""What a platform supplies: replicas, a way to each, and events about their number."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio
import httpx

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.keda.scaled_object import KedaHpa
from .._core.answers import Replica
from .._core.events import Event, ReplicaChanged, RequestEnded, ScaleChanged, TickSent
from .._core.load import EXTERNAL, STORE_NAME
from .._core.settings import Settings
from .._errors import ConfigError
from .._runtime.stream import Stream
from .._scenario.expectation import Expectation
from .._scenario.steps import Step
from .._wire.channel import Channel, HttpChannel
from .._workload.template import PodTemplate

_CRASH_LOOP_SECONDS = 15.0


async def until_sent(stream: Stream) -> None:
    """Wait until the first tick's external values are in place. KEDA must not read them any sooner."""
    sent = anyio.Event()

    def on_event(event: Event) -> None:
        if isinstance(event, TickSent):
            has_external = any(key.startswith(EXTERNAL) for key in event.levels)
            if event.round or not has_external:
                sent.set()
        elif isinstance(event, RequestEnded) and event.replica == STORE_NAME:
            sent.set()

    with stream.listening(on_event):
        await sent.wait()


class Platform(ABC):
    description: str
    transport: httpx.AsyncBaseTransport
    namespace: str | None = None  # this and the next are a Kubernetes workload's
    workload_name: str | None = None
    files: Sequence[Path] = ()  # that the platform reads, such as kubeconfigs
    is_fixed = False  # whether nothing can change the count
    can_replace_pods = False
    has_vpa = False
    has_own_autoscaler = False  # the scenario's, deployed or modelled
    caveats: Sequence[str] = ()  # warnings for the start of the run
    borrowed_autoscaler: Hpa | None = None  # it scales nothing, and a load may still be given as {replicas: N}
    # Both are known once the platform is open. The store takes leases of external metrics as a replica does of load.
    autoscaler: Hpa | None = None
    external_store: Replica | None = None

    def __init__(self) -> None:
        self._replicas: list[Replica] = []
        self._announced = False
        self._grew_at = -math.inf

    @abstractmethod
    def open(self, stream: Stream, settings: Settings) -> AbstractAsyncContextManager[None]:
        """Find or start the replicas, and keep the set current in the background. Cleans up even when cancelled."""

    def check_steps(self, steps: Sequence[Step]) -> None:
        """Refuse what this platform cannot do, rather than pass without doing it."""
        self.check_external(resource for step in steps for resource in step.shapes)
        modelled_conditions = set() if isinstance(self.autoscaler, KedaHpa) else {"ScaledToZero"}
        for step in steps:
            if step.replaces_pods and not self.can_replace_pods:
                raise ConfigError(
                    f"step {step.name!r} replaces pods, which cannot be done to {self.description}: "
                    "give a k8s target, or let the scenario start its own local servers"
                )
            needs = {
                "`container`": step.container,
                "this condition": step.expect and step.expect.conditions.keys() - modelled_conditions,
                "`requests` or `recommendation`": step.expect and step.expect.concerns_vpa,
            }
            for feature, needed in needs.items():
                if needed:
                    raise ConfigError(f"step {step.name!r} uses {feature}, which needs Kubernetes: give a k8s target")

    def check_expectations(self, expectations: Iterable[Expectation | None], stream: Stream) -> None:
        expected = [each for each in expectations if each and each.concerns_hpa and not self.autoscaler]
        if any(each.settled for each in expected):
            raise ConfigError("`settled` is about an HPA's reading, and no HPA scales this target: add one, or drop it")
        count = len(self.replicas("")) if self.is_fixed else 0
        if self.is_fixed and not all(each.is_met_by_staying_at(count) for each in expected):
            raise ConfigError(
                f"another count than {count} is expected, and nothing can change that of {self.description}: "
                "add `hpa` with no target, or give a dns://, compose:// or k8s target"
            )
        if any(each.concerns_count for each in expected):
            stream.notice("a count is expected, but no HPA scales this target", warning=True)

    async def confirm(self) -> bool:
        """Read afresh, and emit whatever had been missed. Asked only of a platform that emits `CountConfirmed`."""
        return True

    def check_external(self, resources: Iterable[str]) -> None:
        if not self.external_store and any(resource.startswith(EXTERNAL) for resource in resources):
            raise ConfigError(
                "an external metric needs an API to serve it: give a Kubernetes target, and --install-metrics-api "
                "(install_metrics_api=True)"
            )

    def replicas(self, container: str = "") -> list[Replica]:
        """Return the replicas as last seen, in a stable order. This never waits: discovery runs beside the clock."""
        return self._replicas

    @property
    def pod(self) -> PodTemplate | None:
        """The real pods' template, on a platform that knows it better than the scenario does."""
        return None

    @property
    def awaited(self) -> int:
        """How many replicas are ready, and have not yet been able to take load."""
        return 0

    def replace_pods(self, kill: int) -> None:
        """Begin to kill `kill` pods or, with 0, to roll out all of them. `ReplacementChanged` marks the end."""
        raise NotImplementedError

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        is_store = replica == self.external_store
        return HttpChannel(
            replica.url, self.transport, settings, is_store=is_store, may_be_balancer=replica.may_be_balancer
        )

    def publish(self, stream: Stream, replicas: Iterable[Replica]) -> None:
        """Replace the set, on a platform where every replica that exists is ready."""
        old = {replica.name for replica in self._replicas}
        self._replicas = sorted(replicas)
        new = {replica.name for replica in self._replicas}
        now = stream.clock.now()
        for change, names in (("removed", old - new), ("added", new - old)):
            for name in sorted(names):
                stream.emit(ReplicaChanged(t=now, replica=name, change=change))
        if len(old) != len(new) or not self._announced:
            self._announced = True
            # Nothing declares the count here, so a crash looks like a scale-down, until replicas keep coming back.
            crashed = len(new) < len(old) and now - self._grew_at < _CRASH_LOOP_SECONDS
            if now and len(new) > len(old):  # the first replicas, at time 0, are no growth
                self._grew_at = now
            stream.emit(ScaleChanged(t=now, desired=len(new), ready=len(new), crashed=crashed))
