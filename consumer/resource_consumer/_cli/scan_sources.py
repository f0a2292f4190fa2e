"""Where `scan` gets its histories: a Prometheus server, the one in a cluster, or a file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .._core.scan import format_moment
from .._errors import ConfigError
from .._history.cluster import open_cluster
from .._history.discovery import FoundHpa, find_hpas
from .._history.reader import read_history
from .._history.saved import read_histories
from .._history.store import Store
from .._scanning.history import History
from .._traces.options import parse_span
from .._wire.credentials import parse_url, shown
from .._wire.prometheus_client import PrometheusClient

_DEFAULT_SINCE = "7d"
_SHORTEST = 600
_LONGEST = 366 * 86_400


class Histories(NamedTuple):
    """`targets` has the cluster, the namespace, the name and the kind of each. They are read as `each` gives them."""

    origin: str
    targets: Sequence[tuple[str, str, str, str]]
    each: Iterator[History]
    warnings: Sequence[str] = ()

    @property
    def names(self) -> list[tuple[str, str, str]]:
        return [each[:3] for each in self.targets]


@contextmanager
def open_histories(
    source: str | None, context: str | None, namespace: str | None, since: str | None, headers: Sequence[str]
) -> Iterator[Histories]:
    if source and "://" not in source:
        if since or headers or context:
            raise ConfigError("--since, --header and --kube-context are for a server: drop them, or give a URL")
        yield _from_file(Path(source), namespace)
        return
    seconds = parse_span(since or _DEFAULT_SINCE)
    if not _SHORTEST <= seconds <= _LONGEST:
        raise ConfigError(f"--since {since} is out of range: give 10m to 366d")
    with ExitStack() as stack:
        cluster = stack.enter_context(open_cluster(context)) if context or not source else None
        if source:
            origin = shown(parse_url(source))
            client = PrometheusClient(source, headers)
        else:
            assert cluster
            origin, client = cluster.find_prometheus(headers)
        store = Store(stack.enter_context(client), time.time() - seconds, time.time())
        hpas = find_hpas(store, namespace)
        # Nothing says which of several clusters is the one that we have asked.
        behaviors = cluster.behaviors(namespace) if cluster and len({each.cluster for each in hpas}) == 1 else {}
        since_then = min(each.start for each in hpas)
        short = f"the server has HPAs only from about {format_moment(since_then)} on: for more, lengthen its retention"
        warnings = [short] if since_then > store.start + seconds / 10 else []
        names = [(each.cluster, each.namespace, each.target, each.kind) for each in hpas]
        yield Histories(origin, names, (_read(store, each, behaviors) for each in hpas), warnings)


def _read(store: Store, hpa: FoundHpa, behaviors: dict[tuple[str, str], Any]) -> History:
    history = read_history(store, hpa)
    key = hpa.namespace, hpa.name
    if key not in behaviors:
        return history
    return history.model_copy(update={"behavior": behaviors[key], "behavior_source": "the cluster's objects"})


def _from_file(path: Path, namespace: str | None) -> Histories:
    def each() -> Iterator[History]:
        return (history for history in read_histories(path) if namespace in (None, history.namespace))

    names = [(history.cluster, history.namespace, history.name, history.kind) for history in each()]
    if not names:
        raise ConfigError(
            f"{path} has no workload{f' in namespace {namespace}: check -n' if namespace else ': record it again'}"
        )
    return Histories(path.name, names, each())
