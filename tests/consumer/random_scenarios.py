"""Seeded scenarios that mix all that the model covers."""

import math
import random
from dataclasses import asdict, replace

from resource_consumer._core.settings import Settings
from resource_consumer._errors import ConfigError
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.shapes import Line, Samples, Wave
from resource_consumer._simulation.simulator import Simulator

MI = 2**20
KINDS = "hpa", "hpa", "hpa", "keda", "keda", "vpa"


def random_scenario(seed):
    rng = random.Random(seed)
    kind, pods = KINDS[seed % len(KINDS)], rng.choice([3, 6, 12, 40])
    written = {"period": rng.choice([3, 5, 20]), "workload": _workload(rng), "started_at": "2026-03-02T07:55:00Z"}
    written["model"] = rng.choice([{}, {}, {"metrics_resolution": 60}, {"pod_start": 21, "sync_period": 10}])
    loads = (_add_keda if kind == "keda" else _add_hpa)(rng, written, pods)
    if kind == "vpa":
        written["vpa"] = {"updatePolicy": {"updateMode": rng.choice(["Recreate", "InPlaceOrRecreate", "Initial"])}}
        written["workload"] |= {"replicas": 3}
        loads = sorted({*loads, "cpu", "memory"})
        if rng.random() < 0.5:
            del written["hpa"]
    written["steps"] = [_step(rng, written, pods) for _ in range(rng.randint(1, 3))]
    if "cpu" in loads:
        written |= rng.choice([{}, {}, {"budget": {"overloaded": rng.randint(0, 300)}}])
    read = read_scenario(written)
    most = {"cpu": 150 * pods, "memory": 130 * MI * pods}
    steps = []
    for step in read.steps:
        share = pods if step.per_replica else 1
        shapes = {key: _shape(rng, most.get(key, 12 * pods) / share, step.duration) for key in loads}
        down = frozenset(key for key in loads if key.startswith("external") and rng.random() < 0.15)
        steps.append(replace(step, shapes=shapes, failing=down, unreachable=rng.choice([down, frozenset()])))
    return replace(read, steps=steps)


def random_queue_scenario(seed):
    rng = random.Random(seed)
    seconds, pods = rng.choice([0.01, 0.5, 20, 200]), rng.choice([3, 12])
    queue = {"rate": f"1/{seconds}s"} | rng.choice([{}, {"timeout": 40}, {"pause": 7}, {"grace": 0}])
    written = {"period": rng.choice([3, 5]), "workload": _workload(rng) | {"queue": queue}}
    written["model"] = rng.choice([{}, {"node_start": 100, "spare_pods": rng.randint(0, 2), "pods_per_node": 3}])
    if seed % 3:
        trigger = {"type": rng.choice(["redis", "aws-sqs-queue"])}
        trigger["metadata"] = dict.fromkeys(["listLength", "queueLength"], math.ceil(20 / seconds))
        written["keda"] = {"triggers": [trigger], "maxReplicaCount": pods, "cooldownPeriod": 70}
    else:
        written["hpa"] = {"maxReplicas": pods, **_behavior(rng)}
    if "hpa" in written or rng.random() < 0.3:
        queue["cpu"] = f"{seconds / 4}s"

    def step():
        most, length = pods / seconds, rng.randint(200, 1200)
        wave = {"wave": {"low": most / 10, "high": most, "every": 300}}
        made = {"arrivals": rng.choice([0, rng.uniform(0.05, 1.1) * most, wave]), "for": length}
        made |= rng.choice([{}, {"enqueue": math.ceil(most * rng.uniform(1, 300))}])
        made |= rng.choice([{}, {}, {}, {"rollout": True}, {"kill": 1}])
        backlog = {"backlog": rng.choice([0, math.ceil(40 * most)]), "within": rng.choice([100, 900])}
        return made | rng.choice([{}, {"expect": backlog}, {"expect": backlog | {"settled": False}}])

    return read_scenario(written | {"steps": [step() for _ in range(rng.randint(1, 3))]})


def outcome(scenario, seed, listener=None, *, detailed=False):
    """The verdicts, the changes of the count, and the scores."""
    simulator = Simulator(scenario, Settings(scenario.period), seed, listener, detailed=detailed)
    try:
        runner = simulator.run(scenario.resolve(scenario.autoscaler))
    except ConfigError as error:
        return [str(error)], [], {}
    verdicts = [(each.result, each.cause, round(each.end, 6)) for each in runner.verdicts]
    if simulator.budget:
        verdicts.append((simulator.budget.verdict().result, "budget", 0))
    return verdicts, [(round(time, 6), count) for time, count in simulator.counts], asdict(simulator.scores())


