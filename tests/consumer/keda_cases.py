"""Seeded random ScaledObjects with sequences of values, and what the model makes of them. Real KEDA gets the same."""

import math
import random
from dataclasses import dataclass

from resource_consumer._autoscaling.hpa.controller import Controller
from resource_consumer._autoscaling.hpa.pods import PodState
from resource_consumer._autoscaling.keda.operator import Operator
from resource_consumer._autoscaling.keda.scaled_object import KedaHpa, ScaledObject
from resource_consumer._autoscaling.keda.spec import ANNOTATION, ScaledObjectSpec
from resource_consumer._core.load import Load

from .hpa_cases import DOWNSCALE_STABILIZATION, SYNC_PERIOD, random_rules

INPUTS, INPUT_SECONDS = 18, 3
SECONDS = INPUTS * INPUT_SECONDS
POLL, SYNC = "p", "s"
_FALLBACKS = ["static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower"]
_ZONES = ["UTC", "Asia/Tokyo", "America/Los_Angeles", "Europe/Berlin", "Asia/Kolkata"]


@dataclass
class Case:
    seed: int
    keda: ScaledObject
    start: int
    pods: list
    inputs: list  # by `Trigger.load`; None fails


def random_case(seed):
    rng = random.Random(seed)
    polling, least = rng.choice([3, 3, 4, 5]), rng.choice([0, 0, 0, 1, 2, 3])
    # KEDA keeps times in whole seconds, so no wait ends within a second of a poll.
    waits = [polls * polling + 2 for polls in range(3)]
    spec = {"pollingInterval": polling, "cooldownPeriod": rng.choice(waits), "minReplicaCount": least}
    spec |= {"maxReplicaCount": least + rng.randint(3, 20)}
    spec["triggers"] = [_trigger(rng, f"t{index}") for index in range(rng.choice([1, 1, 2]))]
    rules = {side: random_rules(rng) for side in rng.sample(["scaleUp", "scaleDown"], rng.choice([1, 2]))}
    for each in rules.values():
        each.pop("tolerance", None)
    annotation = rng.choice(["paused", "paused-replicas", "paused-scale-in", "paused-scale-out", "force-activation"])
    fallback = {"failureThreshold": rng.randint(1, 4), "replicas": rng.randint(1, 7)}
    options = {
        "initialCooldownPeriod": (0.25, rng.choice(waits)),
        "idleReplicaCount": (0.5 * bool(least), rng.choice([0, 0, max(least - 1, 0)])),
        "advanced": (0.6, {"horizontalPodAutoscalerConfig": {"behavior": rules}}),
        "fallback": (0.5, fallback | {"behavior": rng.choice(_FALLBACKS)}),
        "annotations": (0.17, {ANNOTATION + annotation: "2" if annotation == "paused-replicas" else "true"}),
    }
    spec |= {key: value for key, (odds, value) in options.items() if rng.random() < odds}
    if rng.random() < 0.2:
        hours = {"start": "0 8 * * *", "end": "0 18 * * *"}
        window = rng.choice([hours, {"start": "*/2 * * * *", "end": "1-59/2 * * * *"}])
        metadata = window | {"timezone": rng.choice(_ZONES), "desiredReplicas": str(rng.randint(1, 6))}
        spec["triggers"].append({"type": "cron", "metadata": metadata})
    keda, inputs = ScaledObject.of(ScaledObjectSpec.model_validate(spec), {}), []
    while len(inputs) < INPUTS:
        is_quiet = rng.random() < 0.3
        inputs += [{each.load: 0 if is_quiet else _value(rng, each) for each in keda.driven}] * rng.randint(1, 4)
    start = rng.choice([0, 1, rng.randint(1, spec["maxReplicaCount"])])
    return Case(seed, keda, start, ["ready"] * rng.randint(1, 3), inputs[:INPUTS])


def _trigger(rng, name):
    target = rng.choice([1, 5, 10, 2.5, 100])
    metadata = {"targetValue": str(target), "activationTargetValue": str(target * rng.choice([0, 0, 0.5, 2]))}
    options = {"metricType": rng.choice(["AverageValue"] * 3 + ["Value"]), "useCachedMetrics": rng.random() < 0.15}
    return {"type": "metrics-api", "name": name, "metadata": metadata, **options}


def _value(rng, trigger):
    loads = [round(trigger.target * rng.uniform(0, 9), 2) for _ in range(4)]
    return rng.choice([None, None, 0, trigger.activation, trigger.target * rng.randint(1, 5), *loads])


def predict(case, started_at, reads):
    """Each change's time and count. `reads` has the time, the kind and the input of each real poll and sync."""
    operator, count, changes = Operator(case.keda, started_at), case.start, []
    controller = Controller(KedaHpa(case.keda.hpa, keda=case.keda), downscale_stabilization=DOWNSCALE_STABILIZATION)
    pods = [PodState()] * len(case.pods)
    for now, kind, index in [(0, POLL, 0)] if operator.is_paused else _with_silent_syncs(reads):
        values = case.inputs[index or 0]
        given = now, count, len(pods), _sources(values)
        if kind == POLL:
            decided = operator.poll(*given).replicas
        elif not controller.reads_metrics_at(count):
            decided = controller.reconcile(now, count, pods, {}).replicas
        else:
            decided = count if index is None else controller.reconcile(now, count, pods, operator.read(*given)).replicas
        if decided != count:
            changes.append((now, count := decided))
    return changes


def _sources(values):
    failing = frozenset(load for load, value in values.items() if value is None)
    return Load({load: value for load, value in values.items() if load not in failing}, failing=failing)


def _with_silent_syncs(reads):
    """Outside its range the HPA reads nothing, so those syncs are put between the ones that were seen."""
    seen = [now for now, kind, _ in reads if kind == SYNC]
    silent = [now for n in range(1, SECONDS) if (now := seen[0] - n * SYNC_PERIOD) > 1] if seen else []
    for start, end in zip(seen or [0.3], [*seen[1:], math.inf], strict=True):
        gap = min(end, SECONDS + SYNC_PERIOD) - start
        period = gap / max(round(gap / SYNC_PERIOD), 1) if end < math.inf else SYNC_PERIOD
        silent += [start + n * period for n in range(1, round(gap / period))]
    return sorted([*map(tuple, reads), *((now, SYNC, None) for now in silent)], key=lambda each: each[0])


def difference(recording):
    """Empty if the model makes the same changes, each within one poll or sync."""
    case, real = random_case(recording["seed"]), recording["changes"]
    predicted, slack = predict(case, recording["started_at"], recording["reads"]), case.keda.spec.polling_interval
    pairs = [*zip(predicted, real, strict=False)]
    agree = all(ours[1] == theirs[1] and abs(ours[0] - theirs[0]) <= slack for ours, theirs in pairs)
    # The recording ends at one moment, which may part a read from the change that follows it.
    if agree and all(now > SECONDS - SYNC_PERIOD for now, _ in [*predicted[len(pairs) :], *real[len(pairs) :]]):
        return ""
    return f"seed {case.seed}: real {real}, model {[(round(now, 1), count) for now, count in predicted]}"
