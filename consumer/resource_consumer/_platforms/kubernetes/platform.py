"""`k8s://NAMESPACE/KIND/NAME` and `k8s`: the ready pods of a workload."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from ..._core.answers import Replica
from ..._core.events import CountConfirmed
from ..._core.settings import Settings
from ..._errors import ConfigError, RunError
from ..._judging.explanation import details
from ..._judging.platform_state import PlatformState
from ..._kube.api import Api, Object, connect
from ..._kube.kubeconfig import kubeconfig_files
from ..._kube.metrics_api_names import EXTERNAL_GROUP, root
from ..._kube.reference import Reference
from ..._kube.watch import Watch
from ..._runtime.stream import Stream
from ..._runtime.tasks import background, gather
from ..._scenario.checks import check_containers, check_limits, refuse
from ..._scenario.scenario import Scenario
from ..._scenario.steps import Step
from ..._wire.channel import Channel, HttpChannel
from ..._wire.http import open_transport
from ..._workload.template import Container
from ..base import Platform
from ..options import TargetOptions
from . import doctor, objects
from .authorship import CountReader
from .autoscalers import HpaReader, VpaReader, event_reader, read_hpa
from .leftovers import throwaway_name, throwaway_namespace
from .metrics_api_install import installed_metrics_api
from .pods import Pod, Pods
from .preflight import Preflight, examine

_START_PATIENCE = 300.0
_STRAGGLER_PATIENCE = 30.0


class Kubernetes(Platform):
    def __init__(self, target: str, scenario: Scenario, options: TargetOptions) -> None:
        super().__init__()
        self._scenario, self._options = scenario, options
        self._throwaway = target == "k8s"
        if self._throwaway:
            self._reference = Reference(throwaway_name(), scenario.workload.kind, objects.NAME)
        else:
            self._reference = Reference.parse(target)
        self.description, self.files = str(self._reference), kubeconfig_files()

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        scenario, image, namespace = self._scenario, self._options.image or "", self._reference.namespace
        async with AsyncExitStack() as stack:
            api = await self._examine(stack, stream, settings)
            if groups := self._found.groups_to_install:
                await stack.enter_async_context(installed_metrics_api(api, stream, image, groups))
            if self._throwaway:
                await stack.enter_async_context(throwaway_namespace(api, stream, namespace))
                await api.create(objects.workload_object(scenario.workload, image, namespace))
            elif scenario.hpa:
                stream.notice("the workload is used as it is: the scenario's `workload` and `hpa` are not applied")
            with stream.listening(state := PlatformState()):
                await self._watch(await stack.enter_async_context(background()), stream)
                await self._wait_for_pods(stream, state)
            await self._check_consumers(stream, settings)
            # Only now, so that it sees nothing of the pods' start, and they are not long without their load.
            if self._throwaway and scenario.hpa:
                await api.create(objects.hpa_object(scenario.hpa, scenario.workload, namespace))
            yield

    async def diagnose(self, stream: Stream, settings: Settings) -> None:
        """The checks of `open`, with nothing deployed."""
        async with AsyncExitStack() as stack:
            await self._examine(stack, stream, settings)
            if not self._throwaway:
                await self._watch(await stack.enter_async_context(background()), stream)
                await self._check_consumers(stream, settings)

    async def _examine(self, stack: AsyncExitStack, stream: Stream, settings: Settings) -> Api:
        api = self._api = await stack.enter_async_context(await connect(self._options.kube_context))
        credentials = api.credentials
        stream.notice(f"context {credentials.context} ({credentials.server}), namespace {self._reference.namespace}")
        self.transport = await stack.enter_async_context(open_transport()) if credentials.in_cluster else api
        self._found: Preflight = await examine(
            api, self._reference, self._scenario, self._options, settings, throwaway=self._throwaway
        )
        self.autoscaler = self._found.autoscaler
        if self._found.has_external_store:
            url = f"{credentials.server}{root(EXTERNAL_GROUP)}/namespaces/{self._reference.namespace}/drivers"
            self.external_store = Replica("the metrics API", url)
        _report(self._found.problems, stream)
        return api

    async def _watch(self, tasks: TaskGroup, stream: Stream) -> None:
        found, name = self._found, self._reference.name
        pods = self._pods = Pods(stream)
        hpa_reader = HpaReader(stream, pods)
        vpa_reader = VpaReader(stream, found.pod.default.name if found.pod else "")
        hpa_names: set[str] = set()
        self._counts = CountReader(found.kind, tasks, pods.set_desired)
        listed = False
        self._watches: list[Watch] = []

        def on_workload(_name: str, workload: Object | None) -> None:
            if workload is None:
                raise RunError(f"{self._reference} was deleted during the run")
            self._counts.on_workload(workload)

        def on_hpa(hpa_name: str, hpa: Object | None) -> None:
            if hpa and self._reference.is_target_of(hpa["spec"]["scaleTargetRef"], found.kind):
                hpa_names.add(hpa_name)
                self._counts.on_hpa(hpa)
                self.autoscaler = read_hpa(hpa, pods.template or found.pod)
                hpa_reader.update(self.autoscaler, hpa.get("status", {}))
            elif hpa_name in hpa_names:
                raise RunError(f"HPA {hpa_name} was deleted, or aimed elsewhere, during the run")

        def on_vpa(_name: str, vpa: Object | None) -> None:
            if vpa and self._reference.is_target_of(vpa["spec"].get("targetRef", {}), found.kind):
                vpa_reader.update(vpa.get("status") or {})

        def concerns_us(about: Object) -> bool:
            own = about.get("name", "")
            # A Deployment's ReplicaSets are named after it, and it is they that fail to create pods.
            named = own in (name, *hpa_names) or (about.get("kind") == "ReplicaSet" and own.rpartition("-")[0] == name)
            return (listed or self._throwaway) and (named or own in pods.by_name)

        async def watch(path: str, on_change: Callable[[str, Object | None], None], **selectors: str) -> None:
            started = Watch(self._api, stream, path, on_change, **selectors)
            await tasks.start(started.run)
            self._watches += [] if path.endswith("/events") else [started]

        core = f"/api/v1/namespaces/{found.namespace}"
        await gather(
            watch(found.kind.collection(found.namespace), on_workload, fieldSelector=f"metadata.name={name}"),
            watch(f"{core}/pods", pods.update, labelSelector=(await self._api.get(found.scale))["status"]["selector"]),
            watch(f"{core}/events", event_reader(stream, concerns_us)),
            *([watch(found.vpas, on_vpa)] if found.has_vpa_api else []),
        )
        await watch(found.hpas, on_hpa)  # after the pods, which its readings are averages over
        listed = True
        pods.follow()
        stream.emit(CountConfirmed(t=0.0, since=0.0))

    async def confirm(self) -> bool:
        return all(await gather(*(watch.confirm() for watch in self._watches))) and self._counts.is_current

    async def _wait_for_pods(self, stream: Stream, state: PlatformState) -> None:
        pods, began = self._pods, anyio.current_time()
        if pods.ready < pods.desired:
            stream.notice(f"waiting for {pods.desired - pods.ready} of {pods.desired} pods to be ready")
        while pods.ready < pods.desired:
            waited = anyio.current_time() - began
            if pods.ready and not self._throwaway and (waited > _STRAGGLER_PATIENCE or pods.hopeless()):
                stream.notice(f"starting with {pods.ready} of {pods.desired} pods ready", warning=True)
                return
            if pods.hopeless() or waited > _START_PATIENCE:
                lines = [f"{pods.ready} of {pods.desired} pods are ready: mend what is named here, and run again"]
                raise ConfigError("\n".join(lines + details(state, 0)))
            await stream.wait_for_event(1.0)  # the clock has not started, so this is a second from now

    async def _check_consumers(self, stream: Stream, settings: Settings) -> None:
        containers = {step.container for step in self._scenario.steps} or {""}
        samples = [replica for container in containers for replica in self.replicas(container)[:1]]
        checked = await gather(*(doctor.check_consumer(self.transport, replica, settings) for replica in samples))
        _report([problem for problems in checked for problem in problems], stream)

    def check_steps(self, steps: Sequence[Step]) -> None:
        self.check_external(resource for step in steps for resource in step.shapes)
        if pod := self._pods.template:
            refuse([*check_containers(steps, pod), *check_limits(steps, pod, None)])

    def replicas(self, container: str = "") -> list[Replica]:
        found = ((name, pod, pod.template.find(container)) for name, pod in sorted(self._pods.by_name.items()))
        return [self._replica(name, pod, each) for name, pod, each in found if pod.ready and each]

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        if replica is self.external_store:
            return HttpChannel(replica.url, self._api, replace(settings, protocol="lease"))
        return super().connect(replica, settings)

    def _replica(self, name: str, pod: Pod, container: Container) -> Replica:
        is_default = container is pod.template.default
        port = (is_default and self._reference.port) or container.port
        if self._api.credentials.in_cluster:
            url = f"http://[{pod.address}]:{port}" if ":" in pod.address else f"http://{pod.address}:{port}"
        else:
            url = (
                f"{self._api.credentials.server}/api/v1/namespaces/{self._reference.namespace}/pods/{name}:{port}/proxy"
            )
        return Replica(name if is_default else f"{name}/{container.name}", url)


def _report(problems: Sequence[str], stream: Stream) -> None:
    for problem in problems:
        if isinstance(problem, doctor.Caution):
            stream.notice(problem, warning=True)
    refuse(problem for problem in problems if not isinstance(problem, doctor.Caution))
