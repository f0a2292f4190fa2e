"""Manifests to start from."""

import json

from resource_consumer._scenario.checks import refuse
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.workload_checks import check_workload

STEPS = {"steps": [{"for": "1s"}]}


def container(name="web", cpu="100m", **more):
    return {"name": name, "image": "theirs", "resources": {"requests": {"cpu": cpu}}, **more}


def workload(name="shop", kind="Deployment", pod=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container()], **(pod or {})}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def sized(name="web", requests=None, limits=None, **more):
    return {"name": name, "image": "theirs", "resources": {"requests": requests or {}, "limits": limits or {}}, **more}


def marked(item, labels=None, annotations=None):
    """A workload with more labels and annotations on its pods."""
    metadata = item["spec"]["template"]["metadata"]
    metadata["labels"] |= labels or {}
    metadata["annotations"] = annotations or {}
    return item


def limit_range(type="Container", **item):
    spec = {"limits": [{"type": type, **item}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}, "spec": spec}


def quota(hard, **spec):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard, **spec}}


def hpa(name="shop", kind="Deployment", version="v2", annotations=None, **spec):
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": f"{name}-hpa", "annotations": annotations},
        "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name}, "maxReplicas": 5, **spec},
    }


def vpa(kind="Deployment", **spec):
    spec = {"targetRef": {"apiVersion": "apps/v1", "kind": kind, "name": "shop"}, **spec}
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "v"},
        "spec": spec,
    }


def scaled_object(name="shop", **spec):
    trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}}
    spec = {"scaleTargetRef": {"name": "shop"}, "minReplicaCount": 1, "triggers": [trigger], **spec}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": name}, "spec": spec}


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n---\n".join(map(json.dumps, objects)))
    return path


def checked(*arguments):
    """Read a scenario as every command does that goes on to use its workload."""
    scenario = read_scenario(*arguments)
    refuse(check_workload(scenario))
    return scenario
