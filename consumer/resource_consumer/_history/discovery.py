"""Which HPAs a store knows, and how their series are labelled."""

import math
from dataclasses import dataclass

from .._errors import ConfigError
from .store import Grid, Labels, Store, equal, literal, matching

HPA = "kube_horizontalpodautoscaler_"
_CLUSTER_LABELS = ("cluster", "cluster_name", "cluster_id", "k8s_cluster", "k8s_cluster_name", "kubernetes_cluster")
_BUCKETS = 200


@dataclass(frozen=True)
class FoundHpa:
    """`labels` are those of its series `info`. It was seen from about `start` to `end`."""

    labels: Labels
    start: float
    end: float

    def label(self, name: str) -> str:
        """Give what kube-state-metrics' label is called here. Without honorLabels, the scrape's own takes its name."""
        is_renamed = "exported_namespace" in self.labels and name in self.labels
        return f"exported_{name}" if is_renamed else name

    @property
    def namespace(self) -> str:
        return self.labels.get(self.label("namespace"), "")

    @property
    def name(self) -> str:
        return self.labels.get("horizontalpodautoscaler", "")

    @property
    def kind(self) -> str:
        return self.labels.get("scaletargetref_kind", "")

    @property
    def target(self) -> str:
        return self.labels.get("scaletargetref_name", "")

    @property
    def cluster(self) -> str:
        return next((self.labels[each] for each in _CLUSTER_LABELS if each in self.labels), "")

    def within(self, *matchers: str, namespace_label: str = "") -> str:
        """Give a selector for its cluster and its namespace. Not every job may have the cluster's label."""
        clusters = [matching(each, f"{literal(self.labels[each])}|") for each in _CLUSTER_LABELS if each in self.labels]
        own = equal(namespace_label or self.label("namespace"), self.namespace)
        return "{" + ",".join([own, *clusters, *matchers]) + "}"

    def metric(self, suffix: str, *matchers: str) -> str:
        return HPA + suffix + self.within(equal("horizontalpodautoscaler", self.name), *matchers)


def find_hpas(store: Store, namespace: str | None) -> list[FoundHpa]:
    """List the HPAs that the store knows, without those that have been deleted."""
    grid = Grid.covering(store.start, store.end, math.ceil((store.end - store.start) / _BUCKETS / 60) * 60)
    scopes = [equal(each, namespace) for each in ("namespace", "exported_namespace")] if namespace else [""]
    query = " or ".join(f"max_over_time({HPA}info{{{scope}}}[{grid.step}s])" for scope in scopes)
    found: dict[tuple[str, ...], FoundHpa] = {}
    for labels, samples in store.series(query, grid):
        seen = [grid.time(index) for index, each in enumerate(samples) if each is not None]
        hpa = FoundHpa(labels, max(seen[0] - grid.step, store.start), min(seen[-1], store.end))
        # A series ends whenever the exporter restarts, and an HA pair has two.
        key = hpa.cluster, hpa.namespace, hpa.name
        earlier = found.get(key, hpa)
        newest = max(earlier, hpa, key=lambda each: (each.end, each.start))
        found[key] = FoundHpa(newest.labels, min(earlier.start, hpa.start), newest.end)
    hpas = [found[key] for key in sorted(found) if namespace in (None, found[key].namespace)]
    if not hpas:
        raise ConfigError(_why_none(store, namespace))
    ends = {each.cluster: each.end for each in sorted(hpas, key=lambda each: each.end)}
    return [each for each in hpas if each.end >= ends[each.cluster] - grid.step]


def _why_none(store: Store, namespace: str | None) -> str:
    if namespace and store.has(f"{HPA}info"):
        return f"the server knows no HPA in namespace {namespace}: check -n"
    if store.has(f"{HPA}spec_max_replicas") or store.has("kube_hpa_spec_max_replicas"):
        return f"the server lacks {HPA}info: upgrade kube-state-metrics to 2.3 or later, and do not drop that metric"
    if store.has("kube_pod_owner"):
        fix = "if there are some, add horizontalpodautoscalers to the --resources of kube-state-metrics"
        return f"the server knows no HPA in that time: {fix}"
    fix = "install and scrape kube-state-metrics, and do not drop those series"
    return f"the server has neither {HPA}info nor kube_pod_owner in that time: {fix}"
