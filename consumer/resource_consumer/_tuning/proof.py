"""A short, small scenario with which a real cluster can bear a proposal out."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from .._core.load import CPU, EXTERNAL, MEMORY, label
from .._core.settings import DEFAULT_PERIOD, Settings
from .._core.units import MIB, format_amount, format_duration, parse_cpu
from .._errors import ConfigError
from .._manifests.rewriting import as_yaml, on_one_line
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._scenario.steps import Step, step_at
from .._simulation.simulator import Simulator
from .applying import source_with

_MINUTES = 15
_MINUTES_BEFORE = 5  # the hardest moment
_LEAST_MILLICORES = 15  # of a pod's target: the server's own usage is up to 3m, and the HPA rounds up to 1m
_SEEDS = 15
_LOADS = (0.95, 1.0, 1.05)  # a load that is 5% off counts as delivered
_SLACK_SECONDS = 15.0
_SERVER_START = 1000  # millicore-seconds, which take a while under a small limit


class _Run:
    def __init__(self, scenario: Scenario, seed: int = 0, load: float = 1.0) -> None:
        steps = [step.scaled(load) for step in scenario.resolve(scenario.autoscaler)]
        self.simulator = Simulator(scenario, Settings(scenario.period or DEFAULT_PERIOD), seed)
        self.ended = self.simulator.run(steps).verdicts
        self.counts = self.simulator.counts

    def between(self, start: float, end: float) -> list[int]:
        earlier = [count for time, count in self.counts if time <= start][-1:]
        return earlier + [count for time, count in self.counts if start < time <= end]


def check_provable(scenario: Scenario) -> None:
    if scenario.workload.queue or scenario.timings.node_start:
        raise ConfigError("a small copy cannot stand for a queue or for nodes: drop --proof, and `run` the scenario")
    if scenario.autoscalers.keda and scenario.autoscalers.keda.has_cron:
        raise ConfigError("a cluster's cron trigger goes by the real clock, so no run could repeat this: drop --proof")


def _hardest_quarter(run: _Run, seconds: float) -> float:
    """Return the start of the quarter of an hour that has the longest overload, or else the highest count."""
    overload = run.simulator.longest_overload()
    hardest = overload.start if overload else max(run.counts, key=lambda each: each[1])[0]
    return max(0.0, min((hardest // 60 - _MINUTES_BEFORE) * 60, seconds - _MINUTES * 60))


def write_proof(today: Scenario, proposed: Scenario, allowance: int) -> str:
    """Return the proof's YAML. Under either settings, neither its load nor its requests pass `allowance` millicores."""
    runs = [_Run(today), _Run(proposed)]
    start = _hardest_quarter(runs[0], today.least_seconds)
    minutes = [start + 60 * n for n in range(min(_MINUTES, math.ceil((today.least_seconds - start) / 60)))]
    loads = [_mean_levels(proposed.steps, minute) for minute in minutes]
    most = max(count for run in runs for count in run.between(start, minutes[-1] + 60))
    request = proposed.describe_pod(0, proposed.pod, "").requests.get(CPU, 0)
    each_pod = most if step_at(proposed.steps, start)[0].per_replica else 1
    factor = min(1.0, allowance / max(most * request, *(load.get(CPU, 0) * each_pod for load in loads), 1))
    if request and factor < 1:
        factor = math.floor(request * factor / 5) * 5 / request  # a round request keeps every share of it whole
    _refuse_tiny_pods(proposed, factor, allowance, most)
    source = source_with(proposed, proposed.autoscalers.specs[0].manifest())
    source = _scaled({key: value for key, value in source.items() if key not in ("budget", "name")}, factor)
    if room := proposed.workload.room:
        if most > room.pods:
            raise ConfigError(f"{room}, which holds the count back, and no run on a stand-in could repeat that")
        source["manifests"] = [each for each in source["manifests"] if each["kind"] != "ResourceQuota"]
    source["workload"] = source.get("workload", {}) | {"replicas": runs[1].between(start, start)[0]}
    if limit := proposed.pod.limits_of(proposed.pod.default).get(CPU):
        startup = source["workload"].get("startup", {})
        needed = math.ceil(_SERVER_START / (limit * factor))
        if needed > proposed.time_to_ready:
            source["workload"]["startup"] = startup | {"ready_after": f"{needed}s"}
    steps = [
        _step(step_at(proposed.steps, minute)[0], minute, load, factor)
        for minute, load in zip(minutes, loads, strict=True)
    ]
    budget = _expect(source, steps)
    what = f"{len(steps)} minutes of the load from {format_duration(start)} on"
    header = f"# {what}, with all CPU figures times {factor:.3g}.\n"
    header += f"# The bounds are the model's, over {_SEEDS} seeds and loads within 5%.\n"
    header += "# They assume the controller's default flags, such as a window of 5m for scaling down.\n"
    return header + as_yaml({**source, "budget": budget, "steps": [*map(on_one_line, steps)]})


