"""Which HPA of a set is meant, and which workload it scales."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._autoscaling.hpa.spec import HpaSpec
from .._core.events import Notice
from .._errors import ConfigError
from .hpa_versions import read_spec
from .objects import HPA, KubeObject

_UNSCALABLE = ("DaemonSet", "Job", "CronJob", "Pod")


@dataclass(frozen=True, slots=True)
class Selection:
    """`workload` is None if the set does not have it. `others` are then the workloads that it does have."""

    hpa: KubeObject
    spec: HpaSpec
    workload: KubeObject | None
    others: Sequence[KubeObject]

    @property
    def target(self) -> str:
        return " ".join(str(self.hpa.get("spec", "scaleTargetRef", key)) for key in ("kind", "name"))

    def refuse_a_dead_reference(self) -> None:
        """A stand-in gets a reference of ours, which would hide that the real HPA never finds its workload."""
        where, found = ("spec", "scaleTargetRef"), self.workload
        (kind, name), given = _target_of(self.hpa), str(self.hpa.get(*where, "apiVersion") or "")
        if kind in _UNSCALABLE:
            raise self.hpa.refusal(where, f"a {kind} has no count that an HPA could set: aim it at another workload")
        if namesake := next((each for each in self.others if each.name == name and each.kind != kind), None):
            raise self.hpa.refusal(
                where, f"the HPA scales {self.target}, and {namesake} is a {namesake.kind}: mend `kind`"
            )
        real = str((found and found.get("apiVersion")) or given)
        if given.rpartition("/")[0] != real.rpartition("/")[0]:
            has = f"apiVersion {given}" if given else "no apiVersion"
            raise self.hpa.refusal(
                where, f"scaleTargetRef has {has}, so the HPA cannot find {self.target}: write {real}"
            )

    def replacements(self, given_as: Mapping[str, int]) -> Iterator[Notice]:
        """`given_as` tells which path each file came from. Within one, nobody may have meant an order."""
        for each in (self.hpa, self.workload):
            if each and each.replaces and each.replaces.data != each.data:
                message = f"{each.kind} {each} replaces the one at {each.replaces.place()}"
                paths = {given_as.get(one.document.source) for one in (each, each.replaces)}
                yield Notice(t=0.0, message=message, warning=len(paths) == 1)


def select(objects: Sequence[KubeObject], name: str, origin: str, how_to_choose: str) -> Selection:
    """`name` is the HPA's or its workload's, or empty. `how_to_choose` has a {} for one."""
    for each in objects:  # what looks like another object may be two that ran together
        if any(at == each.at for at, _, _ in each.document.flaws):
            each.refuse_flaws()
    if not (hpas := [each for each in objects if each.kind == HPA]):
        kinds = ", ".join([*dict.fromkeys(each.kind for each in objects)][:20]) or "no Kubernetes object"
        raise ConfigError(f"{origin} has no {HPA} ({kinds}): add the manifest with one; in a chart, enable autoscaling")
    hpa = _choose(hpas, name, origin, how_to_choose)
    spec, kind, wanted = read_spec(hpa), *_target_of(hpa)
    rivals = [each for each in hpas if each is not hpa and _target_of(each) == (kind, wanted) and _may_meet(each, hpa)]
    if rivals:
        raise hpa.refusal((), f"HPA {rivals[0]} also scales {kind} {wanted}, so neither will: keep one")
    workload = _find(objects, hpa, kind, wanted)
    if workload and (kind := workload.get("spec", "workloadRef", "kind")):
        workload = _with_template(workload, _find(objects, workload, kind, workload.get("spec", "workloadRef", "name")))
    return Selection(hpa, spec, workload, [] if workload else [each for each in objects if each.has_pods])


def _target_of(hpa: KubeObject) -> tuple[str, str]:
    return str(hpa.get("spec", "scaleTargetRef", "kind")), str(hpa.get("spec", "scaleTargetRef", "name"))


def _may_meet(one: KubeObject, other: KubeObject) -> bool:
    """An object with no namespace goes wherever the set is applied."""
    return one.namespace == other.namespace or not (one.namespace and other.namespace)


def _choose(hpas: Sequence[KubeObject], name: str, origin: str, how_to_choose: str) -> KubeObject:
    def target_names(hpa: KubeObject) -> set[str]:
        kind, target = _target_of(hpa)
        return {target, f"{hpa.namespace}/{target}", f"{kind}/{target}", f"{kind.lower()}/{target}"}

    found = [each for each in hpas if not name or name in (each.name, each.full_name)]
    found = found or [each for each in hpas if name in target_names(each)]
    if len(found) == 1:
        return found[0]
    problem = f"has {len(found)} HPAs" if found else f"has no HPA named {name!r}, and none that scales it"
    listed = (found or hpas)[:20]
    candidates = ", ".join(f"{each} for {' '.join(_target_of(each))}" for each in listed)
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
