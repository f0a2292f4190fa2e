"""Which workload of a set is meant, and which autoscalers it has."""

from collections.abc import Collection, Iterator, Mapping, Sequence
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

_UNSCALABLE = ("DaemonSet", "Job", "CronJob", "Pod")


@dataclass(frozen=True, slots=True)
class Selection:
    """`workload` is None if the set does not have it. `others` are then the workloads that it does have."""

    autoscalers: Sequence[KubeObject]
    specs: Sequence[AutoscalerSpec]
    workload: KubeObject | None
    others: Sequence[KubeObject]

    @property
    def target(self) -> str:
        return " ".join(self.autoscalers[0].target)

    @property
    def noun(self) -> str:
        return self.specs[0].NOUN

    def refusal(self, message: str) -> ConfigError:
        return self.autoscalers[0].refusal(("spec", self.specs[0].TARGET), message)

    def refuse_a_dead_reference(self) -> None:
        """A stand-in gets a reference of ours, which would hide that the real autoscaler never finds its workload."""
        for each, spec in zip(self.autoscalers, self.specs, strict=True):
            where, (kind, name), noun = ("spec", spec.TARGET), each.target, spec.NOUN
            given = str(spec.target_of(each.data).get("apiVersion") or "")
            if kind in _UNSCALABLE:
                raise each.refusal(where, f"a {kind} has no count that can be set: aim the {noun} at another workload")
            if namesake := next((other for other in self.others if other.name == name and other.kind != kind), None):
                raise each.refusal(
                    where, f"the {noun} scales {self.target}, and {namesake} is a {namesake.kind}: mend `kind`"
                )
            real = str((self.workload and self.workload.get("apiVersion")) or given)
            if given.rpartition("/")[0] != real.rpartition("/")[0]:
                has = f"apiVersion {given}" if given else "no apiVersion"
                raise each.refusal(
                    where, f"{spec.TARGET} has {has}, so the {noun} cannot find {self.target}: write {real}"
                )

    def replacements(self, given_as: Mapping[str, int]) -> Iterator[Notice]:
        """`given_as` tells which path each file came from. Within one, nobody may have meant an order."""
        for each in (*self.autoscalers, self.workload):
            if each and each.replaces and each.replaces.data != each.data:
                message = f"{each.kind} {each} replaces the one at {each.replaces.place()}"
                paths = {given_as.get(one.document.source) for one in (each, each.replaces)}
                yield Notice(t=0.0, message=message, warning=len(paths) == 1)


def select(
    objects: Sequence[KubeObject], kinds: Collection[str], name: str, origin: str, how_to_choose: str
) -> Selection:
    """`name` is an autoscaler's or its workload's, or empty. `how_to_choose` has a {} for one."""
    for each in objects:  # what looks like another object may be two that ran together
        if any(at == each.at for at, _, _ in each.document.flaws):
            each.refuse_flaws()
    if not (
        candidates := [each for each in objects if each.kind in kinds and not _is_made_by_keda(each, objects, kinds)]
    ):
        present = ", ".join([*dict.fromkeys(each.kind for each in objects)][:20]) or "no Kubernetes object"
        fix = "add the manifest with one; in a chart, enable autoscaling"
        fix = "a ScaledJob is not modelled, so test a ScaledObject" if "ScaledJob" in present else fix
        raise ConfigError(f"{origin} has no {' or '.join(kinds)} ({present}): {fix}")
    chosen = _choose(sorted(candidates, key=lambda each: each.kind == VpaSpec.KIND), name, origin, how_to_choose)
    first, specs = chosen[0], [*map(_spec_of, chosen)]
    for index, each in enumerate(chosen):
        if rivals := [
            other for other in chosen[index + 1 :] if (other.kind == VpaSpec.KIND) == (each.kind == VpaSpec.KIND)
        ]:
            noun, outcome = AUTOSCALERS[rivals[0].kind].NOUN, "only one" if each.kind == VpaSpec.KIND else "neither"
            raise each.refusal(
                (), f"{noun} {rivals[0]} also scales {' '.join(each.target)}, so {outcome} will: keep one"
            )
    workload = _find(objects, first, *first.target)
    if workload and (kind := workload.get("spec", "workloadRef", "kind")):
        workload = _with_template(workload, _find(objects, workload, kind, workload.get("spec", "workloadRef", "name")))
    return Selection(chosen, specs, workload, [] if workload else [each for each in objects if each.has_pods])


