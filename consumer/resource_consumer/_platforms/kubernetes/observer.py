"""The watches on one workload: its count, its pods, its autoscalers and their events."""

from collections.abc import Callable, Sequence

from anyio.abc import TaskGroup

from ..._core.events import CountConfirmed
from ..._errors import RunError
from ..._kube.api import Api, Object
from ..._kube.watch import Watch
from ..._runtime.stream import Stream
from ..._runtime.tasks import gather
from .authorship import CountReader
from .autoscalers import HpaReader, VpaReader, event_reader, read_hpa
from .pods import Pods
from .preflight import Preflight
from .replacement import PodReplacer


class WorkloadObserver:
    def __init__(self, api: Api, stream: Stream, found: Preflight) -> None:
        self.pods, self.autoscaler = Pods(stream), found.autoscaler
        self._api, self._stream, self._found = api, stream, found
        self.strangers: set[str] = set()  # pods that its selector matches, and that are not its own
        self._watches: list[Watch] = []

    async def start(
        self, tasks: TaskGroup, pod_listeners: Sequence[Callable[[str, Object | None], None]], *, is_new: bool
    ) -> None:
        """Events from before now are news only of a workload that `is_new`, or of a pod that is not ready."""
        found, reference, stream, pods = self._found, self._found.reference, self._stream, self.pods
        name = reference.name
        hpa_reader = HpaReader(stream, pods)
        vpa_reader = VpaReader(stream, found.pod.default.name if found.pod else "")
        hpa_names: set[str] = set()
        self._counts = CountReader(found.kind, tasks, pods.set_desired)
        self.replacer = PodReplacer(self._api, stream, tasks, reference, found.kind, pods)
        listed = False

        def on_workload(_name: str, workload: Object | None) -> None:
            if workload is None:
                raise RunError(f"{reference} was deleted during the run")
            self._counts.on_workload(workload)
            self.replacer.note_progress()

        def on_pod(pod_name: str, pod: Object | None) -> None:
            is_strangers = bool(pod and not reference.owns(pod, found.kind))
            self.strangers = self.strangers | {pod_name} if is_strangers else self.strangers - {pod_name}
            for listener in (self.replacer.on_pod, *pod_listeners):  # these change pods, so they know only its own
                listener(pod_name, None if is_strangers else pod)
            pods.update(pod_name, pod)
            self.replacer.note_progress()

        def on_hpa(hpa_name: str, hpa: Object | None) -> None:
            if hpa and reference.is_target_of(hpa["spec"]["scaleTargetRef"], found.kind):
                hpa_names.add(hpa_name)
                self._counts.on_hpa(hpa)
                self.autoscaler = read_hpa(hpa, pods.template or found.pod, found.version)
                hpa_reader.update(self.autoscaler, hpa.get("status", {}))
            elif hpa_name in hpa_names:
                raise RunError(f"HPA {hpa_name} was deleted, or aimed elsewhere, during the run")

        def on_vpa(_name: str, vpa: Object | None) -> None:
            if vpa and reference.is_target_of(vpa["spec"].get("targetRef", {}), found.kind):
                vpa_reader.update(vpa.get("status") or {})

        def concerns_us(about: Object) -> bool:
            own = about.get("name", "")
            # A Deployment's ReplicaSets are named after it, and it is they that fail to create pods.
            named = own in (name, *hpa_names) or (about.get("kind") == "ReplicaSet" and own.rpartition("-")[0] == name)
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
            *([watch(found.vpas, on_vpa)] if found.has_vpa_api else []),
        )
        # After the pods, which the one's readings are averages over and the other's are about.
        await gather(watch(found.hpas, on_hpa), watch(f"{core}/events", event_reader(stream, concerns_us)))
        listed = True
        pods.follow()
        stream.emit(CountConfirmed(t=0.0, since=0.0))

    async def confirm(self) -> bool:
        return all(await gather(*(watch.confirm() for watch in self._watches))) and self._counts.is_current
