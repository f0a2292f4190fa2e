"""Sets of manifests, each with what is refused of it or None. The e2e tests put the same to a real API server."""

import random

from .charts import hpa, limit_range, quota, sized, vpa, workload

HALF = {"type": "Utilization", "averageUtilization": 50}
QUEUE = {"metric": {"name": "queue"}, "target": {"type": "AverageValue", "averageValue": "5"}}


def on(source, target=HALF, **more):
    if source == "External":
        return {"type": source, "external": QUEUE | {"target": target}}
    if source == "Object":
        described = {"describedObject": {"apiVersion": "v1", "kind": "Service", "name": "shop"}}
        return {"type": source, "object": QUEUE | described | {"target": target}}
    return {"type": source, source[0].lower() + source[1:]: {"name": "cpu", "target": target, **more}}


def pods(*containers, **pod):
    return workload(pod={"containers": [*containers], **pod})


SMALL = sized(requests={"cpu": "100m"})
BOTH = {"type": "Value", "value": "5", "averageValue": "5"}
CASES = {
    "plain": ([workload(), hpa()], None),
    "v1": ([workload(), hpa(version="v1", targetCPUUtilizationPercentage=60)], None),
    "v2beta1": ([workload(), hpa(version="v2beta1")], "has no autoscaling/v2beta1"),
    "v2beta2": ([workload(), hpa(version="v2beta2")], "has no autoscaling/v2beta2"),
    "two targets": ([workload(), hpa(metrics=[on("Resource", HALF | {"averageValue": "1"})])], "has both"),
    "two targets of a container": (
        [workload(), hpa(metrics=[on("ContainerResource", HALF | {"averageValue": "1"}, container="web")])],
        "has both",
    ),
    "two external targets": ([workload(), hpa(metrics=[on("External", BOTH)])], "has both `averageValue` and `value`"),
    "two targets of an object": ([workload(), hpa(metrics=[on("Object", BOTH)])], None),
    "an old Deployment": ([workload() | {"apiVersion": "apps/v1beta2"}, hpa()], "apps/v1beta2, which is not served"),
    "a capital in a name": ([workload(), hpa() | {"metadata": {"name": "Shop"}}], "refuses the name 'Shop'"),
    "no selector": ([workload(selector=None), hpa()], "no selector of its matches"),
    "an empty selector": ([workload(selector={}), hpa()], "no selector of its matches"),
    "a selector of others": ([workload(selector={"matchLabels": {"app": "x"}}), hpa()], "no selector of its matches"),
    "one name twice": ([pods(SMALL, SMALL), hpa()], "have one name"),
    "a request above its limit": ([pods(sized("web", {"cpu": "2"}, {"cpu": "1"})), hpa()], "above its limit"),
    "a limit of zero": ([pods(sized("web", {"cpu": "1m"}, {"cpu": "0"})), hpa()], "above its limit of 0m"),
    "a capital in a resource": ([pods(sized("web", {"cpu": "1m", "Memory": "1Mi"})), hpa()], "which is no resource"),
    "a request above the default limit": (
        [workload(), hpa(), limit_range(default={"cpu": "50m"})],
        "above its limit of 50m",
    ),
    "below the least": ([workload(), hpa(), limit_range(min={"cpu": "200m"})], "must request at least 200m"),
    "no limit for the pod's most": ([workload(), hpa(), limit_range("Pod", max={"cpu": "1"})], "at most 1000m"),
    "too wide a ratio": (
        [
            workload(),
            hpa(),
            limit_range(default={"cpu": "1"}, defaultRequest={"cpu": "1"}, maxLimitRequestRatio={"cpu": "4"}),
        ],
        "at most 4 times its request",
    ),
    "a quota on limits": ([workload(), hpa(), quota({"limits.cpu": "9"})], "web must have limits.cpu"),
    "a quota on an init container": (
        [pods(SMALL, initContainers=[sized("migrate")]), hpa(), quota({"cpu": "9"})],
        "migrate must have requests.cpu",
    ),
    "a quota with defaults": (
        [workload(), hpa(), quota({"limits.cpu": "9"}), limit_range(default={"cpu": "1"})],
        None,
    ),
    "a quota on other pods": ([workload(), hpa(), quota({"limits.cpu": "9"}, scopes=["Terminating"])], None),
    "a quota on pod-level resources": (
        [pods(sized(), resources={"limits": {"cpu": "1"}}), hpa(), quota({"limits.cpu": "9"})],
        None,
    ),
    "containers above the pod": ([pods(SMALL, resources={"requests": {"cpu": "50m"}}), hpa()], "more cpu than the pod"),
    "a limit above the pod's": (
        [pods(sized("web", {"cpu": "1m"}, {"cpu": "2"}), resources={"limits": {"cpu": "1"}}), hpa()],
        "is above the pod's",
    ),
}


