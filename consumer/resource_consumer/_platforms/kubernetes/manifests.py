"""The same objects as the target `k8s` deploys, for kubectl, and a Job that runs the scenario inside the cluster."""

import io
import json
import re

from ruamel.yaml import YAML

from ..._errors import ConfigError
from ..._kube.api import Object
from ..._kube.reference import Reference
from ..._scenario.scenario import Scenario
from ..options import TargetOptions
from . import metrics_api_objects as parts
from . import objects, permissions
from .objects import make
from .preflight import groups_to_serve, sets_external_metrics

_OWN_NAMESPACE = "resource-consumer"
_DRIVER = "resource-consumer-driver"


def manifests(scenario: Scenario, options: TargetOptions, namespace: str, *, job: bool) -> list[Object]:
    """With a `target`, the workload is the user's and only the Job is made."""
    image, target = options.image, options.target
    if not image:
        raise ConfigError("manifests need an image: build the Dockerfile, and pass --image")
    if not re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise ConfigError(f"{namespace!r} is not a namespace's name: use up to 63 lower-case letters, digits and '-'")
    if target and not (job or options.install_metrics_api):
        raise ConfigError("with --target and --no-job nothing is left to print: drop one")
    reference = Reference.parse(str(target)) if target else Reference(namespace, scenario.workload.kind, objects.NAME)
    made = _metrics_api(scenario, image) if options.install_metrics_api else []
    if not target:
        scenario.resolve(scenario.autoscaler)
        # Any other may be the user's, which applying this would relabel and deleting it would remove.
        made += [objects.namespace_object(namespace)] * (namespace == _OWN_NAMESPACE)
        made += [objects.workload_object(scenario.workload, image, namespace)]
        made += [objects.hpa_object(scenario.hpa, scenario.workload, namespace)] if scenario.hpa else []
    return made + (_job(scenario, image, reference) if job else [])


def _job(scenario: Scenario, image: str, reference: Reference) -> list[Object]:
    kind = reference.built_in_kind
    if not kind:
        raise ConfigError(
            f"the Job's Role needs a built-in kind, not {reference.kind}: print one for a Deployment, and edit it"
        )
    metadata = objects.metadata(_DRIVER, reference.namespace)
    # The Job drives a workload that exists. `workload` still tells the count that the first step starts from.
    source = {key: value for key, value in (scenario.source or {}).items() if key != "hpa"}
    container = {
        "name": "driver",
        "image": image,
        "command": ["resource-consumer", "run", "/scenario/scenario.json", f"--target={reference}"],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "volumeMounts": [{"name": "scenario", "mountPath": "/scenario", "readOnly": True}],
    }
    volumes = [{"name": "scenario", "configMap": {"name": _DRIVER}}]
    pod = objects.restricted_pod([container], restartPolicy="Never", serviceAccountName=_DRIVER, volumes=volumes)
    needed = permissions.to_observe(kind, reference.name, vpa=scenario.expects_recommendation)
    needed += [permissions.TO_SET_EXTERNAL_METRICS] * sets_external_metrics(scenario)
    template = {"metadata": {"labels": objects.MANAGED}, "spec": pod}
    return [
        make("v1", "ServiceAccount", metadata),
        make(f"{objects.RBAC}/v1", "Role", metadata, rules=permissions.role_rules(needed)),
        objects.role_binding(metadata, "Role", _DRIVER, _DRIVER, reference.namespace),
        make("v1", "ConfigMap", metadata, data={"scenario.json": json.dumps({"name": scenario.name} | source)}),
        make("batch/v1", "Job", metadata, spec={"backoffLimit": 0, "template": template}),
    ]


def _metrics_api(scenario: Scenario, image: str) -> list[Object]:
    secret = parts.new_secret()
    # `kubectl delete -f` goes in this order too, and an APIService must not outlive its server.
    services = parts.api_services(groups_to_serve(scenario, scenario.autoscaler), secret)
    return [
        *services,
        objects.namespace_object(parts.NAME),
        secret,
        *parts.access_objects(),
        *parts.server_objects(image),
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
