"""The same objects as the target `k8s` deploys, for kubectl, and a Job that runs the scenario inside the cluster."""

import io
import json
import re
from typing import Any

from ruamel.yaml import YAML

from ..._autoscaling.vpa.spec import VpaSpec
from ..._errors import ConfigError
from ..._kube.api import Object
from ..._kube.reference import Reference, parse_namespace
from ..._scenario.checks import refuse
from ..._scenario.replays import names_a_trace_file
from ..._scenario.scenario import Scenario
from ..._scenario.workload_checks import check_workload
from ..options import TargetOptions
from . import metrics_api_objects as parts
from . import objects, permissions
from .keda.checks import NO_METRICS_API
from .objects import make
from .own_workload import autoscaler_objects, helper_objects
from .preflight import groups_to_serve, sets_external_metrics

_OWN_NAMESPACE = "resource-consumer"
_DRIVER = "resource-consumer-driver"
_CONFIG_MAP_BYTES = 2**20


def manifests(
    scenario: Scenario, options: TargetOptions, namespace: str, *, job: bool, account: str | None = None
) -> list[Object]:
    """Make the objects to print. With a target, the workload is the user's and only the Job is made.

    `account` is an existing ServiceAccount for the Job.
    """
    image = options.image
    target = options.target
    workload = scenario.workload
    if not image:
        raise ConfigError("manifests need an image: build it with `resource-consumer image`, and pass --image")
    if options.inject and not target:
        raise ConfigError("--inject is for a workload of yours: add --target k8s://NAMESPACE/KIND/NAME")
    if account is not None and not (job and re.fullmatch("[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", account)):
        raise ConfigError(f"--service-account {account!r} needs the Job, and the name of an account that exists")
    parse_namespace(namespace)
    name = objects.NAME
    if scenario.is_from_manifests:
        # Beside a live release, the stand-in must not take the name of anything that is there.
        name = re.sub("[^a-z0-9]+", "-", workload.name.lower())[:40].strip("-") + "-stand-in"
    if target and not (job or options.install_metrics_api):
        raise ConfigError("with --target and --no-job nothing is left to print: drop one")
    reference = Reference.parse(str(target)) if target else Reference(namespace, workload.kind, name)
    if options.install_metrics_api and scenario.autoscalers.keda:
        raise ConfigError(NO_METRICS_API)
    made = _metrics_api(scenario, image) if options.install_metrics_api else []
    if not target:
        refuse(check_workload(scenario, skipped=["no_requests"]))  # the namespace may have a LimitRange
        scenario.resolve(scenario.autoscaler)
        # Any other namespace may be the user's, which applying this would relabel and deleting it would remove.
        if namespace == _OWN_NAMESPACE:
            made.append(objects.namespace_object(namespace))
        made.append(objects.workload_object(scenario, image, namespace, name))
        made += helper_objects(scenario, image, namespace, name)
        made += autoscaler_objects(scenario, namespace, name).values()
    if job:
        made += _job(scenario, image, reference, account, inject=options.inject)
    return made


def _job(scenario: Scenario, image: str, reference: Reference, account: str | None, *, inject: bool) -> list[Object]:
    kind = reference.built_in_kind
    if not (kind or account):
        raise ConfigError(f"the Job's Role needs a built-in kind, not {reference.kind}: add --service-account")
    metadata = objects.metadata(_DRIVER, reference.namespace)
    # The Job drives a workload that exists. `workload` still tells the count that the first step starts from.
    source = {
        key: value for key, value in (scenario.source or {}).items() if key not in ("hpa", "keda", "vpa", "manifests")
    }
    if "workload" in source or scenario.is_from_manifests:
        source["workload"] = {"replicas": scenario.workload.replicas}
    injecting = ["--inject", f"--image={image}"] if inject else []
    container = {
        "name": "driver",
        "image": image,
        "command": ["resource-consumer", "run", "/scenario/scenario.json", f"--target={reference}", *injecting],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "volumeMounts": [{"name": "scenario", "mountPath": "/scenario", "readOnly": True}],
    }
    volumes = [{"name": "scenario", "configMap": {"name": _DRIVER}}]
    pod = objects.restricted_pod(
        [container], restartPolicy="Never", serviceAccountName=account or _DRIVER, volumes=volumes
    )
    needed = _job_permissions(scenario, reference, inject=inject)
    template = {"metadata": {"labels": objects.MANAGED}, "spec": pod}
    access = [
        make("v1", "ServiceAccount", metadata),
        make(f"{objects.RBAC}/v1", "Role", metadata, rules=permissions.role_rules(needed)),
        objects.role_binding(metadata, "Role", _DRIVER, _DRIVER, reference.namespace),
    ]
    return [
        *(() if account else access),
        make("v1", "ConfigMap", metadata, data={"scenario.json": _for_config_map(scenario, source)}),
        make("batch/v1", "Job", metadata, spec={"backoffLimit": 0, "template": template}),
    ]


def _job_permissions(scenario: Scenario, reference: Reference, *, inject: bool) -> list[permissions.Permission]:
    """List no more than the Job needs, since a Role can grant only what the one who applies it may do."""
    kind = reference.built_in_kind
    watched = {type(spec) for spec in scenario.autoscalers.specs}
    if scenario.concerns_vpa:
        watched.add(VpaSpec)
    needed = permissions.to_observe(kind, reference.name, sorted(watched, key=str)) if kind else []
    if sets_external_metrics(scenario) and not scenario.autoscalers.keda:
        needed.append(permissions.TO_SET_EXTERNAL_METRICS)
    if kind:
        needed += permissions.to_replace_pods(scenario.steps, kind, reference.name)
    if inject:
        needed += permissions.TO_INJECT.keys()
    return needed


def _for_config_map(scenario: Scenario, source: dict[str, Any]) -> str:
    text = json.dumps({"name": scenario.name} | source)
    if len(text) > _CONFIG_MAP_BYTES or names_a_trace_file(source):
        raise ConfigError(
            "with its traces, the scenario is too large for the Job's ConfigMap of 1Mi: "
            "shorten them with `from` and `to`, export them with a longer step, or use `run --target k8s`"
        )
    return text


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
