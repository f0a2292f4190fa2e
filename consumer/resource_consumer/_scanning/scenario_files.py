"""A replay as the files that `plan`, `tune` and `run` take."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from .._core.load import CPU, MEMORY
from .._core.scan import ScannedWorkload
from .._manifests.rewriting import as_yaml
from .history import Setup
from .replay import Replay

SCENARIO = ".yaml"
_UNITS = {CPU: {"unit": "1m"}, MEMORY: {"unit": "bytes"}}


def scenario_files(
    replay: Replay, setup: Setup, behavior: Mapping[str, Any] | None, workload: ScannedWorkload, stem: str
) -> dict[str, str]:
    """Give the text of each file, by the end of its name."""
    endings = {key: f".{key if key in _UNITS else f'metric-{number}'}.csv" for number, key in enumerate(replay.loads)}
    traces = {key: {"trace": stem + ending, "type": "gauge", **_UNITS.get(key, {})} for key, ending in endings.items()}
    written = json.loads(json.dumps(replay.written(setup, behavior, traces)))  # with nothing shared, so no anchors
    if not (workload.fit and workload.fit.is_trusted):
        reasons = [each.message for each in workload.findings if each.code in ("misfit", "backlog", "throttled")]
        written = {"doubt": reasons[0]} | written
    text = "".join(f"# {json.dumps(each)[1:-1]}\n" for each in workload.notes) + as_yaml(written)
    return {SCENARIO: _stamp(text) + text} | {ending: replay.csv(key) for key, ending in endings.items()}


def is_as_written(content: bytes) -> bool:
    """Say whether nobody has edited the scenario, so that a later scan may replace it."""
    stamp, _, rest = content.decode(errors="replace").partition("\n")
    return f"{stamp}\n" == _stamp(rest)


def _stamp(text: str) -> str:
    return f"# From `resource-consumer scan`, which replaces it unless you edit it. {zlib.crc32(text.encode()):08x}\n"
