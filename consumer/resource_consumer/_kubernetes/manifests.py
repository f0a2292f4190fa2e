"""The same objects as the target `k8s` deploys, for kubectl, and a Job that runs the scenario inside the cluster."""

import io
import json
import re

from ruamel.yaml import YAML

from .._errors import ConfigError
from .._platforms.setup import Setup
from . import objects, permissions
from .api import Object
from .reference import Reference

_DRIVER = "resource-consumer-driver"
_RBAC = "rbac.authorization.k8s.io"


def manifests(setup: Setup, namespace: str, target: str | None, *, job: bool) -> list[Object]:
    """With a `target`, the workload is the user's and only the Job is made."""
    if not setup.image:
        raise ConfigError("manifests need an image: build the Dockerfile, and pass --image")
    if not re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise ConfigError(f"{namespace!r} is not a namespace's name: use up to 63 lower-case letters, digits and '-'")
    if target and not job:
        raise ConfigError("with --target and --no-job nothing is left to print: drop one")
    reference = Reference.parse(target) if target else Reference(namespace, setup.workload.kind, objects.NAME)
    made = []
    if not target:
        setup.script.resolve(setup.autoscaler)
        made = [objects.namespace_object(namespace), objects.workload_object(setup.workload, setup.image, namespace)]
        made += [objects.hpa_object(setup.hpa, setup.workload, namespace)] if setup.hpa else []
    return made + (_job(setup, reference) if job else [])


def _job(setup: Setup, reference: Reference) -> list[Object]:
    kind = reference.built_in_kind
    if not kind:
        raise ConfigError(
            f"the Job's Role needs a built-in kind, not {reference.kind}: print one for a Deployment, and edit it"
        )
    metadata = objects.metadata(_DRIVER, reference.namespace)
    # The Job drives a workload that exists, so it has no use for these two.
    scenario = {key: value for key, value in (setup.script.source or {}).items() if key not in ("workload", "hpa")}
    container = {
        "name": "driver",
        "image": setup.image,
        "command": ["resource-consumer", "run", "/scenario/scenario.json", f"--target={reference}"],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "volumeMounts": [{"name": "scenario", "mountPath": "/scenario", "readOnly": True}],
    }
    volumes = [{"name": "scenario", "configMap": {"name": _DRIVER}}]
    pod = objects.restricted_pod([container], restartPolicy="Never", serviceAccountName=_DRIVER, volumes=volumes)
    rules = permissions.role_rules(permissions.to_observe(kind, reference.name, vpa=setup.expects_recommendation))
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": _DRIVER},
        "subjects": [{"kind": "ServiceAccount", "name": _DRIVER, "namespace": reference.namespace}],
    }
    template = {"metadata": {"labels": objects.MANAGED}, "spec": pod}
    return [
        {"apiVersion": api_version, "kind": name, "metadata": metadata, **body}
        for api_version, name, body in (
            ("v1", "ServiceAccount", {}),
            (f"{_RBAC}/v1", "Role", {"rules": rules}),
            (f"{_RBAC}/v1", "RoleBinding", binding),
            ("v1", "ConfigMap", {"data": {"scenario.json": json.dumps({"name": setup.script.name} | scenario)}}),
            ("batch/v1", "Job", {"spec": {"backoffLimit": 0, "template": template}}),
        )
    ]


def to_yaml(documents: list[Object]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.version = (1, 1)  # kubectl reads YAML 1.1, in which a bare `on` or `no` is not text
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    for document in json.loads(json.dumps(documents)):  # copied, so that shared parts are not written as aliases
        yaml.dump(document, text)
    return text.getvalue().replace("%YAML 1.1\n", "")