def _spec_of(item: KubeObject) -> AutoscalerSpec:
    if item.kind == HpaSpec.KIND:
        return read_spec(item)
    item.refuse_flaws()
    kind = AUTOSCALERS[item.kind]
    return validate(kind, item.document, kind.as_written_in(item.data), (*item.at, "spec"))


def _is_made_by_keda(item: KubeObject, objects: Sequence[KubeObject], kinds: Collection[str]) -> bool:
    """As in the output of `kubectl get`."""
    owners = item.get("metadata", "ownerReferences")
    named = {(each.get("kind"), each.get("name")) for each in owners if isinstance(each, dict)} if owners else set()
    return (
        ScaledObjectSpec.KIND in kinds
        and bool(named)
        and any((each.kind, each.name) in named for each in objects if each.kind == ScaledObjectSpec.KIND)
    )


def _may_meet(one: KubeObject, other: KubeObject) -> bool:
    """An object with no namespace goes wherever the set is applied."""
    return one.namespace == other.namespace or not (one.namespace and other.namespace)


def _choose(autoscalers: Sequence[KubeObject], name: str, origin: str, how_to_choose: str) -> list[KubeObject]:
    """All those of one workload."""

    def target_names(autoscaler: KubeObject) -> set[str]:
        kind, target = autoscaler.target
        return {target, f"{autoscaler.namespace}/{target}", f"{kind}/{target}", f"{kind.lower()}/{target}"}

    found = [each for each in autoscalers if not name or name in (each.name, each.full_name)]
    found = found or [each for each in autoscalers if name in target_names(each)]
    together = [each for each in autoscalers if found and each.target == found[0].target and _may_meet(each, found[0])]
    if found and {*map(id, found)} <= {*map(id, together)}:
        return together
    noun = "HPA" if all(each.kind == HpaSpec.KIND for each in autoscalers) else "autoscaler"
    problem = f"has {len(found)} {noun}s" if found else f"has no {noun} named {name!r}, and none that scales it"
    listed = (found or autoscalers)[:20]
    candidates = ", ".join(f"{each} for {' '.join(each.target)}" for each in listed)
    fix = how_to_choose.replace("{}", listed[0].full_name)
    raise ConfigError(f"{origin} {problem}: choose one, as in `{fix}`. The candidates are {candidates}")


def _find(objects: Sequence[KubeObject], owner: KubeObject, kind: str, name: str) -> KubeObject | None:
    named = [each for each in objects if (each.kind, each.name) == (kind, name) and _may_meet(each, owner)]
    found = [each for each in named if each.namespace == owner.namespace] or named
    if len(found) > 1:
        candidates = ", ".join(map(str, found))
        raise owner.refusal((), f"{len(found)} objects could be its {kind}: keep one. The candidates are {candidates}")
    if found and not found[0].has_pods and found[0].replaces:
        raise found[0].refusal((), f"{kind} {name} has no pod template, and replaces one: if it is a patch, apply it")
    return found[0] if found and found[0].has_pods else None


def _with_template(rollout: KubeObject, holder: KubeObject | None) -> KubeObject:
    """An Argo Rollout may borrow a Deployment's pods."""
    if not holder:
        raise rollout.refusal(("spec", "workloadRef"), "the workload that this names is not in the manifests: add it")
    holder.refuse_flaws()
    spec = {**rollout.data["spec"], "template": holder.get("spec", "template")}
    return replace(rollout, data={**rollout.data, "spec": spec})
