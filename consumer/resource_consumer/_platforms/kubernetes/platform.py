"""`k8s://NAMESPACE/KIND/NAME` and `k8s`: the ready pods of a workload."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache, partial

import anyio
from anyio.abc import TaskGroup

from ..._autoscaling.findings import check_requests
from ..._autoscaling.hpa.arithmetic import Hpa
from ..._core.answers import Replica
from ..._core.load import EXTERNAL
from ..._core.settings import Settings
from ..._errors import ConfigError, RunError
from ..._judging.platform_state import PlatformState
from ..._kube.api import Api, connect
from ..._kube.kubeconfig import kubeconfig_files
from ..._kube.metrics_api_names import EXTERNAL_GROUP, root
from ..._kube.pod_route import PodRoute
from ..._kube.reference import Reference
from ..._runtime.stream import Stream
from ..._runtime.tasks import background, gather
from ..._scenario.checks import check_containers, check_limits, refuse
from ..._scenario.expectation import Expectation
from ..._scenario.scenario import Scenario
from ..._scenario.steps import Step
from ..._wire.channel import Channel, HttpChannel, read_status
from ..._wire.http import open_transport
from ..._workload.template import PodTemplate
from ..base import Platform, until_sent
from ..options import TargetOptions
from . import admission, doctor, start
from .injection import checks as injection_checks
from .injection import start as injection
from .injection.servers import PORTS, InjectedServers
from .keda.checks import check_outages
from .keda.source import TriggerSource
from .metrics_api_install import installed_metrics_api
from .observer import WorkloadObserver
from .own_workload import OwnWorkload
from .preflight import Preflight, check_one_hpa, examine
from .problems import Caution, report
from .replacement import check_replacements

_OPERATOR_PATIENCE = 60.0


class Kubernetes(Platform):
    can_replace_pods = True

    def __init__(self, target: str, scenario: Scenario, options: TargetOptions) -> None:
        super().__init__()
        self._scenario = scenario
        self._options = options
        self._own = OwnWorkload(scenario, options.image or "", options.namespace) if target == "k8s" else None
        self._reference = self._own.reference if self._own else Reference.parse(target)
        if options.namespace not in (None, self._reference.namespace):
            raise ConfigError(f"{target} is not in namespace {options.namespace}: drop -n, or make the two agree")
        if options.inject and self._own:
            raise ConfigError("--inject is for a workload of yours: give the target k8s://NAMESPACE/KIND/NAME")
        self.description = str(self._reference)
        self.files = kubeconfig_files()
        self.has_own_autoscaler = bool(self._own)
        self.namespace = self._reference.namespace
        self.workload_name = self._reference.name
        self._observer: WorkloadObserver | None = None
        self._injected: InjectedServers | None = None
        self._source: TriggerSource | None = None

    @property
    def autoscaler(self) -> Hpa | None:  # type: ignore[override]
        return self._observer.autoscaler if self._observer else None

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        own = self._own
        async with AsyncExitStack() as stack:
            api = await self._examine(stack, stream, settings)
            report(self._found.problems, stream)
            if groups := self._found.groups_to_install:
                await stack.enter_async_context(installed_metrics_api(api, stream, self._options.image or "", groups))
            if own:
                await stack.enter_async_context(own.claim(api, stream))
                await own.try_autoscalers(api)
                for each in (own.manifest, *own.helpers):
                    await api.create(each)
            tasks = await stack.enter_async_context(background())
            state = PlatformState()
            with stream.listening(state):
                await self._observe(tasks, stream, settings)
                ready_after = self._scenario.workload.ready_after if own else 0.0
                await start.wait_for_pods(self._pods, stream, state, ready_after, all_of_them=bool(own))
            report(await self._check_pods(tasks, stream, settings), stream)
            if self._injected:
                silent_pod = await injection.start(self._injected, tasks, stream)
                if silent_pod:
                    refuse(await self._check_consumers([self._injected.replica(silent_pod)], self._injected.settings))
            await self._wait_out_startup(stream, settings)
            # Only now, so that the autoscalers miss the pods' start, and the pods are not long without their load.
            if own:
                await self._deploy_autoscalers(own, tasks, stream)
            if self._source and self._observer:
                observer = self._observer
                tasks.start_soon(
                    self._source.follow_polls, stream, lambda: observer.autoscaler, lambda: observer.is_idle
                )
                if any(trigger.scaler.per_pod for trigger in self._source.keda.driven):
                    await tasks.start(self._source.keep_sending_ready_pods, stream, lambda: observer.pods.ready)
            yield

    async def _deploy_autoscalers(self, own: OwnWorkload, tasks: TaskGroup, stream: Stream) -> None:
        async def once_sent(key: str, delay: float) -> None:
            await until_sent(stream)
            await anyio.sleep(delay)
            await own.create(self._api, key)
            await anyio.sleep(_OPERATOR_PATIENCE)
            if key == "keda" and self._observer and self._observer.awaits_keda:
                raise RunError("KEDA's operator has not taken up the ScaledObject: see that it watches this namespace")

        assert self._observer
        self._observer.setup.expected |= {
            f"{spec.NOUN} {own.reference.name}" for spec in self._scenario.autoscalers.specs
        }
        if self._source:
            await self._source.wait_until_ready()
        await own.create(self._api, "hpa")
        for key, delay in (("keda", 0.0), ("vpa", self._scenario.timings.until_sampled)):
            if key in own.autoscalers:
                tasks.start_soon(once_sent, key, delay)

    async def diagnose(self, stream: Stream, settings: Settings) -> None:
        """Run the checks of `open`, and deploy nothing."""
        async with AsyncExitStack() as stack:
            await self._examine(stack, stream, settings)
            report(self._found.problems, stream, strictly=True)
            if self._own:
                await self._report_route(stream)
                return
            tasks = await stack.enter_async_context(background())
            state = PlatformState()
            with stream.listening(state):
                await self._observe(tasks, stream, settings)
            if self._pods.desired and not self._pods.ready:
                raise ConfigError(start.unready(self._pods, state))
            if self._pods.ready < self._pods.desired:
                stream.notice(start.unready(self._pods, state), warning=True)
            report(await self._check_pods(tasks, stream, settings), stream)
            await self._report_route(stream)

    async def _report_route(self, stream: Stream) -> None:
        """Say which way the load would take to the pods."""
        ready = [] if self._own else [name for name, pod in self._pods.by_name.items() if pod.ready]
        if not isinstance(self.transport, PodRoute):
            stream.notice(doctor.DIRECTLY)
        elif not ready:
            stream.notice(doctor.EITHER_WAY)
        elif self._injected:
            url = self._url(ready[0], PORTS[0])
            stream.notice(await doctor.find_way_to_closed_port(self._api, self._reference.namespace, url))
        elif not self.transport.is_forwarding:  # or the route has said so already
            stream.notice(doctor.BY_PROXY)

    async def _examine(self, stack: AsyncExitStack, stream: Stream, settings: Settings) -> Api:
        scenario = self._scenario
        workload = self._scenario.workload
        if self._options.inject:
            stream.notice(injection_checks.WARNING)
        api = await stack.enter_async_context(await connect(self._options.kube_context))
        self._api = api
        api.on_warning = cache(lambda text: stream.notice(f"the API server warns: {text}", warning=True))
        credentials = api.credentials
        stream.notice(f"context {credentials.context} ({credentials.server}), namespace {self._reference.namespace}")
        if self._own:
            for remark in scenario.notices:
                stream.emit(remark)
        surprising = bool(scenario.is_from_manifests or workload.startup or workload.baseline)
        if not self._own and (scenario.autoscalers or surprising):
            unused = "the manifests" if scenario.is_from_manifests else "the scenario's `workload` and autoscalers"
            stream.notice(f"the workload is used as it is: {unused} are not applied", warning=surprising)
        route = PodRoute(api, lambda: stream.notice(doctor.BY_PORT_FORWARD))
        self.transport = await stack.enter_async_context(open_transport() if credentials.in_cluster else route)
        self._found: Preflight = await examine(api, self._reference, scenario, self._options, settings, self._own)
        self.has_vpa = bool(self._found.autoscalers.vpa)
        keda = self._found.autoscalers.keda
        if keda and keda.driven:
            self._source = TriggerSource(
                api, self.transport, self._reference.namespace, self._found.scaled_object, keda
            )
            self.external_store = self._source.replica
        elif self._found.has_external_store:
            url = f"{credentials.server}{root(EXTERNAL_GROUP)}/namespaces/{self._reference.namespace}/drivers"
            self.external_store = Replica("the metrics API", url)
        return api

    async def _observe(self, tasks: TaskGroup, stream: Stream, settings: Settings) -> None:
        self._observer = WorkloadObserver(self._api, stream, self._found)
        self._pods = self._observer.pods
        if self._options.inject:
            self._injected = InjectedServers(
                self._api,
                self.transport,
                stream,
                settings,
                self._pods,
                namespace=self._reference.namespace,
                image=self._options.image or "",
                url_of=self._url,
            )
        await self._observer.start(tasks, [self._injected.on_pod] if self._injected else [], is_new=bool(self._own))

    async def _check_pods(self, tasks: TaskGroup, stream: Stream, settings: Settings) -> list[str]:
        """Check what only running pods can show."""
        scenario = self._scenario
        observer = self._observer
        pod = self._pods.template
        problems: list[str] = []
        assert observer
        if observer.foreign_pods:
            foreign = min(observer.foreign_pods)
            shared = f"the selector of {self._reference} also matches pod {foreign}, which is not its own"
            if self._injected or any(step.replaces_pods for step in scenario.steps):
                return [f"{shared} and must not be touched: give the two workloads selectors that do not overlap"]
            problems.append(Caution(f"{shared}: an HPA counts that pod too"))
        if self._injected:
            await self._injected.sample(observer.selector)
            tasks.start_soon(self._injected.keep_sampling, observer.selector)
            await injection.wait_for_room(self._injected, stream)
            most = self.autoscaler.spec.max_replicas if self.autoscaler else max(self._pods.desired, 1)
            resolved = scenario.resolve(self.autoscaler, pod=pod)
            return list(injection.check_room(self._injected, resolved, most, stream))
        if self._own and pod:
            problems += [each for each in admission.check_changes(scenario, pod) if each not in self._found.problems]
            problems += [each.message for each in check_requests(observer.autoscaler, pod)]
        steps = scenario.with_queue(scenario.steps, self.autoscaler or scenario.autoscaler, pod)
        containers = {step.container for step in steps if _loads_pods(step)} if scenario.steps else {""}
        one_of_each = [replica for container in containers for replica in self.replicas(container)[:1]]
        return problems + await self._check_consumers(one_of_each, settings)

    async def _check_consumers(self, replicas: Sequence[Replica], settings: Settings) -> list[str]:
        checks = (doctor.check_consumer(self.transport, replica, settings) for replica in replicas)
        return [problem for problems in await gather(*checks) for problem in problems]

    async def _wait_out_startup(self, stream: Stream, settings: Settings) -> None:
        pod = self._pods.template
        if pod and pod.default.startup and not self._injected:
            readings = await gather(*(read_status(self.transport, each.url, settings) for each in self.replicas()))
            lag = 2 * max(self._scenario.timings.metrics_resolution, 10)
            await start.wait_out_startup(readings, pod.default.startup_seconds + lag, stream)

    async def confirm(self) -> bool:
        return bool(self._observer and await self._observer.confirm())

    def check_steps(self, steps: Sequence[Step]) -> None:
        self.check_external(resource for step in steps for resource in step.shapes)
        assert self._observer
        deployed = self._own.autoscalers.get("keda") if self._own else self._observer.scaled_object
        refuse(check_outages(self._found.autoscalers.keda, deployed, steps))
        refuse(check_replacements(steps, self._found.kind, self._found.workload))
        if self._injected:
            refuse(injection_checks.check_loads(steps, self.autoscaler))
        elif pod := self._pods.template:
            refuse([*check_containers(steps, pod), *check_limits(steps, pod, None, self._found.autoscalers.vpa)])

    def check_expectations(self, expectations: Iterable[Expectation | None], stream: Stream) -> None:
        refuse(check_one_hpa(self._observer.hpas if self._observer else ()))
        super().check_expectations(expectations, stream)

    def replace_pods(self, kill: int) -> None:
        assert self._observer
        self._observer.replacer.begin(kill)

    @property
    def pod(self) -> PodTemplate | None:
        return self._observer.pod if self._observer else None

    @property
    def awaited(self) -> int:
        if not self._injected:
            return 0
        return len([each for each in self._injected.in_ready_pods.values() if not each.has_answered])

    def replicas(self, container: str = "") -> list[Replica]:
        if self._injected:
            return self._injected.replicas()
        replicas = []
        for name, pod in sorted(self._pods.by_name.items()):
            found = pod.template.find(container) if pod.ready else None
            if not found:
                continue
            if found is pod.template.default:
                replicas.append(Replica(name, self._url(name, self._reference.port or found.port)))
            else:
                replicas.append(Replica(f"{name}/{found.name}", self._url(name, found.port)))
        return replicas

    def connect(self, replica: Replica, settings: Settings) -> Channel:
        if replica is self.external_store:
            transport = self.transport if self._source else self._api
            return HttpChannel(replica.url, transport, replace(settings, protocol="lease"), is_store=True)
        if self._injected:
            return self._injected.connect(replica)
        return HttpChannel(replica.url, self.transport, settings, pod_memory=partial(self._pod_memory, replica))

    def _pod_memory(self, replica: Replica) -> int:
        """Return what a pod-level limit leaves a replica. On cgroup v2 the server cannot see that, and would thrash."""
        name, _, container = replica.name.partition("/")
        pod = self._pods.by_name.get(name)
        if not pod:
            return 0
        found = pod.template.find(container)
        return pod.template.memory_left_to(found) if found else 0

    def _url(self, pod: str, port: int) -> str:
        credentials = self._api.credentials
        if not credentials.in_cluster:
            return f"{credentials.server}/api/v1/namespaces/{self._reference.namespace}/pods/{pod}:{port}/proxy"
        address = self._pods.by_name[pod].address
        return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _loads_pods(step: Step) -> bool:
    """Say whether a step sends anything to the pods. Only a step that sets external metrics alone does not."""
    return not step.sent_shapes or not all(key.startswith(EXTERNAL) for key in step.sent_shapes)
