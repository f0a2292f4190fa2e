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


@dataclass(frozen=True, slots=True)
class Namespace:
    """`metadata` is None if the set does not have the Namespace itself. The rest are by name."""

    metadata: Metadata | None = None
    limit_ranges: Mapping[str, LimitRange] = field(default_factory=dict)
    quotas: Mapping[str, Quota] = field(default_factory=dict)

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
        def specs(kind: str, model: type[_Spec]) -> dict[str, _Spec]:
            found = [each for each in objects if each.kind == kind and each.may_meet(workload)]
            if len({each.namespace for each in found} - {""}) > 1:
                fix = "give the workload its namespace, as `helm template -n` may"
                raise workload.refusal(("metadata",), f"there is a {kind} for each of several namespaces: {fix}")
            return {each.name: _read(model, each, "spec") for each in found}

        named = [each for each in objects if each.kind == "Namespace" and workload.namespace in ("", each.name)]
        metadata = _read(Metadata, named[0], "metadata") if len(named) == 1 else None
        return cls(metadata, specs("LimitRange", LimitRange), specs("ResourceQuota", Quota))


def _read(model: type[_Spec], item: KubeObject, key: str) -> _Spec:
    item.refuse_flaws()
    return validate(model, item.document, item.get(key) or {}, (*item.at, key))
