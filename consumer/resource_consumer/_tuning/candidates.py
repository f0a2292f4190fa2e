"""Several runs of one load, side by side: their scores, the settings that differ, and what that comes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean, pstdev
from typing import Any

from .._core.comparison import Comparison, Table
from .._core.load import label
from .._core.scores import Scores
from .._core.units import format_amount, format_elapsed
from .._scenario.scenario import Scenario
from .settings import settings_of
from .wording import more_or_less, show_score

_SCORES = {
    "overloaded_seconds": "overloaded",
    "longest_overload_seconds": "at the longest",
    "unserved": "unserved",
    "longest_wait_seconds": "longest wait",
    "mean_wait_seconds": "mean wait",
    "peak_backlog": "peak backlog",
    "final_backlog": "still waiting",
    "dropped": "dropped",
    "interrupted": "interrupted",
    "replica_hours": "replica-hours",
    "peak_replicas": "peak replicas",
    "changes": "changes",
    "reversals": "reversals",
    "cpu_slack": "cpu slack",
    "memory_slack": "memory slack",
    "evictions": "evictions",
    "resizes": "resizes",
    "oom_kills": "OOM kills",
}
_WITH_NOISE = "overloaded_seconds", "longest_wait_seconds", "replica_hours"
# What users feel, each with its words for a difference.
_SERVICE = {
    "overloaded_seconds": "is overloaded for {} instead of {}",
    "unserved": "leaves {} of the load unserved instead of {}",
    "longest_wait_seconds": "has a longest wait of {} instead of {}",
    "mean_wait_seconds": "has a mean wait of {} instead of {}",
    "final_backlog": "leaves {} items waiting instead of {}",
    "dropped": "drops {} of the items instead of {}",
    "interrupted": "interrupts {} items instead of {}",
}
_SAME = 0.01  # of a score
_SAME_SPAN = 0.02
_SAME_LOAD = 0.03  # of the mean, by which two loads differ at the same times
_IN_SETTINGS = ("metrics", "minReplica", "maxReplica", "stabilizationWindow", "policies", "selectPolicy", "cooldownP")


@dataclass(frozen=True, slots=True)
class Candidate:
    """`by_seed` is empty for a record, and so may be its `scenario`. `problem` says why its scores prove nothing."""

    name: str
    verdict: str
    scores: Scores
    span: float
    scenario: Scenario | None
    by_seed: Sequence[Scores] = ()
    problem: str = ""
    load_profile: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def noise(self, key: str) -> float | None:
        values = [getattr(each, key) for each in self.by_seed]
        return pstdev(values) if values and None not in values else None


def compare(candidates: Sequence[Candidate], notes: Sequence[str]) -> Comparison:
    first, names = candidates[0], [each.name for each in candidates]
    rows = [
        (title, *(_figure(each, key) for each in candidates))
        for key, title in _SCORES.items()
        if any(getattr(each.scores, key) is not None for each in candidates)
    ]
    tables = [Table("Scores", [("", *names), *rows, ("result", *(each.verdict for each in candidates))])]
    settings = [_settings(each.scenario) if each.scenario else None for each in candidates]
    known = [each for each in settings if each is not None]
    keys = [key for key in {key: 0 for each in known for key in each} if len({each.get(key) for each in known}) > 1]
    if keys:
        differing = [(key, *("?" if each is None else each.get(key, "none") for each in settings)) for key in keys]
        tables.append(Table("Settings that differ", [("", *names), *differing]))
    seeds = sorted({len(each.by_seed) for each in candidates if each.by_seed})
    noise = "records have no known noise"
    if seeds:
        runs = f"{seeds[0]} to {seeds[-1]}" if seeds[1:] else seeds[0]
        noise = (
            f"a prediction's figures are of its typical run, and ± is the standard deviation over {runs} seeded runs"
        )
    same = ["no setting that the model reads differs"] * (not keys and len(known) > 1)
    return Comparison(
        conclusion=[_sentence(each, first) for each in candidates[1:]], tables=tables, notes=[*notes, *same, noise]
    )


def _figure(candidate: Candidate, key: str) -> str:
    if (value := getattr(candidate.scores, key)) is None:
        return "-"
    noise = candidate.noise(key) if key in _WITH_NOISE else None
    return show_score(key, value) + (f" ± {show_score(key, float(f'{noise:.2g}'))}" if noise else "")


def _is_tie(one: Candidate, other: Candidate, key: str) -> bool:
    """Within twice the mean of their standard deviations. A record is taken to vary as the prediction does."""
    noises = [noise for each in (one, other) if (noise := each.noise(key)) is not None]
    ours, theirs = getattr(one.scores, key), getattr(other.scores, key)
    return bool(abs(ours - theirs) <= max(2 * sum(noises) / max(len(noises), 1), _SAME * max(ours, theirs)))


def _sentence(one: Candidate, first: Candidate) -> str:
    for each in (first, one):
        if each.problem:
            return f"{one.name} cannot be compared with {first.name}, since {each.name} is {each.problem}"
    if abs(one.span - first.span) > _SAME_SPAN * first.span:
        spans = f"{one.name} lasts {format_elapsed(one.span)} and {first.name} {format_elapsed(first.span)}"
        return f"{spans}, so their totals cannot be compared: give every step a `for`, and drop what it expects."
    if not (one.by_seed and first.by_seed) and (difference := _load_difference(one, first)):
        return f"{one.name} cannot be compared with {first.name}: they had different loads of {difference}."
    is_as_dear = _is_tie(one, first, "replica_hours")
    cost = "ties on" if is_as_dear else f"costs {more_or_less(one.scores.replica_hours, first.scores.replica_hours)}"
    cost += f" replica-hours{_sizes(one, first)}"
    known = [key for key in _SERVICE if None not in (getattr(one.scores, key), getattr(first.scores, key))]
    if not known:
        return f"{one.name} {cost}. Its overload is not known: set workload.capacity."
    differences = [
        _SERVICE[key].format(*(show_score(key, getattr(each.scores, key)) for each in (one, first)))
        for key in known
        if not _is_tie(one, first, key)
    ]
    service = "waits" if one.scores.has_queue else "overload"
    if is_as_dear and not differences and not _sizes(one, first):
        return f"{one.name} and {first.name} are a tie, on {service} and on replica-hours."
    return f"{one.name} {', '.join(differences) or f'ties on {service}'}, and {cost}."


def _load_difference(one: Candidate, first: Candidate) -> str:
    for key in {**first.load_profile, **one.load_profile}:
        pairs = [*zip_longest(one.load_profile.get(key, ()), first.load_profile.get(key, ()), fillvalue=0.0)]
        if fmean(abs(ours - theirs) for ours, theirs in pairs) > _SAME_LOAD * fmean(abs(pair[1]) for pair in pairs):
            widest = max(pairs, key=lambda pair: abs(pair[0] - pair[1]))
            return f"{label(key)}, such as {' against '.join(format_amount(key, each) for each in widest)}"
    return ""


def _sizes(one: Candidate, first: Candidate) -> str:
    """Replica-hours alone would favour large pods."""
    if not (one.scenario and first.scenario):
        return ""
    if any((vpa := each.autoscalers.vpa) and vpa.mode != "Off" for each in (one.scenario, first.scenario)):
        return ", with pods that a VPA resizes, so see the slack"
    ours, theirs = (each.describe_pod(0, each.pod, "").requests for each in (one.scenario, first.scenario))
    totals = [
        f"{more_or_less(one.scores.replica_hours * ours[key], first.scores.replica_hours * theirs[key], 'less')} {key}"
        for key in ours
        if theirs.get(key) not in (None, ours[key])
    ]
    return f", with pods of another size: in all it requests {' and '.join(totals)}" * bool(totals)


def _settings(scenario: Scenario) -> dict[str, str]:
    found = {each.name: each.show(each.value) for each in settings_of(scenario.autoscalers)}
    found["autoscaler"] = " and ".join(spec.NOUN for spec in scenario.autoscalers.specs)
    keda = scenario.autoscalers.keda
    named = {".".join(map(str, path)) for path in keda.target_paths} if keda else set()
    for spec in scenario.autoscalers.specs:
        for key, value in _flat(spec.manifest(), ()):
            if key not in named and not any(part.startswith(_IN_SETTINGS) for part in key.split(".")):
                found[key] = value
    for container in scenario.pod.containers:
        prefix = f"{container.name} " * (container is not scenario.pod.default)
        for kind, amounts in (("requests", container.requests), ("limits", container.limits)):
            found |= {f"{prefix}{kind}.{key}": format_amount(key, amount) for key, amount in amounts.items()}
    ready = max(scenario.workload.ready_after, scenario.timings.pod_start)
    return found | {"replicas at the start": str(scenario.workload.replicas), "pods ready after": format_elapsed(ready)}


def _flat(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(node, Mapping | list):
        for key, value in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _flat(value, (*path, str(key)))
    else:
        yield ".".join(path), str(node)
