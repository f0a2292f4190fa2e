"""Seeded random VPAs with pods and samples, and what the model makes of them. The real VPA gets the same."""

import random
from dataclasses import dataclass

from resource_consumer._autoscaling.vpa.recommender import Peak, Recommender
from resource_consumer._autoscaling.vpa.resizing import resized
from resource_consumer._autoscaling.vpa.spec import VpaSpec
from resource_consumer._autoscaling.vpa.updater import PodGroup, choose_updates
from resource_consumer._workload.template import PodTemplate

ROUNDS, CHECKED = 24, (1, 2, 10, 24)
HOUR, MI = 3600, 2**20


@dataclass
class Pod:
    containers: list  # as in a pod's spec
    age: int
    samples: list  # for each round, None or by container: millicores and bytes
    kill: tuple | None  # the round, and how long the first container had run


@dataclass
class Case:
    seed: int
    spec: VpaSpec
    times: list  # of the rounds, in seconds since the first
    pods: list

    def time_of(self, number, pod):
        """Equal weights would put the median exactly between two buckets, where the order of additions decides."""
        return self.times[number] + 7 * pod


def random_case(seed):
    rng = random.Random(seed)
    names, gaps = rng.choice([["app"], ["app"], ["app", "proxy"]]), rng.choice([[60], [60, 900], [600, 6 * HOUR]])
    times = [0]
    while len(times) < ROUNDS:
        times.append(times[-1] + rng.choice(gaps))
    usual = {name: (round(10 ** rng.uniform(0.7, 3.5)), round(10 ** rng.uniform(1.8, 3.6))) for name in names}
    mode = rng.choice(["Recreate"] * 4 + ["InPlaceOrRecreate"] * 3 + ["InPlace", "Initial", "Off"])
    requirement = {
        "resources": rng.sample(["cpu", "memory"], rng.randint(1, 2)),
        "changeRequirement": rng.choice(["TargetHigherThanRequests", "TargetLowerThanRequests"]),
    }
    update = {"minReplicas": (0.3, rng.randint(1, 3)), "evictionRequirements": (0.15, [requirement])}
    spec = {"updatePolicy": {"updateMode": mode} | _some(rng, update)}
    if rng.random() < 0.6:
        policies = [
            _policy(rng, name, *usual.get(name, usual["app"])) for name in rng.sample([*names, "*"], len(names))
        ]
        spec["resourcePolicy"] = {"containerPolicies": policies}
    level, limits = rng.choice([1, 1, 0.3, 3]), rng.choice([{}, {"memory": 2}, {"cpu": 3, "memory": 1.5}])
    limits = rng.choice([limits] * 4 + [{"cpu": 1, "memory": 1}])
    pods = [_pod(rng, usual, level, limits) for _ in range(rng.choice([1, 2, 2, 3, 4, 5]))]
    return Case(seed, VpaSpec.model_validate(spec), times, pods)


def _some(rng, options):
    return {key: value for key, (odds, value) in options.items() if rng.random() < odds}


def _amounts(cpu, memory):
    return {"cpu": f"{max(round(cpu), 1)}m", "memory": f"{round(memory)}Mi"}


def _policy(rng, name, cpu, memory):
    least = rng.uniform(0.3, 1.5)
    most = least * rng.uniform(1.1, 3)
    options = {
        "mode": (0.15 * (name == "proxy"), "Off"),
        "minAllowed": (0.4, _amounts(cpu * least, memory * least)),
        "maxAllowed": (0.5, _amounts(cpu * most, memory * most)),
        "controlledResources": (0.25, [rng.choice(["cpu", "memory"])]),
        "controlledValues": (0.25, "RequestsOnly"),
        "oomBumpUpRatio": (0.1, "2"),
        "memoryAggregationIntervalSeconds": (0.1, HOUR),
    }
    return {"containerName": name} | _some(rng, options)


def _pod(rng, usual, level, limits):
    containers, samples, factor = [], [], 1
    for name, (cpu, memory) in usual.items():
        amounts = {"cpu": round(cpu * level * rng.uniform(1, 1.6)), "memory": round(memory * rng.uniform(0.7, 2.5))}
        units = {"cpu": "m", "memory": "Mi"}
        requests = {key: f"{amount}{units[key]}" for key, amount in amounts.items()}
        most = {key: f"{round(amounts[key] * ratio)}{units[key]}" for key, ratio in limits.items()}
        containers.append({"name": name, "image": "none", "resources": {"requests": requests, "limits": most}})
    for number in range(ROUNDS):
        factor = rng.uniform(0.2, 3) if rng.random() < 0.1 else factor
        used = {
            name: (round(cpu * factor * rng.uniform(0.8, 1.2)), round(memory * MI * factor * rng.uniform(0.9, 1.1)))
            for name, (cpu, memory) in usual.items()
        }
        samples.append(None if number and rng.random() < 0.1 else used)
    kill = (rng.randrange(1, ROUNDS), rng.choice([30, 2000])) if rng.random() < 0.15 else None
    return Pod(containers, rng.choice([HOUR, 13 * HOUR]), samples, kill)


def size_of(pod):
    return [[{**each.requests}, {**each.limits}] for each in pod.containers]


def predict(case):
    """The recommendation after each checked round, what the updater's first round does, and a new pod's size."""
    templates = [PodTemplate.of({"containers": pod.containers}) for pod in case.pods]
    recommender, peaks, recommended = Recommender(case.spec, [each.name for each in templates[0].containers]), {}, []
    for number in range(ROUNDS):
        for index, pod in enumerate(case.pods):
            time = case.time_of(number, index)
            for name, history in recommender.histories.items():
                peak = peaks.get((index, name), Peak())
                if used := pod.samples[number]:
                    history.add_cpu(used[name][0], time)
                    peak = history.add_memory(peak, used[name][1], time)
                if pod.kill and pod.kill[0] == number and name == "app":
                    peak = history.add_kill(peak, templates[index].containers[0].requests["memory"], time)
                peaks[index, name] = peak
        wanted = recommender.recommend()
        if number + 1 in CHECKED:
            recommended.append({name: {key: [*each] for key, each in found.items()} for name, found in wanted.items()})
    groups = [
        PodGroup(template, 1, pod.age, killed_after=pod.kill and pod.kill[1])
        for template, pod in zip(templates, case.pods, strict=True)
    ]
    updates = choose_updates(case.spec, wanted, groups, len(groups))
    return {
        "recommended": recommended,
        "updates": {str(each.group): size_of(each.resized) if each.resized else "evicted" for each in updates},
        "admitted": size_of(templates[0] if case.spec.mode == "Off" else resized(case.spec, templates[0], wanted)),
    }


def difference(recording):
    """Empty if the model agrees to the unit."""
    predicted = predict(random_case(recording["seed"]))
    return "\n".join(
        f"seed {recording['seed']}, {key}: real {recording[key]}, model {ours}"
        for key, ours in predicted.items()
        if recording[key] != ours
    )
