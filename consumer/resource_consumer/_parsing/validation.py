"""Checking a document against a model, with every problem in a user's words."""

from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, WithJsonSchema, field_validator
from pydantic_core import ErrorDetails

from .._core.units import (
    parse_count,
    parse_cpu,
    parse_duration,
    parse_external_name,
    parse_memory,
    parse_metric_name,
    parse_metric_value,
    parse_rate,
)
from .documents import Document, Location

_Model = TypeVar("_Model", bound=BaseModel)

SCALAR_SCHEMA = {"type": ["string", "number"]}


def read_with(parse: Callable[[Any], Any]) -> PlainValidator:
    return PlainValidator(parse, json_schema_input_type=Annotated[Any, WithJsonSchema(SCALAR_SCHEMA)])


Count: TypeAlias = Annotated[int, read_with(parse_count)]
Cpu: TypeAlias = Annotated[int, read_with(parse_cpu)]
Memory: TypeAlias = Annotated[int, read_with(parse_memory)]
Seconds: TypeAlias = Annotated[float, read_with(parse_duration)]
MetricValue: TypeAlias = Annotated[float, read_with(parse_metric_value)]
Rate: TypeAlias = Annotated[float, read_with(parse_rate)]
MetricName: TypeAlias = Annotated[str, PlainValidator(parse_metric_name, json_schema_input_type=str)]
ExternalName: TypeAlias = Annotated[str, PlainValidator(parse_external_name, json_schema_input_type=str)]


class StrictModel(BaseModel):
    """Refuses unknown keys and keys with no value: either could silently turn a check off."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _has_a_value(cls, value: object) -> object:
        if value is None:
            raise ValueError("has no value: give one, indent what belongs to it, or remove the key")
        return value


def validate(model: type[_Model], document: Document, data: Any, at: Location = ()) -> _Model:
    """Return `data` as a `model`, or raise all of its problems. `data` is the part of `document` at `at`."""
    try:
        valid = model.model_validate(data)
    except ValidationError as error:
        schema = model.model_json_schema()
        for problem in error.errors():
            location = tuple(part for part in problem["loc"] if not _is_union_tag(part))
            document.complain((*at, *location), _explain(problem, location, schema))
    document.raise_problems()
    return valid


def _is_union_tag(part: str | int) -> bool:
    return isinstance(part, str) and (part == "[key]" or part in ("<scalar>", "<mapping>"))


def scalar_or_mapping(value: object) -> str:
    """Tell the two forms of a value apart, so that only the problems of the one in use are reported."""
    return "<mapping>" if isinstance(value, Mapping | BaseModel) else "<scalar>"


def _explain(problem: ErrorDetails, location: Location, schema: dict[str, Any]) -> str:
    kind = problem["type"]
    given = problem["input"]
    if kind == "extra_forbidden":
        keys = _keys_at(schema, location[:-1])
        for parent in keys:
            if parent in ("expect", "workload") and location[-1] in _keys_at(schema, (*location[:-1], parent)):
                return f"unknown key here: indent it under `{parent}`"
        nearest = get_close_matches(str(location[-1]).lower(), keys, n=1, cutoff=0.5)
        return f"unknown key: did you mean {nearest[0]!r}?" if nearest else f"unknown key: use {', '.join(keys)}"
    if kind == "missing":
        return "is required: add it"
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    shown = _describe(given)
    if "triggers" in location and isinstance(given, str) and ":" in given:  # it may hold an address with a password
        shown = "text: put a space after each key's colon"
    if kind in ("model_type", "dict_type"):
        return f"expected `key: value` pairs, got {shown}"
    if kind == "list_type":
        return f"expected a list (`- item` lines, or [a, b]), got {shown}"
    if kind == "too_short":
        return "is empty: give at least one"
    return f"{problem['msg'].removeprefix('Input ')}, got {shown}"


def _describe(given: object) -> str:
    if given is None:
        return "nothing"
    if isinstance(given, dict):
        return "a mapping"
    return "a list" if isinstance(given, list) else f"{given!r:.80}"


def _keys_at(schema: dict[str, Any], location: Location) -> list[str]:
    def forms(node: Any) -> Iterator[dict[str, Any]]:
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            yield from forms(schema["$defs"][node["$ref"].rpartition("/")[2]])
        yield node
        for option in (*node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from forms(option)

    nodes = list(forms(schema))
    for part in location:
        inside = (n.get("properties", {}).get(part) or n.get("items") or n.get("additionalProperties") for n in nodes)
        nodes = [form for node in inside for form in forms(node)]
    return [key for node in nodes for key in node.get("properties", ())]