def with_policy(**policy):
    return [workload(), vpa(resourcePolicy={"containerPolicies": [{"containerName": "*", **policy}]})]


VPA_CASES = {
    "a plain VPA": ([workload(), vpa()], None),
    "an old VPA": ([workload(), vpa() | {"apiVersion": "autoscaling.k8s.io/v1beta2"}], "write autoscaling.k8s.io/v1"),
    "two recommenders": ([workload(), vpa(recommenders=[{"name": "a"}, {"name": "b"}])], "more than one recommender"),
    "no mode": ([workload(), vpa(updatePolicy={"minReplicas": 1})], "no updateMode"),
    "half a millicore": (with_policy(minAllowed={"cpu": "0.5m"}), "no whole number of millicores"),
    "part of a byte": (with_policy(maxAllowed={"memory": "1.1Gi"}), "no whole number of bytes"),
    "off, with limits": (with_policy(mode="Off", controlledValues="RequestsAndLimits"), "whose mode is Off"),
    "off, with requests": (with_policy(mode="Off", controlledValues="RequestsOnly"), None),
    "a bump down": (with_policy(oomBumpUpRatio="0.5"), "below 1"),
}


def random_namespace(seed):
    """A LimitRange that the API server takes, perhaps with a quota."""
    chance = random.Random(seed)
    figures = {"min": "20m", "defaultRequest": "100m", "default": "300m", "max": "800m"}
    item = {key: {"cpu": amount} for key, amount in figures.items() if chance.random() < 0.4}
    item |= {"default": {**item.get("default", {}), "memory": "256Mi"}} if chance.random() < 0.5 else {}
    made = limit_range(**item)
    if chance.random() < 0.3:
        made["spec"]["limits"].append({"type": "Pod", chance.choice(["min", "max"]): {"cpu": "400m"}})
    key = chance.choice([None, None, "requests.cpu", "limits.cpu", "memory"])
    return [made, *([quota({key: "900Gi"})] if key else [])]


def random_workload(seed):
    chance = random.Random(seed)

    def amounts(cpu, memory, odds=0.5):
        return {key: chance.choice(each) for key, each in (("cpu", cpu), ("memory", memory)) if chance.random() < odds}

    def container(name, **more):
        requests, limits = (
            amounts(["10m", "50m", "350m"], ["64Mi"]),
            amounts(["0", "200m", "400m", "1"], ["128Mi"], 0.3),
        )
        return sized(name, requests, limits, **more)

    containers = [container(f"c{n}") for n in range(chance.randint(1, 2))]
    inits = [container("sidecar", restartPolicy="Always"), container("migrate")]
    pod = {"initContainers": chance.sample(inits, chance.randint(0, 2))}
    if chance.random() < 0.4:
        pod["resources"] = {"requests": amounts(["500m"], ["1Gi"], 0.3), "limits": amounts(["600m", "2"], ["2Gi"], 0.7)}
    return pods(*containers, **pod)
