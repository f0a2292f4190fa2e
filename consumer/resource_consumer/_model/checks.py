"""What keeps the model from saying anything true about a scenario."""

from collections.abc import Sequence

from .._errors import ConfigError
from .._hpa.arithmetic import Autoscaler
from .._load import MEMORY
from .._scenario.steps import Step
from .._workload import MAIN_CONTAINER, Workload


def check_autoscaler(autoscaler: Autoscaler, workload: Workload) -> None:
    containers = workload.containers()
    for metric in autoscaler.spec.metrics:
        if metric.container and metric.container not in containers:
            raise _no_such_container("the HPA", metric.container, workload)
        if metric.source.target.type == "Utilization" and not autoscaler.request(metric):
            lacking = [name for name, each in containers.items() if metric.load not in each.effective_requests()]
            name = metric.container or lacking[0]
            meaning = " (for a manifest, the pod's other containers, each of which needs one)" * (
                name != MAIN_CONTAINER
            )
            key = "workload" if containers[name] is workload else f"workload.{name}"
            raise ConfigError(
                f"the HPA's {metric.load} utilization is a share of requests, and container {name}{meaning} has none: "
                f"set {key}.requests.{metric.load}"
            )


def check_predictable(steps: Sequence[Step], workload: Workload) -> None:
    containers = workload.containers()
    limited = any(MEMORY in each.limits.given() for each in (*containers.values(), workload.pod) if each)
    for step in steps:
        if step.container and step.container not in containers:
            raise _no_such_container(f"step {step.name!r}", step.container, workload)
        if step.expect and (step.expect.requests or step.expect.recommendation):
            raise ConfigError(
                f"step {step.name!r} expects `requests` or `recommendation`, and the model has no VPA to predict "
                "them: run it on a cluster"
            )
        if step.expect and step.expect.conditions.keys() - {"ScaledToZero"}:
            raise ConfigError(f"step {step.name!r} expects a condition that is not modelled: run it on a cluster")
        if "oom" in step.allow and limited:
            raise ConfigError(
                f"step {step.name!r} allows an OOM kill, and the model does not predict kills or restarts: "
                "run it, or drop `oom`"
            )


def _no_such_container(who: str, name: str, workload: Workload) -> ConfigError:
    names = " or ".join(workload.containers())
    return ConfigError(f"{who} names container {name!r}, which the scenario's workload does not have: use {names}")