def _workload(rng):
    workload = {"requests": {"cpu": "200m", "memory": "200Mi"}, "replicas": rng.choice([1, 2, 3])}
    workload |= rng.choice([{}, {}, {"kind": "StatefulSet"}])
    workload |= rng.choice([{}, {"limits": {"cpu": "300m", "memory": "400Mi"}}])
    workload |= rng.choice([{}, {}, {"sidecar": {"requests": {"cpu": "50m", "memory": "50Mi"}}}])
    startup = {"cpu": "150m", "for": 35, "ready_after": rng.choice([0, 12.3, 47])}
    return workload | rng.choice([{}, {}, {"baseline": {"cpu": "20m"}, "startup": startup}])


def _behavior(rng):
    def rules():
        policy = {"type": rng.choice(["Pods", "Percent"]), "value": rng.choice([1, 40]), "periodSeconds": 50}
        return {"stabilizationWindowSeconds": rng.choice([0, 40, 130])} | rng.choice([{}, {"policies": [policy]}])

    return rng.choice([{}, {"behavior": {"scaleUp": rules(), "scaleDown": rules()}}])


def _add_hpa(rng, written, pods):
    share, each = {"type": "Utilization", "averageUtilization": 50}, {"type": "AverageValue", "averageValue": 10}
    gauge = {"metric": {"name": "q"}, "target": each}
    whole = rng.choice([gauge, gauge | {"target": {"type": "Value", "value": 6 * pods}}])
    container = {"name": "cpu", "container": "consumer", "target": share}
    metrics = [
        *[("cpu", {"type": "Resource", "resource": {"name": "cpu", "target": share}})] * 3,
        ("cpu", {"type": "ContainerResource", "containerResource": container}),
        ("memory", {"type": "Resource", "resource": {"name": "memory", "target": share}}),
        ("metric:q", {"type": "Pods", "pods": gauge}),
        ("metric:q", {"type": "Object", "object": whole | {"describedObject": {"kind": "Service", "name": "web"}}}),
        ("external:q", {"type": "External", "external": whole}),
    ]
    chosen = dict(rng.sample(metrics, rng.choice([1, 1, 2])))
    least = int([*chosen] != ["external:q"])
    written["hpa"] = {"minReplicas": least, "maxReplicas": pods, "metrics": [*chosen.values()], **_behavior(rng)}
    return [*chosen]


def _add_keda(rng, written, pods):
    queue = {"type": "redis", "name": "q", "metadata": {"listLength": 10, "activationListLength": 4 * pods}}
    cron = {"timezone": "UTC", "start": "0 8 * * *", "end": "9 8 * * *", "desiredReplicas": 2}
    keda = {"triggers": [queue], "maxReplicaCount": pods, "cooldownPeriod": rng.choice([0, 70])}
    keda |= rng.choice([{}, {"fallback": {"failureThreshold": 2, "replicas": 3}}, {"minReplicaCount": 1}])
    keda["advanced"] = {"horizontalPodAutoscalerConfig": _behavior(rng)}
    written["keda"] = keda
    match rng.choice(["alone", "cpu", "cron", "formula"]):
        case "cpu":
            keda["triggers"].append({"type": "cpu", "metricType": "Utilization", "metadata": {"value": 50}})
            return ["external:q", "cpu"]
        case "cron":
            keda["triggers"].append({"type": "cron", "metadata": cron})
        case "formula":
            keda["triggers"].append(queue | {"name": "r"})
            keda["advanced"]["scalingModifiers"] = {"formula": "q > 20 ? max(q, r) : (q + r) / 2", "target": "10"}
            return ["external:q", "external:r"]
    return ["external:q"]


def _step(rng, written, pods):
    step = {"cpu": "1m", "for": rng.randint(200, 1200), "per_replica": rng.random() < 0.1}
    step |= rng.choice([{}, {"allow": ["saturation"]}, {"allow": ["saturation"]}, {"allow": ["saturation", "oom"]}])
    step |= rng.choice([{}, {}, {}, {}, {"rollout": True}, {"kill": rng.randint(1, 2)}])
    if "sidecar" in written["workload"]:
        step["container"] = rng.choice(["consumer", "consumer", "sidecar"])
    bounds = [{"never_above": pods - rng.randint(0, 1)}, {"never_below": 1}, {"replicas": [1, pods - 1], "hold": 150}]
    if written.keys() & {"hpa", "keda"} and rng.random() < 0.4:
        step["expect"] = rng.choice(bounds)
    return step


def _shape(rng, most, seconds):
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
