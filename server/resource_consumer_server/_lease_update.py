"""Reads the request that sets a lease. By hand, since pydantic would add 9Mi to every replica."""

import json
import re
from typing import Any, NamedTuple

from ._leases import Level
from ._refusal import RefusalError, excerpt

_OWNER = re.compile(r"[A-Za-z0-9._-]{1,128}")
_FIELDS = ("sequence", "ttl_seconds", "cpu_millicores", "memory_bytes", "metrics", "allow_oom")
_LARGEST = 2**63 - 1
_EXAMPLE = '{"sequence": 1, "ttl_seconds": 30, "cpu_millicores": 250}'


class LeaseUpdate(NamedTuple):
    owner: str
    sequence: int
    level: Level
    ttl: float


def parse_lease_update(owner: str, body: bytes, *, steady_cpu: bool = False) -> LeaseUpdate:
    if not _OWNER.fullmatch(owner):
        raise RefusalError(f"{excerpt(owner)} is not an owner; use 1 to 128 letters, digits, dots, _ and -")
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RefusalError(f"the body is not JSON ({error}); send an object such as {_EXAMPLE}") from None
    if not isinstance(fields, dict):
        raise RefusalError(f"the body is not a JSON object; send one such as {_EXAMPLE}")
    for name in fields:
        if name not in _FIELDS:  # ignoring a misspelt level would turn the update into a release
            raise RefusalError(f"unknown field {excerpt(name)}; the fields are {', '.join(_FIELDS)}")
    for name in ("sequence", "ttl_seconds"):
        if name not in fields:
            raise RefusalError(f"{name} is missing; send an object such as {_EXAMPLE}")

    ttl = fields["ttl_seconds"]
    if type(ttl) not in (int, float) or not 0 <= ttl <= _LARGEST:
        raise RefusalError(f"ttl_seconds cannot be {excerpt(ttl)}; give a number from 0 to {_LARGEST}")
    metrics = fields.get("metrics", {})
    if not isinstance(metrics, dict) or any(type(value) not in (int, float) for value in metrics.values()):
        raise RefusalError(f'metrics cannot be {excerpt(metrics)}; give names and numbers, such as {{"QPS": 30}}')
    allow_oom = fields.get("allow_oom", False)
    if not isinstance(allow_oom, bool):
        raise RefusalError(f"allow_oom cannot be {excerpt(allow_oom)}; give true or false")
    level = Level(_whole(fields, "cpu_millicores"), _whole(fields, "memory_bytes"), metrics, allow_oom, steady_cpu)
    return LeaseUpdate(owner, _whole(fields, "sequence"), level, ttl)


def _whole(fields: dict[str, Any], name: str) -> int:
    value = fields.get(name, 0)
    if type(value) is not int or not 0 <= value <= _LARGEST:
        raise RefusalError(f"{name} cannot be {excerpt(value)}; give a whole number from 0 to {_LARGEST}")
    return value
