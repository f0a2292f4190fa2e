"""What keeps the model from saying anything true about a scenario."""

from collections.abc import Sequence

from .._core.load import MEMORY
from .._errors import ConfigError
from .._platforms.setup import Setup
from .._scenario.steps import Step


def check_autoscaler(setup: Setup) -> None:
    autoscaler, workload = setup.autoscaler, setup.workload
    assert autoscaler
    containers = workload.containers()
    for metric in autoscaler.spec.metrics:
        if metric.container and metric.container not in containers:
            raise _no_such_container("the HPA", metric.container, setup)
        if metric.source.target.type == "Utilization" and not autoscaler.request(metric):
            lacking = [name for name, each in containers.items() if metric.load not in each.effective_requests()]
            name = metric.container or lacking[0]
            key = "workload" if containers[name] is workload else f"workload.{name}"
            raise _about_containers(
                setup,
                f"the HPA's {metric.load} utilization is a share of requests, and container {name} has none: "
                f"set {key}.requests.{metric.load}",
            )


def check_predictable(steps: Sequence[Step], setup: Setup) -> None:
    containers, limited = setup.workload.containers(), MEMORY in setup.workload.limited()
    for step in steps:
        if step.container and step.container not in containers:
            raise _no_such_container(f"step {step.name!r}", step.container, setup)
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


def _no_such_container(who: str, name: str, setup: Setup) -> ConfigError:
    names = " or ".join(setup.workload.containers())
    return _about_containers(
        setup, f"{who} names container {name!r}, which the scenario's workload does not have: use {names}"
    )


def _about_containers(setup: Setup, message: str) -> ConfigError:
    """A manifest's containers go by other names here."""
    return ConfigError("\n".join([message, *(remark.message for remark in setup.script.remarks)]))
