"""Which workload of a set is meant, and which autoscalers it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.spec import ScaledObjectSpec
from .._autoscaling.spec import AutoscalerSpec
from .._autoscaling.vpa.spec import VpaSpec
from .._core.events import Notice
from .._errors import ConfigError
from .._parsing.validation import validate
from .hpa_versions import read_spec
from .objects import AUTOSCALERS, KubeObject


@dataclass(frozen=True, slots=True)
class Selection:
    """A workload and its autoscalers. `workload` is None if the set does not have it. `objects` are the whole set.

    `autoscalers` has one for the count and one for the size, at most. `rivals` are any more that aim at the workload.
    """

    autoscalers: Sequence[KubeObject]
    specs: Sequence[AutoscalerSpec]
    workload: KubeObject | None
    objects: Sequence[KubeObject]
    rivals: Sequence[KubeObject] = ()

    @property
    def target(self) -> str:
        return " ".join(self.autoscalers[0].target)

    @property
    def noun(self) -> str:
        return self.specs[0].NOUN

    @property
    def roles(self) -> set[str]:
        return {role_of(each.kind) for each in self.autoscalers}

    def refusal(self, message: str) -> ConfigError:
        return self.autoscalers[0].refusal(("spec", self.specs[0].TARGET), message)

    def completed_by(self, other: "Selection") -> "Selection":
        """Take from `other` the workload and the autoscaler that this one lacks."""
        pairs = [*zip(self.autoscalers, self.specs, strict=True)]
        for each, spec in zip(other.autoscalers, other.specs, strict=True):
            if role_of(each.kind) not in self.roles:
                pairs.append((each, spec))
        autoscalers, specs = zip(*sorted(pairs, key=lambda pair: role_of(pair[0].kind)), strict=True)
        known = {(each.kind, each.name) for each in self.objects}
        more = [] if self.workload else [each for each in other.objects if (each.kind, each.name) not in known]
        return Selection(autoscalers, specs, self.workload or other.workload, [*self.objects, *more], self.rivals)

    def replacements(self, given_as: Mapping[str, int]) -> Iterator[Notice]:
        """Yield a notice for each object that replaces another.

        `given_as` says which path each file came from. Within one path it is a warning: nobody may have meant an order.
        """
        for each in (*self.autoscalers, self.workload):
            if each and each.replaces and each.replaces.data != each.data:
                message = f"{each.kind} {each} replaces the one at {each.replaces.place()}"
                paths = {given_as.get(one.document.source) for one in (each, each.replaces)}
                yield Notice(t=0.0, message=message, warning=len(paths) == 1)


def role_of(kind: str) -> str:
    """Return what an autoscaler of this kind scales. A workload has one for its count, and one for its size."""
    return "size" if kind == VpaSpec.KIND else "count"


def autoscalers_in(objects: Sequence[KubeObject]) -> list[KubeObject]:
    """List the autoscalers, less any HPA that a ScaledObject has made, as `kubectl get` shows, or will take over."""
    scaled_objects = [each for each in objects if each.kind == ScaledObjectSpec.KIND]
    owners = {(each.kind, each.name) for each in scaled_objects}
    taken_over = {
        (HpaSpec.KIND, str(each.get("spec", "advanced", "horizontalPodAutoscalerConfig", "name")))
        for each in scaled_objects
        if each.get("metadata", "annotations", "scaledobject.keda.sh/transfer-hpa-ownership") == "true"
    }
    autoscalers = [each for each in objects if each.kind in AUTOSCALERS]
    return [each for each in autoscalers if not (each.owners & owners or (each.kind, each.name) in taken_over)]


def select(objects: Sequence[KubeObject], name: str, origin: str, how_to_choose: str) -> Selection:
    """Select a workload by `name`: its own, an autoscaler's, or empty. `how_to_choose` has a {} for a name."""
    for each in objects:  # what looks like another object may be two that ran together
        if any(at == each.at for at, _, _ in each.document.flaws):
            each.refuse_flaws()
    candidates = sorted(autoscalers_in(objects), key=lambda each: role_of(each.kind))
    if not candidates:
        kinds = list(dict.fromkeys(each.kind for each in objects))
        present = ", ".join(kinds[:20]) or "no Kubernetes object"
        if "ScaledJob" in present:
            fix = "a ScaledJob is not modelled, so test a ScaledObject"
        else:
            fix = "add the manifest with one; in a chart, enable autoscaling"
        raise ConfigError(f"{origin} has no {' or '.join(AUTOSCALERS)} ({present}): {fix}")
    by_role: dict[str, KubeObject] = {}
    rivals = []
    for each in _choose(candidates, name, origin, how_to_choose):
        role = role_of(each.kind)
        if role in by_role:
            rivals.append(each)
        else:
            by_role[role] = each
    chosen = list(by_role.values())
    specs = [_spec_of(each) for each in chosen]
    workload = _find(objects, chosen[0], *chosen[0].target)
    if workload and workload.get("spec", "workloadRef", "kind"):
        reference = workload.get("spec", "workloadRef")
        workload = _with_template(workload, _find(objects, workload, reference["kind"], reference.get("name")))
    return Selection(chosen, specs, workload, objects, rivals)


