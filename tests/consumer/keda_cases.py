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
_RACE = 0.02  # a sync whose first read comes this soon after a poll's may have the count from before it, or after
_FALLBACKS = ["static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower"]
UNREACHABLE = "unreachable"
# Over the first trigger and the last, which may be the same.
_FORMULAS = [
    "{0}",
    "({0} + {1}) / 2",
    "{0} - {1} / 3",
    "max({0}, {1} * 2)",
    "{0} / max({1}, 1) + 1.5",
    "{0} >= 20 ? 9 : {0} > 10 ? 5 : {1} > 3 && {0} != 0 ? 2 : 0",
    "count([{0}, {1}, 4], {{# > 3}}) * 3 - 3",
    "ceil({0} ** 0.5) + int({1}) % 4",
]
_FORMULAS_WITH_NIL = ["({0} ?? 7) + ({1} ?? 0)", "{0} ?? {1}", "{0} == nil ? 12 : {0} / 2", "{0} + {1}"]
_ZONES = ["UTC", "Asia/Tokyo", "America/Los_Angeles", "Europe/Berlin", "Asia/Kolkata"]


@dataclass
class Case:
    seed: int
    keda: ScaledObject
    start: int
    pods: list
    inputs: list  # by `Trigger.load`; None fails, and so does UNREACHABLE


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
    if rng.random() < 0.25:
        metadata = {"listLength": str(rng.choice([1, 5, 10])), "activationListLength": str(rng.choice([0, 0, 4]))}
        spec["triggers"][0] |= {"type": "redis", "metadata": metadata}
    if seed % 2:
        _add_formula(rng, spec)
    keda, inputs = ScaledObject.of(ScaledObjectSpec.model_validate(spec), {}), []
    while len(inputs) < INPUTS:
        is_quiet = rng.random() < 0.3
        inputs += [{each.load: 0 if is_quiet else _value(rng, each) for each in keda.driven}] * rng.randint(1, 4)
    # KEDA takes up no ScaledObject whose source is unreachable.
    inputs[0] = {load: None if value == UNREACHABLE else value for load, value in inputs[0].items()}
    start = rng.choice([0, 1, rng.randint(1, spec["maxReplicaCount"])])
    return Case(seed, keda, start, ["ready"] * rng.randint(1, 3), inputs[:INPUTS])


def _trigger(rng, name):
    target = rng.choice([1, 5, 10, 2.5, 100])
    metadata = {"targetValue": str(target), "activationTargetValue": str(target * rng.choice([0, 0, 0.5, 2]))}
    options = {"metricType": rng.choice(["AverageValue"] * 3 + ["Value"]), "useCachedMetrics": rng.random() < 0.15}
    return {"type": "metrics-api", "name": name, "metadata": metadata, **options}


def _add_formula(rng, spec):
    formulas, triggers = _FORMULAS, spec["triggers"]
    triggers[-1].setdefault("name", "window")
    if "fallback" in spec:
        for trigger in triggers:
            trigger.pop("useCachedMetrics", None)
        if rng.random() < 0.4:
            spec["fallback"]["behavior"] = "scalingModifiers"
            formulas = _FORMULAS_WITH_NIL
    modifiers = {
        "formula": rng.choice(formulas).format(triggers[0]["name"], triggers[-1]["name"]),
        "target": rng.choice(["1", "2", "5", "10", "2.5"]),
        "activationTarget": rng.choice(["0", "0", "2", "7.5"]),
        "metricType": rng.choice(["AverageValue"] * 3 + ["Value"]),
    }
    spec["advanced"] = spec.get("advanced", {}) | {"scalingModifiers": modifiers}


def _value(rng, trigger):
    if trigger.connects:
        return rng.choice(
            [None, UNREACHABLE, UNREACHABLE, *(rng.randint(0, 9 * int(trigger.target)) for _ in range(4))]
        )
    loads = [round(trigger.target * rng.uniform(0, 9), 2) for _ in range(4)]
    return rng.choice([None, None, 0, trigger.activation, trigger.target * rng.randint(1, 5), *loads])


def predict(case, started_at, reads, sync_lead=0.0):
    """Each change's time and count. `reads` has the time, the kind, the input and the start of each poll and sync.

    A sync that was held back until after a poll goes by the count that it started with.
    """
    operator, changes = Operator(case.keda, started_at), [(-math.inf, case.start)]
    controller = Controller(KedaHpa(case.keda.hpa, keda=case.keda), downscale_stabilization=DOWNSCALE_STABILIZATION)
    pods = [PodState()] * len(case.pods)
    for now, kind, index, began in [(0, POLL, 0, 0)] if operator.is_paused else _with_silent_syncs(reads):
        seen_at = began - sync_lead if kind == SYNC else now
        count = next(count for time, count in reversed(changes) if time <= seen_at)
        given = now, count, len(pods), _sources(case.inputs[index or 0])
        if kind == POLL:
            decided = operator.poll(*given).replicas
        elif not controller.reads_metrics_at(count):
            decided = controller.reconcile(now, count, pods, {}).replicas
        else:
            decided = count if index is None else controller.reconcile(now, count, pods, operator.read(*given)).replicas
        if decided not in (count, changes[-1][1]):
            changes.append((now, decided))
    return changes[1:]


def _sources(values):
    unreachable = frozenset(load for load, value in values.items() if value == UNREACHABLE)
    failing = unreachable | {load for load, value in values.items() if value is None}
    levels = {load: value for load, value in values.items() if load not in failing}
    return Load(levels, failing=failing, unreachable=unreachable)


def _with_silent_syncs(reads):
    """Outside its range the HPA reads nothing, so those syncs are put between the ones that were seen."""
    ends = [now for now, kind, _, _ in reads if kind == SYNC]
    starts = [began for _, kind, _, began in reads if kind == SYNC]
    silent = [now for n in range(1, SECONDS) if (now := starts[0] - n * SYNC_PERIOD) > 1] if starts else []
    for start, end in zip(ends or [0.3], [*starts[1:], math.inf], strict=True):
        gap = min(end, SECONDS + SYNC_PERIOD) - start
        period = gap / max(round(gap / SYNC_PERIOD), 1) if end < math.inf else SYNC_PERIOD
        silent += [start + n * period for n in range(1, round(gap / period))]
    return sorted([*map(tuple, reads), *((now, SYNC, None, now) for now in silent)], key=lambda each: each[0])


def difference(recording):
    """Empty if the model makes the same changes, each within one poll or sync."""
    return _difference(recording, _RACE) and _difference(recording, 0.0)


def _difference(recording, sync_lead):
    case, real = random_case(recording["seed"]), recording["changes"]
    predicted, slack = (
        predict(case, recording["started_at"], recording["reads"], sync_lead),
        case.keda.spec.polling_interval,
    )
    pairs = [*zip(predicted, real, strict=False)]
    agree = all(ours[1] == theirs[1] and abs(ours[0] - theirs[0]) <= slack for ours, theirs in pairs)
    # The recording ends at one moment, which may part a read from the change that follows it.
    if agree and all(now > SECONDS - SYNC_PERIOD for now, _ in [*predicted[len(pairs) :], *real[len(pairs) :]]):
        return ""
    return f"seed {case.seed}: real {real}, model {[(round(now, 1), count) for now, count in predicted]}"
