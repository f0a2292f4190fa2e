"""What a set of manifests says of the namespace that a workload goes into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

from pydantic import Field

from .._autoscaling.spec import Quantity
from .._core.load import CPU, MEMORY
from .._parsing.validation import validate
from .objects import KubeObject
from .workload_schema import Amounts, Metadata, Part

_Spec = TypeVar("_Spec", bound=Part)


class LimitRangeItem(Part):
    type: str
    min: Amounts = Field(default_factory=dict)
    max: Amounts = Field(default_factory=dict)
    default: Amounts = Field(default_factory=dict)
    default_request: Amounts = Field(default_factory=dict)
    max_limit_request_ratio: dict[str, Quantity] = Field(default_factory=dict)


class LimitRange(Part):
    limits: list[LimitRangeItem] = Field(default_factory=list)


class ScopeRule(Part):
    scope_name: str
    operator: str
    values: list[str] = Field(default_factory=list)


class ScopeSelector(Part):
    match_expressions: list[ScopeRule] = Field(default_factory=list)


class Quota(Part):
    hard: dict[str, Quantity] = Field(default_factory=dict)
    scopes: list[str] = Field(default_factory=list)
    scope_selector: ScopeSelector = Field(default_factory=ScopeSelector)
    used: dict[str, Quantity] = Field(default_factory=dict)  # by its status


@dataclass(frozen=True, slots=True)
class Namespace:
    """A namespace, with its LimitRanges and quotas by name.

    `metadata` is None if the manifests do not have the Namespace itself. `guessed` is the namespace's name, if the
    workload names none and it was taken from the other objects.
    """

    metadata: Metadata | None = None
    limit_ranges: Mapping[str, LimitRange] = field(default_factory=dict)
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    guessed: str = ""

    def __bool__(self) -> bool:
        return bool(self.metadata or self.limit_ranges or self.quotas)

    @property
    def size_bounded_by(self) -> str:
        """Name something that caps a pod's CPU or memory, or sets a floor to it."""
        for name, limit_range in self.limit_ranges.items():
            if any(each.min.keys() & {CPU, MEMORY} or each.max.keys() & {CPU, MEMORY} for each in limit_range.limits):
                return f"LimitRange {name}"
        on_size = [
            name for name, quota in self.quotas.items() if any(key.endswith((CPU, MEMORY)) for key in quota.hard)
        ]
        return f"quota {on_size[0]}" if on_size else ""

    @classmethod
    def around(cls, workload: KubeObject, objects: Sequence[KubeObject]) -> Self:
        found = [each for each in objects if each.kind in ("LimitRange", "ResourceQuota") and each.may_meet(workload)]
        names = {each.namespace for each in found} - {""}
        if len(names) > 1:
            several = f"there are LimitRanges or quotas of the namespaces {' and '.join(sorted(names))}"
            raise workload.refusal(("metadata",), f"{several}: give {workload.name} its own, or pass only that one's")
        name = workload.namespace or min(names, default="")
        itself = [each for each in objects if each.kind == "Namespace" and name in ("", each.name)]
        metadata = None
        if len(itself) == 1:
            metadata = _read(Metadata, itself[0], "metadata")
            name = itself[0].name
        limit_ranges = {each.full_name: _read(LimitRange, each, "spec") for each in found if each.kind == "LimitRange"}
        quotas = {each.full_name: _read_quota(each) for each in found if each.kind == "ResourceQuota"}
        return cls(metadata, limit_ranges, quotas, "" if workload.namespace else name)


def _read_quota(item: KubeObject) -> Quota:
    return _read(Quota, item, "spec").model_copy(update={"used": _read(Quota, item, "status").used})


def _read(model: type[_Spec], item: KubeObject, key: str) -> _Spec:
    item.refuse_flaws()
    return validate(model, item.document, item.get(key) or {}, (*item.at, key))
