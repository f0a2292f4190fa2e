"""An HPA's settings and its pods' sizes over time, and the stretch in which they stayed the same."""

from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple, TypeAlias

from .._core.load import CPU, MEMORY
from .._scanning.history import Container, Samples, Setup, Target, filled
from .discovery import FoundHpa
from .pods import Pods
from .store import DAY, Grid, Store, one_of

_Key: TypeAlias = tuple[str, ...]
_Series: TypeAlias = dict[_Key, Samples]


class Stretch(NamedTuple):
    """`values` has each setting. Its `first` and `last` times are indexes on the grid."""

    values: dict[_Key, float]
    first: int
    last: int

    def setup(self, running: Collection[str]) -> Setup:
        """An init container counts only if it is among the `running` ones, which makes it a sidecar."""
        sizes: dict[str, dict[str, dict[str, int]]] = {name: {} for name in sorted(running)}
        for (kind, *key), value in sorted(self.values.items()):
            if kind == "container" or (kind == "init_container" and key[1] in running):
                part, name, resource = key
                sizes.setdefault(name, {}).setdefault(part, {})[resource] = round(
                    value * (1000 if resource == CPU else 1)
                )
        targets = [
            # Under an operator, a series with no container of its own has the exporter's.
            Target(name=key[0], type=key[1], amount=value, container=key[2] if key[2] in sizes else "")  # type: ignore[arg-type]
            for (kind, *key), value in sorted(self.values.items())
            if kind == "target"
        ]
        return Setup(
            min_replicas=round(self.values.get(("min",), 1)),
            max_replicas=round(self.values["max",]),
            targets=[*dict.fromkeys(targets)],
            containers={name: Container(**each) for name, each in sizes.items()},
        )


def read_stretches(store: Store, hpa: FoundHpa, pods: Pods, grid: Grid) -> list[Stretch]:
    """Give the stretches in order of time. A gap in the series ends none."""
    container = hpa.label("container")
    most = store.one(f"max({hpa.metric('spec_max_replicas')})", grid)
    least = store.one(f"max({hpa.metric('spec_min_replicas')})", grid)
    query = f"max by(metric_name,metric_target_type,{container})({hpa.metric('spec_target_metric')})"
    targets: _Series = {
        ("target", *(labels.get(each, "") for each in ("metric_name", "metric_target_type", container))): samples
        for labels, samples in store.series(query, grid)
    }
    series: _Series = {("max",): most}
    groups: list[_Series] = [{("min",): least}, targets, dict(_read_sizes(store, pods, container, grid))]
    for group in groups:
        series |= _held(group)

    def values_at(index: int) -> dict[_Key, float]:
        return {key: value for key, each in series.items() if (value := each[index]) is not None}

    seen = [index for index, each in enumerate(most) if each is not None]
    runs = [(values, [*indexes]) for values, indexes in groupby(seen, key=values_at)]
    return [Stretch(values, indexes[0], indexes[-1]) for values, indexes in runs]


def _held(group: _Series) -> _Series:
    """Keep the last values where a whole group is absent, as sizes are with no pods."""
    moments = zip(*group.values(), strict=True)
    known = [index if any(each is not None for each in values) else None for index, values in enumerate(moments)]
    nearest = [*map(round, filled(known))]
    return {key: [samples[index] for index in nearest] for key, samples in group.items()}


def _read_sizes(store: Store, pods: Pods, container: str, grid: Grid) -> Iterator[tuple[_Key, Samples]]:
    for kind in ("container", "init_container") if pods.names else ():
        for part in ("requests", "limits"):
            selector = pods.state(f"kube_pod_{kind}_resource_{part}", one_of("resource", (CPU, MEMORY)))
            for labels, samples in store.series(f"max by({container},resource)({selector})", grid):
                yield (kind, part, labels.get(container, ""), labels["resource"]), samples


def long_enough(stretches: list[Stretch], grid: Grid) -> Stretch:
    """Pick the latest stretch that lasts a day or a third of the history, or else the longest."""
    enough = min(DAY / grid.step, (stretches[-1].last - stretches[0].first) / 3)
    return max(reversed(stretches), key=lambda each: min(each.last - each.first, enough))
