"""The `trace` command: what an export holds, or a range from a Prometheus server."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from .._core.events import Result
from .._errors import ConfigError
from .._traces import summary
from .._traces.conversion import conversion_factor, likely_resource
from .._traces.options import TraceOptions, parse_factor, parse_span, parse_step, parse_timezone, parse_type
from .._traces.prometheus import as_answer
from .._traces.series import MAX_BYTES, SMALLER, Export
from .._traces.trace import Trace, read_trace, trace_of
from .._views.text import one_line

_DEFAULT_STEP = 60.0
_PARSERS: dict[str, Callable[[str], Any]] = {
    "scale": parse_factor,
    "speed": parse_factor,
    "step": parse_step,
    "timezone": parse_timezone,
    "type": parse_type,
}


@dataclass(frozen=True, slots=True)
class ServerFlags:
    query: str | None
    since: str | None
    output: str | None
    headers: Sequence[str]


def show_trace(source: str, keys: Mapping[str, str | None], server: ServerFlags, as_json: bool) -> None:
    with _refusal_as_json(as_json):
        given = {key: _PARSERS.get(key, str)(value) for key, value in keys.items() if value is not None}
        options = TraceOptions(**given, as_flags=True)
        if "://" in source:
            trace = _fetch(source, options, server)
        elif any(astuple(server)):
            raise ConfigError(
                "--query, --since, --header and -o are for a server: give a URL such as http://localhost:9090"
            )
        else:
            trace = read_trace(Path(source), options)
        resource = likely_resource(trace, options)
        factor = (
            conversion_factor(trace, options, resource)
            if resource or options.unit or options.peak or options.scale
            else None
        )
    warnings = [f"warning: {warning}" for warning in summary.warnings(trace, options, resource, factor)]
    for line in (*summary.remarks(trace, options, resource, factor), *warnings):
        print(one_line(line), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        read = {"series": trace.series, "samples": len(trace.values), "duration_seconds": trace.seconds}
        print(json.dumps(read | summary.figures(trace)))


@contextmanager
def _refusal_as_json(wanted: bool) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        if wanted:
            print(json.dumps({"result": Result.INVALID, "exit_status": error.exit_status, "message": str(error)}))
        raise


def _fetch(url: str, options: TraceOptions, server: ServerFlags) -> Trace:
    from .._wire.prometheus_client import PrometheusClient

    if not (server.query and server.since):
        raise ConfigError("a server needs a query and a range: add --query 'sum(rate(METRIC[2m]))' --since 7d")
    with PrometheusClient(url, server.headers) as client:
        export = client.query_range(server.query, time.time(), parse_span(server.since), options.step or _DEFAULT_STEP)
    if server.output and export.series:
        _save(export, server.query, Path(server.output))
    # The query has already said which series are meant.
    return trace_of(server.output or server.query, export, replace(options, series=options.series or "*"))


def _save(export: Export, query: str, path: Path) -> None:
    if sum(map(len, as_answer(export, query))) > MAX_BYTES:
        raise ConfigError(f"{path} would be larger than the limit of {MAX_BYTES // 2**20} MB: {SMALLER}")
    if path.suffix in (".yaml", ".yml") and path.exists():
        raise ConfigError(f"the range would overwrite the YAML file {path}: choose another name")
    try:
        with path.open("w", encoding="ascii") as file:
            file.writelines(as_answer(export, query))
    except OSError as error:
        raise ConfigError(f"cannot write {path} ({error.strerror}): choose another place") from None
