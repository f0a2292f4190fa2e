"""Manifests to start from."""

import json

STEPS = {"steps": [{"for": "1s"}]}


def container(name="web", cpu="100m", **more):
    return {"name": name, "image": "theirs", "resources": {"requests": {"cpu": cpu}}, **more}


def workload(name="shop", kind="Deployment", pod=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container()], **(pod or {})}}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {"template": template, **spec}}


def hpa(name="shop", kind="Deployment", version="v2", annotations=None, **spec):
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": f"{name}-hpa", "annotations": annotations},
        "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name}, "maxReplicas": 5, **spec},
    }


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n---\n".join(map(json.dumps, objects)))
    return path