def _spec_of(item: KubeObject) -> AutoscalerSpec:
    if item.kind == HpaSpec.KIND:
        return read_spec(item)
    item.refuse_flaws()
    kind = AUTOSCALERS[item.kind]
    return validate(kind, item.document, kind.as_written_in(item.data), (*item.at, "spec"))


def _choose(autoscalers: Sequence[KubeObject], name: str, origin: str, how_to_choose: str) -> list[KubeObject]:
    """Return all the autoscalers of the one workload that `name` leads to."""

    def target_names(autoscaler: KubeObject) -> set[str]:
        kind, target = autoscaler.target
        return {target, f"{autoscaler.namespace}/{target}", f"{kind}/{target}", f"{kind.lower()}/{target}"}

    found = [each for each in autoscalers if not name or name in (each.name, each.full_name)]
    found = found or [each for each in autoscalers if name in target_names(each)]
    together = [each for each in autoscalers if found and each.target == found[0].target and each.may_meet(found[0])]
    if found and {*map(id, found)} <= {*map(id, together)}:
        return together
    noun = "HPA" if all(each.kind == HpaSpec.KIND for each in autoscalers) else "autoscaler"
    problem = f"has {len(found)} {noun}s" if found else f"has no {noun} named {name!r}, and none that scales it"
    listed = (found or autoscalers)[:20]
    candidates = ", ".join(f"{each} for {' '.join(each.target)}" for each in listed)
    fix = how_to_choose.replace("{}", listed[0].full_name)
    raise ConfigError(f"{origin} {problem}: choose one, as in `{fix}`. The candidates are {candidates}")


def _find(objects: Sequence[KubeObject], owner: KubeObject, kind: str, name: str) -> KubeObject | None:
    named = [each for each in objects if (each.kind, each.name) == (kind, name) and each.may_meet(owner)]
    found = [each for each in named if each.namespace == owner.namespace] or named
    if len(found) > 1:
        candidates = ", ".join(map(str, found))
        raise owner.refusal((), f"{len(found)} objects could be its {kind}: keep one. The candidates are {candidates}")
    if found and not found[0].has_pods and found[0].replaces:
        raise found[0].refusal((), f"{kind} {name} has no pod template, and replaces one: if it is a patch, apply it")
    return found[0] if found and found[0].has_pods else None


def _with_template(rollout: KubeObject, referenced: KubeObject | None) -> KubeObject:
    """Give an Argo Rollout the pod template of the workload that its `workloadRef` names."""
    if not referenced:
        raise rollout.refusal(("spec", "workloadRef"), "the workload that this names is not in the manifests: add it")
    referenced.refuse_flaws()
    spec = {**rollout.data["spec"], "template": referenced.get("spec", "template")}
    return replace(rollout, data={**rollout.data, "spec": spec})
