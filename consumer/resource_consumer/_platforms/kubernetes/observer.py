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
        self.pods = Pods(stream)
        self.autoscalers = found.autoscalers
        self._hpa_reader = HpaReader(stream, self.pods)
        self._keda_reader = KedaReader(stream)
        self._hpa: Hpa | None = None
        self._hpa_made_from: tuple[Autoscalers, PodTemplate | None] | None = None
        self._api = api
        self._stream = stream
        self._found = found
        self.foreign_pods: set[str] = set()  # that the workload's selector matches, and that are not its own
        self.setup = Setup(stream)
        self.hpas: dict[str, Object] = {}  # all that aim at the workload. Only the first is followed
        self.scaled_object: Object | None = None
        self._watches: list[Watch] = []
        self._lease = ControllerLease(api, stream)

    @property
    def pod(self) -> PodTemplate | None:
        running = self.pods.mean if self.autoscalers.vpa else self.pods.template
        return running or self._found.pod

    @property
    def autoscaler(self) -> Hpa | None:
        """The HPA for the present pods. It is made anew only when they or the autoscalers have changed."""
        autoscalers = self.autoscalers
        pod = self.pod
        made_from = self._hpa_made_from
        if not made_from or made_from[0] is not autoscalers or made_from[1] is not pod:
            self._hpa = autoscalers.horizontal(pod, self._found.version)
            self._hpa_made_from = autoscalers, pod
        return self._hpa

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
        """Start the watches. Earlier events are emitted only if the workload `is_new`, or for a pod that is unready."""
        found = self._found
        reference = self._found.reference
        stream = self._stream
        pods = self.pods
        name = reference.name
        vpa_reader = VpaReader(stream, found.pod.default.name if found.pod else "")
        autoscaler_names: set[str] = set()
        self._counts = CountReader(found.kind, tasks, pods.set_desired)
        keda = self.autoscalers.keda
        vpa = self.autoscalers.vpa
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
            is_foreign = bool(pod and not reference.owns(pod, found.kind))
            if is_foreign:
                self.foreign_pods.add(pod_name)
            else:
                self.foreign_pods.discard(pod_name)
            for listener in (self.replacer.on_pod, *pod_listeners):  # these change pods, so they get no foreign one
                listener(pod_name, None if is_foreign else pod)
            pods.update(pod_name, pod)
            self._note_resize(pod_name, pod)
            self.replacer.note_progress()

        def watch_autoscalers(
            kind: type[AutoscalerSpec], on_change: Callable[[str, Object | None], None]
        ) -> Awaitable[None]:
            def on_any(item_name: str, item: Object | None) -> None:
                subject = f"{kind.NOUN} {item_name}"
                if item and reference.is_target_of(kind.target_of(item), found.kind):
                    autoscaler_names.add(item_name)
                    # KEDA's HPA follows its ScaledObject, whose own changes are reported.
                    is_exempt = bool(self.autoscalers.keda) and is_kedas(item)
                    was_edited = self.setup.update(subject, item, _fixed_part(item), is_exempt=is_exempt)
                    if was_edited:
                        self._take_edit(kind, item)
                    on_change(item_name, item)
                elif self.setup.knows(subject):
                    was_kedas_hpa = kind is HpaSpec and self.autoscalers.keda and is_kedas(self.hpas.get(item_name, {}))
                    if not was_kedas_hpa:
                        self.setup.remove(subject)
                    on_change(item_name, None)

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
            about_name = about.get("name", "")
            # A Deployment's ReplicaSets are named after it, and it is they that fail to create pods.
            is_its_replica_set = about.get("kind") == "ReplicaSet" and about_name.rpartition("-")[0] == name
            pod = pods.by_name.get(about_name)
            if not (pod or is_its_replica_set or about_name in (name, *autoscaler_names)):
                return False
            return listed or is_new or bool(pod and not pod.ready)

        async def watch(path: str, on_change: Callable[[str, Object | None], None], **selectors: str) -> None:
            started = Watch(self._api, stream, path, on_change, **selectors)
            await tasks.start(started.run)
            if not path.endswith("/events"):
                self._watches.append(started)

        scale = await self._api.get(found.scale)
        self.selector: str = scale["status"]["selector"]
        core = f"/api/v1/namespaces/{found.namespace}"
        first_watches: list[Awaitable[None]] = [
            watch(found.kind.collection(found.namespace), on_workload, fieldSelector=f"metadata.name={name}"),
            watch(f"{core}/pods", on_pod, labelSelector=self.selector),
        ]
        if found.has_vpa_api:
            first_watches.append(watch_autoscalers(VpaSpec, on_vpa))
        if self.autoscalers.keda:
            first_watches.append(watch_autoscalers(ScaledObjectSpec, on_scaled_object))
        await gather(*first_watches)
        # The pods must be known first: an HPA's readings are averages over them, and events are about them.
        await gather(
            watch_autoscalers(HpaSpec, self._on_hpa), watch(f"{core}/events", event_reader(stream, concerns_us))
        )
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
        """Take in an autoscaler that was edited, as the library's user may do between two waits."""
        if kind is HpaSpec:
            self._hpa_reader.forget()  # the same reading may now call for another count
        elif kind is VpaSpec:
            self.autoscalers = replace(self.autoscalers, vpa=spec_of(VpaSpec, item))
        elif self.autoscalers.keda:
            keda = read_scaled_object(item)
            self.autoscalers = replace(self.autoscalers, hpa=keda.hpa, keda=keda)
            self._counts.keda = OperatorClaims(keda.spec)
            if self.hpas:
                name, followed = next(iter(self.hpas.items()))
                self._on_hpa(name, followed)

    def _note_template(self, workload: Object) -> None:
        template = workload.get("spec", {}).get("template") or {}
        is_exempt = self.replacer.is_own_rollout(template)
        subject = f"{self._found.kind.name} {self._found.reference.name}"
        was_edited = self.setup.update(subject, workload, {"spec": {"template": template}}, is_exempt=is_exempt)
        if was_edited and not is_exempt:
            self.replacer.note_edit()

    def _note_resize(self, name: str, pod: Object | None) -> None:
        """Report a pod whose resources were changed in place, unless there is a VPA, whose work that is."""
        if not pod:
            self.setup.forget(f"pod {name}")
            return
        containers = [{"resources": each.get("resources")} for each in pod["spec"]["containers"]]
        is_exempt = bool(self.autoscalers.vpa) or not self.setup.knows(f"pod {name}")
        self.setup.update(f"pod {name}", pod, {"spec": {"containers": containers}}, is_exempt=is_exempt)

    async def confirm(self) -> bool:
        confirmations = await gather(self._lease.read(), *(watch.confirm() for watch in self._watches))
        return all(confirmations) and self._counts.is_current and not self.awaits_keda


def _fixed_part(autoscaler: Object) -> Object:
    """Return what must not change during a run: the spec, and the annotations that pause KEDA."""
    annotations = autoscaler["metadata"].get("annotations") or {}
    kedas = {key: value for key, value in annotations.items() if key.startswith("autoscaling.keda.sh/")}
    return {"spec": autoscaler.get("spec"), "metadata": {"annotations": kedas}}
