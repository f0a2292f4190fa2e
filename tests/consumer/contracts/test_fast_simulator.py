"""Skipping through a step gives the verdicts, counts and scores of going tick by tick."""

import random
import tracemalloc
from dataclasses import asdict, replace
from itertools import product

import pytest

from resource_consumer._core.scores import ScoreKeeper
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.shapes import Line, Samples, Wave
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.autoscaling.test_hpa_controller import named, resource

SEEDS = range(80)


def random_shape(rng, most, seconds):
    kind = rng.choice(["level", "ramp", "wave", "held", "held", "joined"])
    if kind in ("level", "ramp"):
        end = rng.uniform(0, most)
        return Line(end, end) if kind == "level" else Line(rng.uniform(0, most), end, seconds)
    if kind == "wave":
        return Wave(most / 10, most, rng.uniform(100, seconds), seconds)
    gap = rng.choice([2, 15, 60, 171.3])
    values = [most / 2]
    for _ in range(int(seconds / gap)):
        values.append(rng.choice([0, most] + [min(most, abs(rng.gauss(values[-1], most / 15)))] * 12))
    return Samples([n * gap for n in range(len(values))], values, kind == "joined")


def random_scenario(seed, autoscaler="hpa"):
    rng = random.Random(seed)
    pods = rng.choice([3, 6, 12])
    metrics = {
        "cpu": (resource(), 150 * pods),
        "memory": (resource("memory"), 130 * 2**20 * pods),
        "metric:q": (named("Pods", "AverageValue", 10), 12 * pods),
        "external:q": (named("External", "AverageValue", 10), 12 * pods),
    }
    chosen = rng.sample([*metrics], rng.choice([1, 1, 2])) if seed % 2 else ["cpu"]

    def rules():
        policy = {"type": rng.choice(["Pods", "Percent"]), "value": rng.choice([1, 40]), "periodSeconds": 50}
        return {"stabilizationWindowSeconds": rng.choice([0, 40, 130])} | rng.choice([{}, {"policies": [policy]}])

    hpa = {"maxReplicas": pods, "minReplicas": int(chosen != ["external:q"])}
    hpa |= {"metrics": [metrics[key][0] for key in chosen]}
    hpa |= rng.choice([{}, {"behavior": {"scaleUp": rules(), "scaleDown": rules()}}])
    workload = {"requests": {"cpu": "200m", "memory": "200Mi"}, "kind": rng.choice(["Deployment", "StatefulSet"])}
    workload |= rng.choice([{}, {"limits": {"cpu": "300m", "memory": "400Mi"}}])
    workload |= rng.choice([{}, {}, {"baseline": {"cpu": "20m"}, "startup": {"cpu": "150m", "for": 35}}])
    steps = [
        {"cpu": "1m", "for": rng.randint(300, 900)}
        | rng.choice([{}, {"allow": ["saturation"]}, {"allow": ["saturation"]}])
        | rng.choice([{}, {}, {"expect": {"never_above": pods - rng.randint(0, 1)}}, {"rollout": True}])
        for _ in range(rng.randint(1, 2))
    ]
    written = {"period": rng.choice([3, 5, 20]), "workload": workload, "hpa": hpa, "steps": steps}
    if autoscaler == "keda":
        trigger = {"type": "redis", "name": "q", "metadata": {"listLength": 10, "activationListLength": 5 * pods}}
        keda = {"triggers": [trigger], "maxReplicaCount": pods, "cooldownPeriod": rng.choice([0, 70])}
        chosen, steps[0]["external"], written["hpa"], written["keda"] = ["external:q"], {"q": 1}, None, keda
    elif autoscaler == "vpa":
        written["vpa"] = {"updatePolicy": {"updateMode": rng.choice(["Recreate", "InPlaceOrRecreate"])}}
        chosen, workload["replicas"] = sorted({*chosen, "cpu", "memory"}), 3
        written["hpa"] = rng.choice([hpa, None])
    read = read_scenario({key: value for key, value in written.items() if value})
    shaped = [
        replace(step, shapes={key: random_shape(rng, metrics[key][1], step.duration) for key in chosen})
        for step in read.steps
    ]
    return replace(read, steps=shaped)


def outcome(scenario, seed, detailed):
    events, keeper = [], ScoreKeeper()
    ended = Simulator(scenario, Settings(scenario.period), seed, events.append, detailed=detailed).run(scenario.steps)
    for event in events:
        keeper(event)
    counts = [(round(each.t, 6), each.desired, each.ready) for each in events if each.kind == "scale_changed"]
    verdicts = [(each.result, each.cause, round(each.end, 6)) for each in ended.verdicts]
    return verdicts, counts, asdict(keeper.scores()), sum(each.kind == "tick_sent" for each in events)


@pytest.mark.parametrize(("autoscaler", "seed"), [*product(["hpa"], SEEDS), *product(["keda", "vpa"], SEEDS[:15])])
def test_they_agree(autoscaler, seed):
    scenario = random_scenario(seed, autoscaler)
    fast, detailed = outcome(scenario, seed, False), outcome(scenario, seed, True)
    assert fast[:2] == detailed[:2]
    assert fast[2] == pytest.approx(detailed[2], abs=2e-3)


def test_most_ticks_of_those_are_skipped():
    scenarios = [random_scenario(seed) for seed in SEEDS[:20]]
    judged = sum(outcome(each, 0, False)[3] for each in scenarios)
    assert judged < sum(each.least_seconds / each.period for each in scenarios) / 3


def test_a_long_run_does_not_depend_on_its_seeds_alignment_with_a_traces_samples():
    read = read_scenario({"workload": {"requests": {"cpu": 1}}, "hpa": {"maxReplicas": 9}, "steps": [{"for": "48h"}]})
    bursts = Samples([600 * n for n in range(288)], [700, 2500] * 144)
    steps = [replace(read.steps[0], shapes={"cpu": bursts})]
    scenario = replace(read, period=5, steps=steps)
    overloads = [outcome(scenario, seed, False)[2]["overloaded_seconds"] for seed in range(5)]
    assert max(overloads) < 1.1 * min(overloads)


def test_memory_does_not_grow_with_the_span():
    def peak(hours):
        read = read_scenario({"workload": {"requests": {"cpu": 1}}, "hpa": {"maxReplicas": 9}, "steps": [{"for": 1}]})
        step = replace(read.steps[0], shapes={"cpu": Wave(900, 5000, 7200, hours * 3600)}, duration=hours * 3600)
        tracemalloc.start()
        try:
            Simulator(replace(read, steps=[step]), Settings(15), 0, ScoreKeeper()).run([step])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) * 1.5 > peak(60)
