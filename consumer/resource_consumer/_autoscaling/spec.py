"""What the specs of an HPA, a ScaledObject and a VPA have in common: the seam for reading and deploying them."""

from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from .._core.units import parse_quantity
from .._parsing.validation import StrictModel, read_with


def _quantity(value: object) -> str:
    if parse_quantity(value) < 0:
        raise ValueError(f"{value} is negative: give zero or more")
    return str(value).strip()


Quantity: TypeAlias = Annotated[str, read_with(_quantity)]


class Spec(StrictModel):
    """As Kubernetes spells it."""

    model_config = ConfigDict(alias_generator=to_camel)

    def manifest(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True, warnings=False)


class AutoscalerSpec(Spec):
    """Less the reference to its workload. `KEY` is the scenario's key for it, and `NOUN` what messages call it."""

    KIND: ClassVar[str]
    API_VERSION: ClassVar[str]
    KEY: ClassVar[str]
    NOUN: ClassVar[str]
    TARGET: ClassVar[str] = "scaleTargetRef"

    @classmethod
    def group(cls) -> str:
        return cls.API_VERSION.partition("/")[0]

    @classmethod
    def plural(cls) -> str:
        return f"{cls.KIND.lower()}s"

    @classmethod
    def collection(cls, namespace: str) -> str:
        return f"/apis/{cls.API_VERSION}/namespaces/{namespace}/{cls.plural()}"

    @classmethod
    def target_of(cls, item: dict[str, Any]) -> dict[str, Any]:
        spec = item.get("spec")
        target = spec.get(cls.TARGET) if isinstance(spec, dict) else None
        return target if isinstance(target, dict) else {}

    @classmethod
    def as_written_in(cls, item: dict[str, Any]) -> Any:
        """Return an object's spec, as this model takes it."""
        spec = item.get("spec")
        return {key: value for key, value in spec.items() if key != cls.TARGET} if isinstance(spec, dict) else spec

    def as_object(self, metadata: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
        spec = {self.TARGET: target, **self.manifest()}
        return {"apiVersion": self.API_VERSION, "kind": self.KIND, "metadata": metadata, "spec": spec}
