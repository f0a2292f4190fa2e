"""Seeded random HPAs with metric sequences, and what the model makes of them. A real controller gets the same."""

import random
from dataclasses import dataclass

from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.controller import Controller
from resource_consumer._autoscaling.hpa.pods import PodState, Sample
from resource_consumer._autoscaling.hpa.spec import HpaSpec

SYNCS = 16
SYNC_PERIOD = 2
DOWNSCALE_STABILIZATION = 20
MI = 2**20
REQUESTS = {"cpu": 200, "memory": 100 * MI}
# Syncs are two seconds apart, so an odd length never ends at the very moment of one.
LENGTHS = [1, 3, 5, 7, 9, 13]
LONG_AGO = -3600


@dataclass
class Case:
    seed: int
    spec: dict
    start: int
    pods: list  # "ready", "pending", "never ready", "no longer ready" or "failed"
    inputs: list  # for each sync, by `Metric.load`: a value or None; for per-pod metrics, a list of those


def random_case(seed):
    rng = random.Random(seed)
    kinds = rng.sample(
        [rng.choice(["Resource", "ContainerResource"]), "Pods", "Object", "External"], rng.choice([1, 1, 2, 3])
    )
    metrics = [_metric(rng, kind, f"m{seed}_{index}") for index, kind in enumerate(kinds)]
    least = rng.choice([0, 0, 1, 2] if {"Object", "External"} & set(kinds) else [1, 1, 2, 3])
    spec = {"minReplicas": least, "maxReplicas": least + rng.randint(3, 30), "metrics": [each for each, _ in metrics]}
    if rng.random() < 0.75:
        spec["behavior"] = {
            side: random_rules(rng) for side in rng.sample(["scaleUp", "scaleDown"], rng.choice([1, 2, 2]))
        }
    pods = [
        "ready",
        *rng.choices(
            ["ready", "pending", "never ready", "no longer ready", "failed"], [8, 1, 1, 1, 1], k=rng.randrange(5)
        ),
    ]
    inputs = []
    while len(inputs) < SYNCS:
        values = {
            parsed.load: _value(rng, parsed, scale, len(pods))
            for parsed, (_, scale) in zip(HpaSpec.model_validate(spec).metrics, metrics, strict=True)
        }
        inputs += [values] * rng.randint(1, 3)
    return Case(seed, spec, rng.randint(max(least, 1), spec["maxReplicas"]), pods, inputs[:SYNCS])


def _metric(rng, kind, name):
    """With the value at which it is on target."""
    if kind.endswith("Resource"):
        resource, percent = rng.choice(["cpu", "memory"]), rng.randint(10, 120)
        on_target = REQUESTS[resource] * percent // 100
        target = rng.choice(
            [
                {"type": "Utilization", "averageUtilization": percent},
                {"type": "AverageValue", "averageValue": f"{on_target}m" if resource == "cpu" else str(on_target)},
            ]
        )
        source = {"name": resource, "target": target} | ({"container": "app"} if kind != "Resource" else {})
    else:
        on_target = rng.choice([1, 7, 10, 50, 333])
        average = {"type": "AverageValue", "averageValue": str(on_target)}
        target = average if kind == "Pods" else rng.choice([average, {"type": "Value", "value": str(on_target)}])
        source = {"metric": {"name": name}, "target": target}
        source |= (
            {"describedObject": {"apiVersion": "v1", "kind": "Service", "name": "front"}} if kind == "Object" else {}
        )
    return {"type": kind, kind[0].lower() + kind[1:]: source}, on_target


def random_rules(rng):
    policies = [
        {
            "type": kind,
            "value": rng.randint(1, 4) if kind == "Pods" else rng.choice([10, 25, 50, 100, 150]),
            "periodSeconds": rng.choice(LENGTHS),
        }
        for kind in rng.choices(["Pods", "Percent"], k=rng.randint(1, 2))
    ]
    options = {
        "stabilizationWindowSeconds": rng.choice([0, 0, 0, *LENGTHS]),
        "policies": policies,
        "selectPolicy": rng.choice(["Max", "Max", "Min", "Min", "Min", "Disabled"]),
        "tolerance": rng.choice(["0", "0.02", "0.25", "0.5"]),
    }
    return {
        key: value
        for (key, value), odds in zip(options.items(), [0.9, 0.8, 0.3, 0.3], strict=True)
        if rng.random() < odds
    }


def _value(rng, metric, on_target, pods):
    # Edges of the tolerance and of whole counts are where arithmetic goes wrong.
    ratio = rng.choice(
        [0, 0.9, 1, 1.1, 2, 3, *(rng.uniform(0, 1) for _ in range(3)), *(rng.uniform(0.8, 8) for _ in range(5))]
    )
    digits = None if metric.load in REQUESTS else 3
    if rng.random() < 0.08:
        return None
    if metric.object or metric.external:
        return round(
            on_target * ratio * (rng.randint(1, 4) if metric.source.target.type == "AverageValue" else 1), digits
        )
    spread = rng.choice([0, 0, 0.3])
    return [
        None if rng.random() < 0.12 else round(on_target * ratio * rng.uniform(1 - spread, 1 + spread), digits)
        for _ in range(pods)
    ]


def predict(case, times):
    """[sync, count] for each change, when the syncs are at `times`."""
    requests = {(owner, resource): amount for resource, amount in REQUESTS.items() for owner in (None, "app")}
    controller = Controller(
        Hpa(HpaSpec.model_validate(case.spec), requests), downscale_stabilization=DOWNSCALE_STABILIZATION
    )
    count, changes = case.start, []
    for sync, (now, values) in enumerate(zip(times, case.inputs, strict=True)):
        pods = [_pod(state, index, values) for index, state in enumerate(case.pods)]
        single = {load: value for load, value in values.items() if not isinstance(value, list)}
        if (decided := controller.reconcile(now, count, pods, single).replicas) != count:
            count = decided
            changes.append([sync, count])
    return changes


def samples_of(usage, container=None):
    """Fresh ones, keyed by `Metric.load`. All of the usage is `container`'s."""
    return {(owner, load): Sample(value) for load, value in usage.items() for owner in (None, container)}


def _pod(state, index, values):
    usage = {load: each[index] for load, each in values.items() if isinstance(each, list) and each[index] is not None}
    return PodState(
        samples_of(usage, "app"),
        phase={"pending": "Pending", "failed": "Failed"}.get(state, "Running"),
        ready=state == "ready",
        started_at=LONG_AGO,
        readiness_changed_at=LONG_AGO / 2 if state == "no longer ready" else LONG_AGO,
    )
