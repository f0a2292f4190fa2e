"""A workload's pods, also those that are gone, and the series about them."""

import math
from collections.abc import Collection
from functools import cached_property

from .._scanning.history import PodTimes
from .discovery import FoundHpa
from .store import DAY, Grid, Store, equal, literal, matching, one_of, present

CPU_USAGE, MEMORY_USAGE = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
_MOST_NAMED = 150  # pods in one selector: more would not fit in a URL
_LONGEST_PREFIX = 58  # Kubernetes cuts a pod's name after that, so a prefix may then be another workload's too
_TIMED_PODS = 40
_WATCHED_PODS = 3
_WATCHED_SECONDS = 300


class Pods:
    def __init__(self, store: Store, hpa: FoundHpa) -> None:
        self._store = store
        self._hpa = hpa
        self._days = Grid.covering(hpa.start, hpa.end, min(DAY, math.ceil(hpa.end - hpa.start) + 1))
        self._label = hpa.label("pod")
        self._namespace_label = "namespace"  # of cAdvisor's series
        self.names = self._find()

    def _find(self) -> list[str]:
        hpa = self._hpa
        kind = hpa.kind
        owners = equal("owner_name", hpa.target)
        if kind not in ("StatefulSet", "ReplicaSet", "ReplicationController"):
            selector = hpa.within(equal("owner_kind", kind), owners)
            sets = self._ever("replicaset", f"kube_replicaset_owner{selector}")
            if 0 < len(sets) <= _MOST_NAMED:
                kind = "ReplicaSet"
                owners = one_of("owner_name", sets)
            elif kind in ("Deployment", "Rollout"):
                kind = "ReplicaSet"
                owners = matching("owner_name", f"{literal(hpa.target)}-[a-z0-9]+")
        return [*self._ever(self._label, f"kube_pod_owner{hpa.within(equal('owner_kind', kind), owners)}")]

    def _ever(self, label: str, selector: str) -> dict[str, float]:
        """Give the least value that the series has had, for each value of the label."""
        query = f"min by({label})(min_over_time({selector}[{self._days.step}s]))"
        return {
            name: min(present(each)) for name, each in self._store.by(label, query, self._days).items() if present(each)
        }

    @cached_property
    def _pattern(self) -> str:
        names = self.names
        if (
            len(names) <= _MOST_NAMED
            or self._hpa.kind == "StatefulSet"
            or any(len(each) >= _LONGEST_PREFIX + 5 for each in names)
        ):
            return "|".join(map(literal, sorted(names)))
        return f"({'|'.join(sorted({literal(each.rpartition('-')[0]) for each in names}))})-[a-z0-9]+"

    def state(self, metric: str, *matchers: str, only: Collection[str] = ()) -> str:
        """Give a selector of kube-state-metrics' series."""
        pods = one_of(self._label, only) if only else matching(self._label, self._pattern)
        return metric + self._hpa.within(pods, *matchers)

    def usage(self, metric: str, *matchers: str, only: Collection[str] = ()) -> str:
        """Give a selector of cAdvisor's series. It leaves out the pod's total and the pause container."""
        pods = one_of("pod", only) if only else matching("pod", self._pattern)
        containers = 'container!=""', 'container!="POD"'
        return metric + self._hpa.within(pods, *containers, *matchers, namespace_label=self._namespace_label)

    def scrape_interval(self, start: float, end: float) -> float | None:
        """Give the time between cAdvisor's samples, or None if it has none for these pods."""
        grid = Grid.within(start, end, max(math.ceil((end - start) / 20), 60))
        for self._namespace_label in ("namespace", "exported_namespace"):
            query = f"max(count_over_time({self.usage(CPU_USAGE)}[10m]))"
            if counts := present(self._store.one(query, grid)):
                return 600 / max(counts)
        return None

    def times(self, start: float, end: float, containers: Collection[str]) -> list[PodTimes]:
        """Give each pod's creation. The newest also get their start's times, and a few of those its CPU."""
        created = self._ever(self._label, self.state("kube_pod_created"))
        newest = sorted((name for name in created if created[name] <= end), key=created.__getitem__)[-_TIMED_PODS:]
        if not newest:
            return []
        scheduled, ready = (
            self._ever(self._label, self.state(f"kube_pod_status_{each}_time", only=newest))
            for each in ("scheduled", "ready")
        )
        # Those that start together are each other's peers, so one of a kind is watched.
        watched = {
            round(created[name] / 60): name for name in newest if start < ready.get(name, 0) < end - _WATCHED_SECONDS
        }
        counters = {name: self._counter(name, ready[name], containers) for name in [*watched.values()][-_WATCHED_PODS:]}
        return [
            PodTimes(created=time, scheduled=scheduled.get(name), ready=ready.get(name), cpu=counters.get(name, []))
            for name, time in created.items()
            if name in newest or start - _WATCHED_SECONDS <= time <= end
        ]

    def _counter(self, name: str, ready: float, containers: Collection[str]) -> list[tuple[float, float]]:
        """Give a new pod's CPU counter. Each value has the time at which it first shows."""
        grid = Grid.within(ready - 5, ready + _WATCHED_SECONDS, 5)
        selector = self.usage(CPU_USAGE, one_of("container", containers), only=[name])
        values = self._store.one(f"sum(max by(container)({selector}))", grid)
        changes = [(index, each) for index, each in enumerate(values) if index and each and each != values[index - 1]]
        return [(grid.time(index), round(value * 1000)) for index, value in changes]
