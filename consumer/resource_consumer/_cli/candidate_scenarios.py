"""The scenario of each of `compare`'s candidates: the same load, on that candidate's manifests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .._errors import ConfigError
from .._helm.chart import Chart, ValuesFile, find_charts
from .._manifests.sources import Rendered, Sources, is_like_values
from .._scenario.checks import refuse
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._scenario.shapes import ForReplicas, Line
from .._simulation.checks import check_predictable
from .._tuning.backlogs import check_no_backlog_is_replayed
from .._tuning.evaluation import saturating
from .._tuning.fair_start import describe_start, describe_todays_start, with_fair_start, with_resting_start
from .._views.record import is_record


def read_candidates(
    written: str | None, paths: Mapping[str, str], shared: Sequence[str], values: Sequence[str], workload: str | None
) -> tuple[dict[str, Scenario], dict[str, str]]:
    """Give the scenario of each candidate that is no record, and remarks on how it was read. Both are by name."""
    if [*paths.values()].count("-") > 1 or "-" in shared:
        raise ConfigError("standard input can be read only once, for one candidate: save it as a file")
    has_record = any(is_record(Path(path)) for path in paths.values())
    paths = {name: path for name, path in paths.items() if not is_record(Path(path))}
    every = [*shared, *paths.values()]
    charts = {path: chart for path, chart in zip(every, find_charts(every, values), strict=True) if chart}
    scenarios: dict[str, Scenario] = {}
    remarks: dict[str, str] = {}
    for name, path in paths.items():
        if written is None:
            raise ConfigError(f"{path} is not a record, so it needs a scenario: give that first")
        own = [*shared, path]
        if charts and _is_values_file(path):
            chart_path, chart = next(iter(charts.items()))
            own = [*shared] if chart_path in shared else [*shared, chart_path]
            manifests = _rendered(own, {**charts, chart_path: chart.with_values(ValuesFile.read(path))})
            remarks[name] = f", as values for {chart_path}"
        else:
            manifests = _rendered(own, charts)
        scenario = read_scenario(written, manifests, workload)
        first = next(iter(scenarios), None)
        if first and scenarios[first].has_given_pods and not scenario.has_given_pods:
            if "-" in (paths[first], path):
                raise ConfigError(f"{path} has no pods, and standard input cannot be read again: save it as a file")
            scenario = read_scenario(written, _rendered([*shared, paths[first], path], charts), workload)
            remarks[name] = f", on the pods of {first}"
        if first:
            scenario = _with_the_load_of(scenarios[first], scenario)
        if not has_record:  # a recorded run began as its scenario is written
            scenario, start = _started(scenario, scenarios[first] if first else None)
            remarks[name] = remarks.get(name, "") + start
        scenarios[name] = saturating(scenario)
        refuse(f"{path}: {problem}" for problem in check_predictable(scenarios[name]))
    if len(scenarios) > 1:
        refuse(problem for each in scenarios.values() for problem in check_no_backlog_is_replayed(each))
    return scenarios, remarks


def _started(scenario: Scenario, first: Scenario | None) -> tuple[Scenario, str]:
    """Give the scenario with the count that it begins with, and what to add to its remark."""
    if first is None:
        started = with_resting_start(scenario)
        return started, f", {describe_todays_start(started)}"
    started = replace(scenario, workload=with_fair_start(scenario.resolved(), first.resolved()).workload)
    if not started.autoscaler or started.workload.replicas == first.workload.replicas:
        return started, ""
    return started, f", {describe_start(started, first.workload.replicas)}"


def _rendered(paths: Sequence[str], charts: Mapping[str, Chart]) -> list[str | Rendered]:
    return [charts[path].render() if path in charts else path for path in paths]


def _is_values_file(path: str) -> bool:
    """Say whether the file is YAML with no Kubernetes object in it."""
    if not Path(path).is_file() or Chart.at(path):
        return False
    return all(map(is_like_values, Sources().documents([Path(path)])))


def _with_the_load_of(first: Scenario, other: Scenario) -> Scenario:
    """Give `other` the load of `first`.

    `{replicas: N}` would give each its own load. And the demand that the first's limit held down is unknown to all.
    """
    lines = [shape for step in first.steps for shape in step.shapes.values() if isinstance(shape, Line)]
    if any(isinstance(end, ForReplicas) for line in lines for end in (line.start, line.end)):
        return replace(other, steps=first.resolve(first.autoscaler))
    steps = [replace(step, throttled=first.find_throttling(step, first.autoscaler)) for step in other.steps]
    return replace(other, steps=steps)