def _refuse_tiny_pods(scenario: Scenario, factor: float, allowance: int, pods: int) -> None:
    hpa = scenario.autoscaler
    assert hpa
    least = min((hpa.target_per_pod(each) for each in hpa.spec.metrics if each.load == CPU), default=math.inf)
    if factor < 1 and (not factor or least * factor < _LEAST_MILLICORES):
        request = scenario.describe_pod(0, scenario.pod, "").requests.get(CPU, 0)
        enough = max(
            allowance * _LEAST_MILLICORES / (least * factor) if factor else 0,
            pods * (5 + _LEAST_MILLICORES * request / least),
        )
        raise ConfigError(
            f"within {allowance}m, each of {pods} pods would be too small to hold its load exactly: "
            f"raise --proof-cpu to {math.ceil(enough * 1.1 / 100) * 100}m"
        )


def _mean_levels(steps: Sequence[Step], minute: float) -> dict[str, float]:
    levels = [step.levels_at(time) for step, time in (step_at(steps, minute + second) for second in range(60))]
    resources = dict.fromkeys(key for each in levels for key in each)
    return {key: fmean(each.get(key, 0) for each in levels) for key in resources}


def _step(like: Step, minute: float, levels: Mapping[str, float], factor: float) -> dict[str, Any]:
    step: dict[str, Any] = {"name": f"at {format_duration(minute)}", "for": "1m", "allow": ["saturation"]}
    for key, level in levels.items():
        if key == CPU:
            step[key] = f"{round(level * factor)}m"
        elif key == MEMORY:
            step[key] = f"{round(level / MIB)}Mi"
        else:
            section = "external" if key.startswith(EXTERNAL) else "metrics"
            step.setdefault(section, {})[label(key)] = round(level, 3)
    if like.per_replica:
        step["per_replica"] = True
    if like.container:
        step["container"] = like.container
    return step


def _scaled(node: Any, factor: float) -> Any:
    """Scale every amount of CPU in a scenario: requests, limits, start-up, baseline, capacity and absolute targets."""
    if isinstance(node, list):
        return [_scaled(each, factor) for each in node]
    if not isinstance(node, dict):
        return node

    def amount(value: object) -> object:
        if str(value).strip().endswith("%"):  # of the request, which is scaled
            return value
        return format_amount(CPU, math.ceil(parse_cpu(value) * factor - 1e-6))

    made: dict[str, Any] = {
        key: amount(each) if key == CPU and not isinstance(each, dict) else _scaled(each, factor)
        for key, each in node.items()
    }
    if made.get("name") == CPU and "averageValue" in made.get("target", {}):
        made["target"]["averageValue"] = amount(made["target"]["averageValue"])
    if made.get("type") == CPU and made.get("metricType") == "AverageValue":
        made["metadata"]["value"] = amount(made["metadata"]["value"])
    return made


def _expect(source: Mapping[str, Any], steps: list[dict[str, Any]]) -> dict[str, Any]:
    """Put the predicted counts into the steps, and return the budget."""
    # A step that expects anything waits until the HPA has read its load, so these runs must expect something too.
    # The first expects nothing, since a new HPA has no samples for most of it.
    watched = [step | {"expect": {"never_above": 10**6}} for step in steps[1:]]
    scenario = read_scenario({**source, "steps": [steps[0], *watched]})
    runs = [_Run(scenario, seed, load) for seed in range(_SEEDS) for load in _LOADS]
    for index, step in enumerate(steps[1:], 1):
        spans = [(run, ended.start, ended.end) for run in runs for ended in run.ended[index : index + 1]]
        counts = [n for run, start, end in spans for n in run.between(start - _SLACK_SECONDS, end + _SLACK_SECONDS)]
        if not counts:
            raise ConfigError(
                f"the small copy does not run to its end ({runs[0].ended[-1].message}): raise --proof-cpu"
            )
        step["expect"] = {"never_below": min(counts), "never_above": max(counts)}
    scores = [run.simulator.scores() for run in runs]
    overloaded = max(each.overloaded_seconds or 0 for each in scores) + _SLACK_SECONDS
    # None on replica-hours: the counts are bounded already.
    return {"overloaded": format_duration(math.ceil(overloaded))}
