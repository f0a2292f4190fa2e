"""The steps `rollout` and `kill`, on a cluster."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from anyio.abc import TaskGroup

from ..._core.events import ReplacementChanged, ReplicaChanged
from ..._errors import RunError
from ..._kube.api import Api, ApiError, Object
from ..._kube.reference import Kind, Reference
from ..._runtime.stream import Stream
from ..._runtime.tasks import gather
from ..._scenario.checks import check_rollouts
from ..._scenario.steps import Step
from ..._workload.replacement import Strategy
from .objects import is_ours
from .pods import Pods

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class _LivingPod(NamedTuple):
    """Sorts by age, the oldest first."""

    created_at: str
    uid: str
    rollout: str  # the stamp of the rollout that made the pod


def check_replacements(steps: Sequence[Step], kind: Kind, workload: Object) -> Iterator[str]:
    """Refuse steps that must not replace these pods. A scenario for a stand-in must not restart a live release."""
    for step in steps:
        if step.replaces_pods and not is_ours(workload) and "disruption" not in step.allow:
            yield (
                f"step {step.name!r} would replace pods of your own {kind.name} {workload['metadata']['name']}: "
                "if that is meant, add `allow: [disruption]` to the step"
            )
        if step.rollout and workload["spec"].get("paused"):
            yield f"step {step.name!r} has `rollout`, and the {kind.name} is paused: run `kubectl rollout resume` first"
    yield from check_rollouts(steps, kind.name, Strategy.of(kind.name, workload["spec"]))


class PodReplacer:
    """Kills pods or rolls them out, and emits when they have been replaced.

    It must hear of each pod before `pods` does, so that a pod is known to be retired when it leaves.
    """

    def __init__(
        self, api: Api, stream: Stream, tasks: TaskGroup, reference: Reference, kind: Kind, pods: Pods
    ) -> None:
        self._api = api
        self._stream = stream
        self._tasks = tasks
        self._pods = pods
        self._workload = f"{kind.collection(reference.namespace)}/{reference.name}"
        self._pods_path = f"/api/v1/namespaces/{reference.namespace}/pods"
        self._living: dict[str, _LivingPod] = {}
        self._rollout = ""
        self._killed: set[str] = set()
        self._unseen_rollout = ""
        self._outdated: set[str] = set()  # the uids of pods from before an edit of their template
        self._count_before: int | None = None

    def begin(self, kill: int) -> None:
        self._count_before = self._pods.desired
        if kill:
            oldest = sorted(self._living, key=lambda name: (not self._pods.by_name[name].ready, self._living[name]))
            to_kill = oldest[:kill]
            self._killed |= {self._living[name].uid for name in to_kill}
            self._stream.notice(f"deleting {', '.join(to_kill) or 'nothing, since there is no pod'}")
            self._tasks.start_soon(self._act, to_kill)
        else:
            self._rollout = self._unseen_rollout = datetime.now(UTC).isoformat(timespec="milliseconds")
            self._tasks.start_soon(self._act, None)

    def is_own_rollout(self, template: Object) -> bool:
        """Say whether this is the first sight of the template that a step's `rollout` has written."""
        stamp = template.get("metadata", {}).get("annotations", {}).get(_RESTARTED_AT)
        is_own = bool(stamp) and str(stamp) == self._unseen_rollout
        if is_own:
            self._unseen_rollout = ""
        return is_own

    def note_edit(self) -> None:
        self._outdated = {pod.uid for pod in self._living.values()}

    async def _act(self, to_kill: list[str] | None) -> None:
        try:
            if to_kill is None:
                template = {"metadata": {"annotations": {_RESTARTED_AT: self._rollout}}}
                await self._api.call("PATCH", self._workload, {"spec": {"template": template}})
            await gather(*(self._api.delete(f"{self._pods_path}/{name}") for name in to_kill or ()))
        except ApiError as error:
            raise RunError(f"cannot replace the pods: {error}") from None
        self.note_progress()

    def on_pod(self, name: str, item: Object | None) -> None:
        metadata = item["metadata"] if item else {}
        ended = not item or "deletionTimestamp" in metadata or item.get("status", {}).get("phase") == "Failed"
        known = self._living.get(name)
        if known and (ended or metadata["uid"] != known.uid):
            if self._is_being_replaced(name) or known.uid in self._outdated:
                self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=name, change="retired"))
            del self._living[name]
        if not ended:
            rollout = metadata.get("annotations", {}).get(_RESTARTED_AT, "")
            self._living[name] = _LivingPod(metadata.get("creationTimestamp", ""), metadata["uid"], rollout)

    def _is_being_replaced(self, name: str) -> bool:
        pod = self._living[name]
        is_from_before_rollout = self._rollout not in ("", pod.rollout)
        return self._count_before is not None and (pod.uid in self._killed or is_from_before_rollout)

    def note_progress(self) -> None:
        if self._count_before is None or any(map(self._is_being_replaced, self._living)):
            return
        if self._pods.ready >= min(self._count_before, self._pods.desired):
            self._count_before = None
            self._rollout = ""
            self._killed = set()
            self._stream.emit(ReplacementChanged(t=self._stream.clock.now(), under_way=False))
