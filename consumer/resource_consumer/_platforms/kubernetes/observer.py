"""The watches on one workload: its count, its pods, its autoscalers and their events."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from anyio.abc import TaskGroup

from ..._autoscaling.autoscalers import Autoscalers
from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.spec import HpaSpec
from ..._autoscaling.keda.spec import ScaledObjectSpec
from ..._autoscaling.spec import AutoscalerSpec
from ..._autoscaling.vpa.spec import VpaSpec
from ..._core.events import CountConfirmed
from ..._errors import RunError
from ..._kube.api import Api, Object
from ..._kube.watch import Watch
from ..._runtime.stream import Stream
from ..._runtime.tasks import gather
from ..._workload.template import PodTemplate
from .authorship import CountReader, is_kedas
from .autoscalers import HpaReader, VpaReader, event_reader, spec_of, with_hpa
from .controller_lease import ControllerLease
from .keda.claims import OperatorClaims
from .keda.reader import KedaReader, read_scaled_object, without_connection_metric
from .pods import Pods
from .preflight import Preflight
from .replacement import PodReplacer
from .setup import Setup


class WorkloadObserver:
    def __init__(self, api: Api, stream: Stream, found: Preflight) -> None:
        self.pods, self.autoscalers = Pods(stream), found.autoscalers
        self._hpa_reader, self._keda_reader = HpaReader(stream, self.pods), KedaReader(stream)
        self._autoscaler: tuple[Autoscalers, PodTemplate | None, Hpa | None] | None = None
        self._api, self._stream, self._found = api, stream, found
        self.strangers: set[str] = set()  # pods that its selector matches, and that are not its own
        self.setup = Setup(stream)
        self.hpas: dict[str, Object] = {}  # all that aim at it. The first is the one that is followed
        self.scaled_object: Object | None = None
        self._watches: list[Watch] = []
        self._lease = ControllerLease(api, stream)

    @property
    def pod(self) -> PodTemplate | None:
        return (self.pods.mean if self.autoscalers.vpa else self.pods.template) or self._found.pod

    @property
    def autoscaler(self) -> Hpa | None:
        known, autoscalers, pod = self._autoscaler, self.autoscalers, self.pod
        if not known or known[0] is not autoscalers or known[1] is not pod:
            known = self._autoscaler = autoscalers, pod, autoscalers.horizontal(pod, self._found.version)
        return known[2]

    @property
    def is_idle(self) -> bool:
        """Whether the HPA has no reading of the present pods."""
        return not (self.pods.desired and self._hpa_reader.has_pods)

    @property
    def awaits_keda(self) -> bool:
        return bool(self.autoscalers.keda) and not self._keda_reader.is_taken_up

    async def start(
        self, tasks: TaskGroup, pod_listeners: Sequence[Callable[[str, Object | None], None]], *, is_new: bool
    ) -> None:
        """Events from before now are news only of a workload that `is_new`, or of a pod that is not ready."""
        found, reference, stream, pods = self._found, self._found.reference, self._stream, self.pods
        name = reference.name
        vpa_reader = VpaReader(stream, found.pod.default.name if found.pod else "")
        autoscaler_names: set[str] = set()
        self._counts = CountReader(found.kind, tasks, pods.set_desired)
        keda, vpa = self.autoscalers.keda, self.autoscalers.vpa
        self._counts.keda = OperatorClaims(keda.spec) if keda else None
        if vpa and vpa.updates_pods:
            pods.is_due_for_update = vpa_reader.would_change
        self.replacer = PodReplacer(self._api, stream, tasks, reference, found.kind, pods)
        listed = False

        def on_workload(_name: str, workload: Object | None) -> None:
            if workload is None:
                raise RunError(f"{reference} was deleted during the run")
            self._counts.on_workload(workload)
            self._note_template(workload)
            self.replacer.note_progress()

        def on_pod(pod_name: str, pod: Object | None) -> None:
            is_strangers = bool(pod and not reference.owns(pod, found.kind))
            self.strangers = self.strangers | {pod_name} if is_strangers else self.strangers - {pod_name}
            for listener in (self.replacer.on_pod, *pod_listeners):  # these change pods, so they know only its own
                listener(pod_name, None if is_strangers else pod)
            pods.update(pod_name, pod)
            self._note_resize(pod_name, pod)
            self.replacer.note_progress()

        def following(kind: type[AutoscalerSpec], on_change: Callable[[str, Object | None], None]) -> Awaitable[None]:
            def on_any(own: str, item: Object | None) -> None:
                subject = f"{kind.NOUN} {own}"
                if item and reference.is_target_of(kind.target_of(item), found.kind):
                    autoscaler_names.add(own)
                    # KEDA's HPA follows its ScaledObject, whose own changes are told.
                    is_exempt = bool(self.autoscalers.keda) and is_kedas(item)
                    was_edited = self.setup.update(subject, item, _fixed_part(item), is_exempt=is_exempt)
                    if was_edited:
                        self._take_edit(kind, item)
                    on_change(own, item)
                elif self.setup.knows(subject):
                    if not (self.autoscalers.keda and is_kedas(self.hpas.get(own, {})) and kind is HpaSpec):
                        self.setup.remove(subject)
                    on_change(own, None)

            return watch(kind.collection(found.namespace), on_any)

        def on_vpa(_name: str, vpa: Object | None) -> None:
            if vpa:
                vpa_reader.update(vpa.get("status") or {}, self.autoscalers.vpa)

        def on_scaled_object(_name: str, item: Object | None) -> None:
            self.scaled_object = item
            if item and self.autoscalers.keda:
                self._counts.on_scaled_object(item)
                self._keda_reader.update(item)
            elif not item:
                self.autoscalers = replace(self.autoscalers, hpa=None, keda=None)

        def concerns_us(about: Object) -> bool:
            own = about.get("name", "")
            # A Deployment's ReplicaSets are named after it, and it is they that fail to create pods.
            named = own in (name, *autoscaler_names) or (
                about.get("kind") == "ReplicaSet" and own.rpartition("-")[0] == name
            )
            pod = pods.by_name.get(own)
            return bool(named or pod) and (listed or is_new or bool(pod and not pod.ready))

        async def watch(path: str, on_change: Callable[[str, Object | None], None], **selectors: str) -> None:
            started = Watch(self._api, stream, path, on_change, **selectors)
            await tasks.start(started.run)
            self._watches += [] if path.endswith("/events") else [started]

        self.selector: str = (await self._api.get(found.scale))["status"]["selector"]
        core = f"/api/v1/namespaces/{found.namespace}"
        await gather(
            watch(found.kind.collection(found.namespace), on_workload, fieldSelector=f"metadata.name={name}"),
            watch(f"{core}/pods", on_pod, labelSelector=self.selector),
            *([following(VpaSpec, on_vpa)] if found.has_vpa_api else []),
            *([following(ScaledObjectSpec, on_scaled_object)] if self.autoscalers.keda else []),
        )
        # After the pods, which the one's readings are averages over and the other's are about.
        await gather(following(HpaSpec, self._on_hpa), watch(f"{core}/events", event_reader(stream, concerns_us)))
        listed = True
        pods.follow()
        self.setup.follow()
        tasks.start_soon(self._lease.keep_reading)
        stream.emit(CountConfirmed(t=0.0, since=0.0))

    def _on_hpa(self, name: str, item: Object | None) -> None:
        if item:
            self.hpas[name] = item
        else:
            self.hpas.pop(name, None)
        followed = next(iter(self.hpas.values()), None)
        if not followed and not self.autoscalers.keda:
            self.autoscalers = replace(self.autoscalers, hpa=None)
        if not item:
            self._hpa_reader.forget()
        if followed and (not item or followed is item):
            self._counts.on_hpa(followed)
            followed = without_connection_metric(followed)
            self.autoscalers = with_hpa(self.autoscalers, followed)
            assert self.autoscaler
            self._hpa_reader.update(self.autoscaler, followed.get("status", {}))

    def _take_edit(self, kind: type[AutoscalerSpec], item: Object) -> None:
        """A library's user may edit an autoscaler between two waits. The next one goes by what it is then."""
        if kind is HpaSpec:
            self._hpa_reader.forget()  # the same reading may now call for another count
        elif kind is VpaSpec:
            self.autoscalers = replace(self.autoscalers, vpa=spec_of(VpaSpec, item))
        elif self.autoscalers.keda:
            keda = read_scaled_object(item)
            self.autoscalers = replace(self.autoscalers, hpa=keda.hpa, keda=keda)
            self._counts.keda = OperatorClaims(keda.spec)
            for name, hpa in [*self.hpas.items()][:1]:
                self._on_hpa(name, hpa)

    def _note_template(self, workload: Object) -> None:
        template = workload.get("spec", {}).get("template") or {}
        is_exempt = self.replacer.is_own_rollout(template)
        subject = f"{self._found.kind.name} {self._found.reference.name}"
        was_edited = self.setup.update(subject, workload, {"spec": {"template": template}}, is_exempt=is_exempt)
        if was_edited and not is_exempt:
            self.replacer.note_edit()

    def _note_resize(self, name: str, pod: Object | None) -> None:
        """A pod's requests can be changed in place, which is a VPA's work if there is one."""
        if not pod:
            self.setup.forget(f"pod {name}")
            return
        containers = [{"resources": each.get("resources")} for each in pod["spec"]["containers"]]
        is_exempt = bool(self.autoscalers.vpa) or not self.setup.knows(f"pod {name}")
        self.setup.update(f"pod {name}", pod, {"spec": {"containers": containers}}, is_exempt=is_exempt)

    async def confirm(self) -> bool:
        is_told = all(await gather(self._lease.read(), *(watch.confirm() for watch in self._watches)))
        return is_told and self._counts.is_current and not self.awaits_keda


def _fixed_part(autoscaler: Object) -> Object:
    """KEDA is paused by annotations."""
    annotations = autoscaler["metadata"].get("annotations") or {}
    kedas = {key: value for key, value in annotations.items() if key.startswith("autoscaling.keda.sh/")}
    return {"spec": autoscaler.get("spec"), "metadata": {"annotations": kedas}}
