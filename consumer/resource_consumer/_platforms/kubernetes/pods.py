"""A workload's pods, folded from their watch into the ready set and into events."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ..._core.events import PlatformNoted, ReplicaChanged, RequestsChanged, ScaleChanged
from ..._core.load import describe_levels
from ..._kube.api import Object
from ..._runtime.stream import Stream
from ..._workload.template import Container, PodTemplate, mean_pod

# A container that waits for one of these reasons will not start, however long we wait.
FATAL_REASONS = (
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CrashLoopBackOff",
)


@dataclass(slots=True)
class Pod:
    """What is kept of a pod: a thousand whole objects would fill the driver's memory."""

    uid: str
    template: PodTemplate
    address: str = ""
    ready: bool = False
    leaving: bool = False
    requests: dict[str, dict[str, int]] = field(default_factory=dict)
    terminations: dict[str, str] = field(default_factory=dict)  # by container: the ID of the last one that ended
    trouble: tuple[str, str] | None = None  # a reason and a message


class Pods:
    def __init__(self, stream: Stream) -> None:
        self.by_name: dict[str, Pod] = {}
        self.desired = 0
        self.ready = 0
        self.became_ready_at = -math.inf  # the last time that one did, since the first lists
        self.template: PodTemplate | None = None
        self.is_due_for_update: Callable[[Pod], bool] = lambda _: False  # whether a VPA would change its requests
        self._mean: PodTemplate | None = None
        self._stream = stream
        self._announced: tuple[int, int] | None = None
        self._following = False
        self._unreplaced: deque[str] = deque()

    def follow(self) -> None:
        """Announce counts from now on. Call this once the first lists are in."""
        self._following = True
        self._announce()

    def set_desired(self, count: int, by: str = "") -> None:
        changed = count != self.desired
        self.desired = count
        self._announce(by if changed else "")

    @property
    def mean(self) -> PodTemplate | None:
        """The mean of the pods that are staying. Under a VPA, their requests differ."""
        if not self._mean:
            staying = [(pod.template, 1) for pod in self._staying()]
            if staying:
                self._mean = mean_pod(staying)
        return self._mean or self.template

    def _staying(self) -> list[Pod]:
        return [pod for pod in self.by_name.values() if not pod.leaving]

    def fatal_trouble(self) -> str | None:
        """Describe the first pod that will not start however long we wait, if there is one."""
        for name, pod in self.by_name.items():
            if pod.trouble and not pod.leaving:
                reason, message = pod.trouble
                if reason in FATAL_REASONS:
                    return f"pod {name}: {reason}: {message}"
        return None

    def update(self, name: str, item: Object | None) -> None:
        pod = self.by_name.get(name)
        if pod and (item is None or item["metadata"]["uid"] != pod.uid):
            self._leave(name, pod)
            del self.by_name[name]
            self._changed(name, "removed")
            pod = None
        if item is not None:
            self._read(name, pod or self._add(name, item), item, first=pod is None)
        self._mean = None
        self._announce()

    def _add(self, name: str, item: Object) -> Pod:
        pod = self.by_name[name] = Pod(item["metadata"]["uid"], PodTemplate.of(item["spec"]))
        self._changed(name, "added")
        if self._unreplaced and len(self._staying()) <= self.desired:
            requests = describe_levels(pod.template.default.requests)
            self._changed(self._unreplaced.popleft(), "replaced", f"by {name}, which requests {requests}")
        return pod

    def _read(self, name: str, pod: Pod, item: Object, *, first: bool) -> None:
        status = item.get("status", {})
        self._read_terminations(name, pod, status, quietly=first)
        if item["metadata"].get("deletionTimestamp") or status.get("phase") in ("Failed", "Succeeded"):
            is_evicted = any(each.get("reason") == "EvictionByEvictionAPI" for each in status.get("conditions", ()))
            if is_evicted and not (pod.leaving or first) and self.is_due_for_update(pod):
                self._changed(name, "evicted", "by the VPA")
            self._leave(name, pod)
            return
        self.template = pod.template = PodTemplate.of(item["spec"])  # a resize changes it
        pod.address = status.get("podIP", "")
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        ready = bool(pod.address) and conditions.get("Ready", {}).get("status") == "True"
        if ready != pod.ready:
            self.ready += 1 if ready else -1
            pod.ready = ready
            if ready and self._following:
                self.became_ready_at = self._stream.clock.now()
            self._changed(name, "ready" if ready else "unready")
        self._read_requests(name, pod, item)
        trouble = trouble_of(status)
        if trouble != pod.trouble:
            reason, message = trouble or ("Recovered", f"no longer {pod.trouble[0] if pod.trouble else ''}")
            now = self._stream.clock.now()
            self._stream.emit(
                PlatformNoted(t=now, subject=f"pod {name}", reason=reason, message=message, warning=bool(trouble))
            )
            pod.trouble = trouble

    def _read_requests(self, name: str, pod: Pod, item: Object) -> None:
        # A resize is in force only when the status has it. The spec may ask for one that the node cannot give.
        in_force = {each["name"]: each for each in _container_statuses(item.get("status", {})) if each.get("resources")}
        resized = []
        for container in pod.template.containers:
            key = container.name
            before = pod.requests.get(key)
            if before is not None and key not in in_force:
                continue
            source = Container.of(in_force[key]) if key in in_force else container
            requests = dict(source.requests)
            pod.requests[key] = requests
            if requests == before:
                continue
            if before is not None:
                resized.append(f"{key} requests {describe_levels(requests)}")
            aliases = (key, "") if container is pod.template.default else (key,)
            for alias in aliases:
                self._stream.emit(
                    RequestsChanged(t=self._stream.clock.now(), replica=name, container=alias, requests=requests)
                )
        if resized:
            self._changed(name, "resized", f"in place: {'; '.join(resized)}")

    def _read_terminations(self, name: str, pod: Pod, status: Object, *, quietly: bool) -> None:
        for container in _container_statuses(status):
            ended = container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated")
            if not ended or pod.terminations.get(container["name"]) == ended.get("containerID"):
                continue
            pod.terminations[container["name"]] = ended.get("containerID")
            if not (quietly or pod.leaving):
                change = "oom_killed" if ended.get("reason") == "OOMKilled" else "restarted"
                detail = f"{container['name']}: {ended.get('reason')}, exit code {ended.get('exitCode')}"
                self._changed(name, change, detail)

    def _leave(self, name: str, pod: Pod) -> None:
        if pod.leaving:
            return
        if pod.ready:
            self.ready -= 1
        pod.ready = False
        pod.leaving = True
        self._changed(name, "terminating")
        if self._following and len(self._staying()) < self.desired:
            self._unreplaced.append(name)

    def _changed(self, name: str, change: str, detail: str = "") -> None:
        self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=name, change=change, detail=detail))

    def _announce(self, by: str = "") -> None:
        if self._announced and self._announced[0] != self.desired:
            self._unreplaced.clear()  # what comes and goes now is scaling
        if self._following and self._announced != (self.desired, self.ready):
            self._announced = self.desired, self.ready
            self._stream.emit(ScaleChanged(t=self._stream.clock.now(), desired=self.desired, ready=self.ready, by=by))


def _container_statuses(status: Object) -> list[Object]:
    sidecars = [each for each in status.get("initContainerStatuses", ()) if each.get("started")]
    return [*status.get("containerStatuses", ()), *sidecars]


def trouble_of(status: Object) -> tuple[str, str] | None:
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    scheduling = conditions.get("PodScheduled", {})
    if scheduling.get("status") == "False":
        return scheduling.get("reason", "Pending"), f"Pending: {scheduling.get('message', '')}"
    if resize := conditions.get("PodResizePending"):
        return f"Resize{resize.get('reason', 'Pending')}", resize.get("message", "")
    for container in _container_statuses(status):
        waiting = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            return waiting["reason"], waiting.get("message", "")
    return None
